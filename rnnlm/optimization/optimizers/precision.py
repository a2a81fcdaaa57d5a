"""Half precision for the matrix products, where the hardware has it. Weights and optimiser state stay in float32."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from rnnlm.kernels import library
from rnnlm.kernels.product import tensor_product
from rnnlm.model.device import half_type
from rnnlm.optimization.optimizers.state import OptimizerState

_GROWTH_IN_A_STEP = 2 ** (1 / 500)
_LOWEST_SCALE = 2.0**-14
_HIGHEST_SCALE = 16.0  # the loss is a sum over words, so each word's derivative is near 1 to begin with


class Precision:
    """The type that the network runs in, or None for float32."""

    loss_scale: Tensor | float = 1.0
    uses_kernels = False

    def __init__(self, dtype: torch.dtype | None, device: torch.device) -> None:
        self.dtype, self._device = dtype, device
        # For scores and for the optimisers, which need more range than float16 has.
        self.product_type = torch.bfloat16 if dtype is torch.bfloat16 else torch.float32

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self._device.type, self.dtype) if self.dtype else nullcontext()

    def product(self, left: Tensor, right: Tensor, start: Tensor | None = None) -> Tensor:
        """start + left @ right, of matrices that have one type."""
        return left @ right if start is None else torch.addmm(start, left, right)

    def scale_up(self, *derivatives: Tensor) -> None:
        """Before the backward pass, in place."""

    def drop_overflow(self, gradients: list[Tensor], norm: Tensor) -> Tensor:
        """Returns the gradients' norm as it then is."""
        return norm


class KernelPrecision(Precision):
    """All is in float32, but for the products, which our own kernels take in 16-bit integers."""

    uses_kernels = True

    def __init__(self) -> None:
        super().__init__(None, torch.device("cpu"))

    def product(self, left: Tensor, right: Tensor, start: Tensor | None = None) -> Tensor:
        return tensor_product(left, right, start)


class ScaledPrecision(Precision):
    """With a factor on the loss that keeps derivatives within float16's range.

    The factor is on the device, so the host never waits for it. A GPU needs it with bfloat16 too, because autocast may
    run cuDNN's LSTM in float16 whatever it is asked for.
    """

    loss_scale: Tensor

    def __init__(self, dtype: torch.dtype, device: torch.device, state: OptimizerState) -> None:
        super().__init__(dtype, device)
        self.loss_scale = state.first.get("loss_scale", torch.ones(())).to(device)
        state.first["loss_scale"] = self.loss_scale  # changed in place, so the state stays up to date

    def scale_up(self, *derivatives: Tensor) -> None:
        for derivative in derivatives:
            derivative.mul_(self.loss_scale)

    def drop_overflow(self, gradients: list[Tensor], norm: Tensor) -> Tensor:
        """After an overflow, zero the gradients and halve the scale."""
        is_finite = norm.isfinite()
        for gradient in gradients:
            gradient.masked_fill_(~is_finite, 0)
        self.loss_scale.mul_(torch.where(is_finite, _GROWTH_IN_A_STEP, 0.5)).clamp_(_LOWEST_SCALE, _HIGHEST_SCALE)
        return torch.where(is_finite, norm, 0)


def choose_precision(is_half: bool, device: torch.device, state: OptimizerState | None) -> Precision:
    """The quickest that the device has. Without a `state` to keep it in, there is no factor on the loss."""
    if is_half and device.type == "cpu" and library.load(may_compile=True):
        return KernelPrecision()
    dtype = half_type(device) if is_half else None
    if dtype and state and (dtype is torch.float16 or device.type == "cuda"):
        return ScaledPrecision(dtype, device, state)
    return Precision(dtype if dtype is torch.bfloat16 else None, device)
