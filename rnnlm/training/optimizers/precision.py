"""Half precision for the network's passes on a GPU. Weights, scores and optimisers stay in float32."""

import torch
from torch import Tensor

from rnnlm.training.optimizers.state import OptimizerState

_GROWTH = 2 ** (1 / 500)  # a step; it doubles in 500
_HIGHEST_SCALE = 16.0  # the loss is a sum over words, so each word's derivative is near 1 to begin with


def half_type(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


class LossScale:
    """Keeps derivatives within float16's range, without the host ever waiting for the device.

    It serves bfloat16 too, because autocast may run cuDNN's LSTM in float16 whatever it is asked for.
    """

    def __init__(self, state: OptimizerState, device: torch.device) -> None:
        self.value = state.first["loss_scale"] = state.first.get("loss_scale", torch.ones(())).to(device)

    def drop_overflow(self, gradients: list[Tensor], norm: Tensor) -> Tensor:
        """After an overflow, zero the gradients and halve the scale. Returns the norm as it then is."""
        is_finite = norm.isfinite()
        for gradient in gradients:
            gradient.masked_fill_(~is_finite, 0)
        self.value.mul_(torch.where(is_finite, _GROWTH, 0.5)).clamp_(2.0**-14, _HIGHEST_SCALE)
        return torch.where(is_finite, norm, 0)
