"""Matrix products in 16-bit integers, as `product.h` describes them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats
from rnnlm.kernels.library import call, in_any_order, new_matrix


def product(left: Floats, right: Floats, start: Floats | None = None, out: Floats | None = None) -> Floats:
    """[M, K] @ [K, N], plus `start`, which is [M, N] or [N]. All are float32."""
    if left.shape[1] != len(right):
        raise ValueError(f"matrices of shapes {left.shape} and {right.shape} cannot be multiplied")
    left, right = (one if one.itemsize in one.strides else one.copy() for one in (left, right))
    result = new_matrix(len(left), right.shape[1]) if out is None else out
    if start is not None:
        start = np.broadcast_to(start if start.strides[-1] == start.itemsize else start.copy(), result.shape)
    call("product", in_any_order(left), in_any_order(right), start, result)
    return result


def tensor_product(left: Tensor, right: Tensor, start: Tensor | None = None) -> Tensor:
    """The same, out of autograd's sight."""
    arrays = [one.numpy(force=True) for one in (left, right, start) if one is not None]
    return torch.from_numpy(product(*arrays))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return tensor_product(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (needs_x, needs_weight, needs_bias) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            tensor_product(d_y, weight) if needs_x else None,
            tensor_product(d_y.T, x) if needs_weight else None,
            d_y.sum(0) if needs_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """As `torch.nn.functional.linear`, for x [T, B, dim]."""
    return _Linear.apply(x.flatten(0, 1), weight, bias).unflatten(0, x.shape[:2])
