"""What each type of component computes in torch, with its dropout and derivatives. `formulas.py` has it for scoring.

Tensors are [T, B, dim]: positions, rows of the minibatch, values.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.arrays import Floats
from rnnlm.formats.kaldi.components import Component
from rnnlm.kernels.product import linear
from rnnlm.model.expressions import MIN_RMS
from rnnlm.model.nnet3.shapes import AFFINE_KINDS, MIN_SCALE, matrix_field
from rnnlm.model.nnet3.training import Training
from rnnlm.model.nnet3.truncation import GradientLimits


class Operation:
    """A component with its weights as tensors."""

    def __init__(self, name: str, component: Component, device: torch.device) -> None:
        self.name = name
        self.component = component
        self.fields = dict(component.fields)
        self.weights = {
            key: torch.tensor(self.fields[key], device=device).contiguous() for key in component.weight_fields
        }
        self.device = device
        self.is_affine = component.kind in AFFINE_KINDS
        self._function = _FUNCTIONS[component.kind]

    def __call__(self, x: Tensor, training: Training | None) -> Tensor:
        y = self._function(self, x, None if self.fields.get("TestMode") else training)
        if training:
            training.trace(self.name, x, y)
        return y

    @cached_property
    def arrays(self) -> dict[str, Floats]:
        """On a CPU: the weights as NumPy sees them, in the same memory."""
        return {key: weight.detach().numpy() for key, weight in self.weights.items()}

    @cached_property
    def stored_moments(self) -> list[Tensor]:
        """A batch norm's mean and variance. They are copied once, since a CUDA graph cannot capture the copy."""
        return [torch.tensor(self.fields[key], device=self.device) for key in ("StatsMean", "StatsVar")]

    def to_component(self) -> Component:
        weights = {key: value.detach().cpu().numpy().copy() for key, value in self.weights.items()}
        return Component(self.component.kind, self.fields | weights)


def _affine(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    function = linear if training and training.uses_kernels else functional.linear
    return function(x, op.weights[matrix_field(op.component)], op.weights.get("BiasParams"))


def _in_blocks(op: Operation, x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, op.fields.get("BlockDim", x.shape[-1])))


class _Renormalize(torch.autograd.Function):
    """x [..., D] -> x scaled to a given length. Autograd's own backward pass makes three times as many passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, length: float) -> Tensor:
        factors = torch.linalg.vector_norm(x, dim=-1, keepdim=True).div_(length).clamp_min_(MIN_RMS).reciprocal_()
        y = x * factors
        ctx.save_for_backward(y, factors)
        ctx.length = length
        return y

    @staticmethod
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, None]:
        y, factors = ctx.saved_tensors
        along_y = (d_y * y).sum(-1, keepdim=True)
        return torch.addcmul(d_y, y, along_y, value=-(ctx.length**-2)).mul_(factors), None


def _normalize(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    # In bfloat16 the result stays so, which halves the memory that later layers pass over. float16 lacks the range.
    kind = x.device.type
    is_bfloat16 = kind == "cpu" and torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) is torch.bfloat16
    blocks, target = _in_blocks(op, x.bfloat16() if is_bfloat16 else x.float()), op.fields["TargetRms"]
    root = math.sqrt(blocks.shape[-1])
    y = _Renormalize.apply(blocks, target * root)
    if op.fields["AddLogStddev"]:
        rms = torch.linalg.vector_norm(blocks, dim=-1, keepdim=True) / root
        y = torch.cat([y, rms.clamp_min(MIN_RMS * target).log()], -1)
    return y.flatten(-2)


def _batch_norm(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    rows = _in_blocks(op, x.float()).flatten(0, -2)
    if training:
        variance, mean = torch.var_mean(rows, 0, correction=0)
        training.batch_moments[op.name] = [(len(rows), mean.detach(), variance.detach())]
    elif op.fields["Count"] > 0:
        mean, variance = op.stored_moments
    else:  # Kaldi invents random statistics for an untrained network.
        mean, variance = x.new_zeros(1), x.new_ones(1)
    scale = op.fields["TargetRms"] * (variance.clamp_min(0) + op.fields["Epsilon"]).rsqrt()
    return ((rows - mean) * scale).view(x.shape)


def _lstm_nonlinearity(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    peepholes = op.weights["Params"]
    dim, has_dropout = peepholes.shape[1], op.fields.get("UseDropout", False)
    # With dropout, a mask for each of the gates i, f and o follows the five blocks.
    a_i, a_f, a_g, a_o, previous_c, masks = x.split([dim, dim, dim, dim, dim, x.shape[-1] - 5 * dim], -1)
    p_i, p_f, p_o = peepholes.unbind()
    i = torch.addcmul(a_i, p_i, previous_c).sigmoid()
    f = torch.addcmul(a_f, p_f, previous_c).sigmoid()
    if has_dropout:
        i, f = i * masks[..., 0:1], f * masks[..., 1:2]
    c = torch.addcmul(f * previous_c, i, a_g.tanh())
    m = torch.addcmul(a_o, p_o, c).sigmoid() * c.tanh()
    if has_dropout:
        m = m * masks[..., 2:3]
    return torch.cat([c, m], -1)


def _truncation(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    if training and training.is_traced and x.requires_grad:
        limits, position = GradientLimits.of(op.component), training.position
        x = x.view_as(x)  # so that the hook leaves alone the derivatives from other readers of x
        x.register_hook(lambda gradient: limits.apply(gradient, position))
    scale = op.fields.get("Scale", 1.0)
    return x if scale == 1 else x * scale


def _per_element(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    scales = op.weights.get("Params", op.weights.get("Scales"))
    offsets = op.weights.get("Offsets", op.weights.get("Bias"))
    block_dim = len(op.weights[op.component.weight_fields[0]])
    y = x.unflatten(-1, (-1, block_dim))
    if scales is not None:
        if op.component.kind == "ScaleAndOffset":
            # The derivative passes as if the scales had not been moved away from zero.
            away_from_zero = torch.where(scales < 0, -1, 1) * scales.abs().clamp_min(MIN_SCALE)
            scales = scales + (away_from_zero - scales).detach()
        y = y * scales
    if offsets is not None:
        y = y + offsets
    return y.flatten(-2)


def _product(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    product, *others = x.split(op.fields["OutputDim"], -1)
    for other in others:
        product = product * other
    return product


def _dropout(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    proportion = op.fields["DropoutProportion"]
    if not training:
        return x * (1 - proportion)
    mask_dim = 1 if op.fields.get("DropoutPerFrame") else x.shape[2]
    return x * (training.uniform(*x.shape[:2], mask_dim) >= proportion)


def _dropout_mask(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    proportion, shape = op.fields["DropoutProportion"], (*x.shape[:2], op.fields["OutputDim"])
    if not training:
        return x.new_full(shape, 1.0 if op.fields.get("Continuous") else 1 - proportion)
    draws = training.uniform(*shape)
    if op.fields.get("Continuous"):
        return 1 + 2 * proportion * (2 * draws - 1)
    if shape[2] in (2, 3):  # An LSTM's input and forget gates are not dropped together.
        draws[..., 1] = 1 - draws[..., 0]
    return (draws >= proportion).to(x.dtype)


def _general_dropout(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    if not training:
        return x
    proportion, blocks = op.fields["DropoutProportion"], _in_blocks(op, x)
    draws = training.uniform(1, x.shape[1], 1, blocks.shape[-1])
    if op.fields.get("Continuous"):
        return (blocks * (1 + 2 * proportion * (2 * draws - 1))).flatten(-2)
    return (blocks * (draws >= proportion) / (1 - proportion)).flatten(-2)


_FUNCTIONS: dict[str, Callable[[Operation, Tensor, Training | None], Tensor]] = {
    **dict.fromkeys(AFFINE_KINDS, _affine),
    "RectifiedLinear": lambda op, x, training: x.relu(),
    "Sigmoid": lambda op, x, training: x.sigmoid(),
    "Tanh": lambda op, x, training: x.tanh(),
    "LogSoftmax": lambda op, x, training: x.log_softmax(-1),
    "NoOp": lambda op, x, training: x,
    "Normalize": _normalize,
    "BatchNorm": _batch_norm,
    "LstmNonlinearity": _lstm_nonlinearity,
    "BackpropTruncation": _truncation,
    "ClipGradient": _truncation,
    "NaturalGradientPerElementScale": _per_element,
    "PerElementScale": _per_element,
    "PerElementOffset": _per_element,
    "ScaleAndOffset": _per_element,
    "FixedScale": _per_element,
    "FixedBias": _per_element,
    "ElementwiseProduct": _product,
    "Dropout": _dropout,
    "DropoutMask": _dropout_mask,
    "GeneralDropout": _general_dropout,
}
