"""What each type of component computes in torch, with its dropout and derivatives. `formulas.py` has it for scoring.

Tensors are [T, B, dim]: positions, rows of the minibatch, values.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.formats.kaldi.components import Component
from rnnlm.model.expressions import MIN_RMS
from rnnlm.model.nnet3.shapes import AFFINE_KINDS, MIN_SCALE, matrix_field
from rnnlm.model.nnet3.truncation import GradientLimits

BatchMoments = dict[str, tuple[int, Tensor, Tensor]]  # a minibatch's rows, mean and variance, by component


@dataclass
class Training:
    """Puts a forward pass into training mode, and collects what the update needs from it."""

    generator: torch.Generator
    device: torch.device
    dropout: float = 0.0
    word_dropout: float = 0.0
    recurrent_dropout: float = 0.0
    # Kaldi's method only: the backward pass adds the input and output derivative of each call of the components
    # listed. It also turns on Kaldi's changes to the backward pass, whose thresholds suit only its objective.
    calls: dict[str, list[tuple[Tensor, Tensor]]] | None = None
    batch_moments: BatchMoments = field(default_factory=dict)
    position: int = 0  # of the first of the T positions being computed
    share: tuple[slice, int] | None = None  # if only some rows of a minibatch are computed: which, and of how many

    @property
    def is_traced(self) -> bool:
        return self.calls is not None

    def trace(self, component: str, x: Tensor, y: Tensor) -> None:
        if self.calls is None or component not in self.calls:
            return
        # The graph holds the hook, so a hook that held a part of the graph would keep it all from being freed.
        calls, detached = self.calls[component], x.detach()
        y.requires_grad_().register_hook(lambda derivative: calls.append((detached, derivative)))

    def uniform(self, *shape: int) -> Tensor:
        """Rows get the values that they would get in the whole minibatch. Two dimensions mean a matrix of weights."""
        if self.share is None or len(shape) == 2:
            return self._draw(shape)
        rows, total_rows = self.share
        return self._draw((shape[0], total_rows, *shape[2:]))[:, rows]

    def _draw(self, shape: tuple[int, ...]) -> Tensor:
        """From [0, 1). A CPU draws one number at a time, so there each draw of 64 bits gives four values."""
        if self.device.type != "cpu":
            return torch.rand(shape, generator=self.generator, device=self.device)
        size = math.prod(shape)
        bits = torch.empty(math.ceil(size / 4), dtype=torch.int64).random_(-(2**63), None, generator=self.generator)
        return bits.view(torch.uint16)[:size].view(shape).float().div_(2**16)

    def drop(self, x: Tensor, proportion: float | None = None, mask_shape: tuple[int, ...] | None = None) -> Tensor:
        """Dropout, by default of the proportion `dropout`, and with a draw for each element."""
        if proportion is None:
            proportion = self.dropout
        if not proportion:
            return x
        is_kept = self.uniform(*(mask_shape or x.shape)).ge_(proportion)
        return x * is_kept.mul_(1 / (1 - proportion))


class Operation:
    """A component with its weights as tensors."""

    def __init__(self, name: str, component: Component, device: torch.device) -> None:
        self.name = name
        self.component = component
        self.fields = dict(component.fields)
        self.weights = {key: torch.tensor(self.fields[key], device=device) for key in component.weight_fields}
        self.device = device
        self.is_affine = component.kind in AFFINE_KINDS
        self._function = _FUNCTIONS[component.kind]

    def __call__(self, x: Tensor, training: Training | None) -> Tensor:
        y = self._function(self, x, None if self.fields.get("TestMode") else training)
        if training:
            training.trace(self.name, x, y)
        return y

    @cached_property
    def stored_moments(self) -> list[Tensor]:
        """A batch norm's mean and variance. They are copied once, since a CUDA graph cannot capture the copy."""
        return [torch.tensor(self.fields[key], device=self.device) for key in ("StatsMean", "StatsVar")]

    def to_component(self) -> Component:
        weights = {key: value.detach().cpu().numpy().copy() for key, value in self.weights.items()}
        return Component(self.component.kind, self.fields | weights)


def _affine(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    return functional.linear(x, op.weights[matrix_field(op.component)], op.weights.get("BiasParams"))


def _in_blocks(op: Operation, x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, op.fields.get("BlockDim", x.shape[-1])))


def _normalize(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    blocks, target = _in_blocks(op, x.float()), op.fields["TargetRms"]
    norms = torch.linalg.vector_norm(blocks, dim=-1, keepdim=True)
    divisor = (norms / (target * blocks.shape[-1] ** 0.5)).clamp_min(MIN_RMS)
    y = blocks * divisor.reciprocal()
    if op.fields["AddLogStddev"]:
        y = torch.cat([y, (divisor * target).log()], -1)
    return y.flatten(-2)


def _batch_norm(op: Operation, x: Tensor, training: Training | None) -> Tensor:
    rows = _in_blocks(op, x.float()).flatten(0, -2)
    if training:
        variance, mean = torch.var_mean(rows, 0, correction=0)
        training.batch_moments[op.name] = len(rows), mean.detach(), variance.detach()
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
