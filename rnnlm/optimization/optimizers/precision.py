"""Half precision for the matrix products, where the hardware has it. Weights and optimiser state stay in float32."""

import torch
from torch import Tensor

from rnnlm.optimization.optimizers.state import OptimizerState

_GROWTH_IN_A_STEP = 2 ** (1 / 500)
_LOWEST_SCALE = 2.0**-14
_HIGHEST_SCALE = 16.0  # the loss is a sum over words, so each word's derivative is near 1 to begin with


class HalfPrecision:
    """The type that the network runs in, and a factor on the loss that keeps derivatives within float16's range.

    The factor is on the device, so the host never waits for it. It is used with bfloat16 too, because autocast may run
    cuDNN's LSTM in float16 whatever it is asked for.
    """

    def __init__(self, dtype: torch.dtype, state: OptimizerState, device: torch.device) -> None:
        self.dtype = dtype
        self.loss_scale = state.first.get("loss_scale", torch.ones(())).to(device)
        state.first["loss_scale"] = self.loss_scale  # changed in place, so the state stays up to date

    def drop_overflow(self, gradients: list[Tensor], norm: Tensor) -> Tensor:
        """After an overflow, zero the gradients and halve the scale. Returns the norm as it then is."""
        is_finite = norm.isfinite()
        for gradient in gradients:
            gradient.masked_fill_(~is_finite, 0)
        self.loss_scale.mul_(torch.where(is_finite, _GROWTH_IN_A_STEP, 0.5)).clamp_(_LOWEST_SCALE, _HIGHEST_SCALE)
        return torch.where(is_finite, norm, 0)
