"""What each type of component computes when it scores, as expressions that NumPy and ONNX both follow."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import mul

import numpy as np

from rnnlm.formats.kaldi.components import Component
from rnnlm.model.expressions import (
    Expression,
    Op,
    affine,
    appended,
    applied,
    blocks,
    columns,
    constant,
    scaled,
    shifted,
)
from rnnlm.model.nnet3.shapes import AFFINE_KINDS, MIN_SCALE, matrix_field


def component_output(component: Component, terms: list[Expression]) -> Expression:
    """`terms` are appended to make the component's input. A dropout mask has none."""
    fields = component.fields
    if component.kind == "DropoutMask":
        return constant(1 if fields.get("Continuous") else 1 - fields["DropoutProportion"], fields["OutputDim"])
    return _FORMULAS[component.kind](component, appended(terms))


def _affine(component: Component, x: Expression) -> Expression:
    matrix = component.fields[matrix_field(component)]
    return affine(x, matrix.T, component.fields.get("BiasParams", np.zeros(len(matrix), np.float32)))


def _activation(op: Op, component: Component, x: Expression) -> Expression:
    return applied(op, x)


def _unchanged(component: Component, x: Expression) -> Expression:
    return x


def _normalize(component: Component, x: Expression) -> Expression:
    fields, outputs = component.fields, []
    for block in blocks(x, fields.get("BlockDim", x.dim)):
        outputs.append(scaled(applied(Op.UNIT_LENGTH, block), fields["TargetRms"] * math.sqrt(block.dim)))
        if fields["AddLogStddev"]:
            outputs.append(shifted(applied(Op.LOG_LENGTH, block), -math.log(block.dim) / 2))
    return appended(outputs)


def _batch_norm(component: Component, x: Expression) -> Expression:
    fields = component.fields
    mean, variance = 0.0, 1.0  # for an untrained network, where Kaldi invents random statistics
    if fields["Count"] > 0:
        mean, variance = fields["StatsMean"], fields["StatsVar"]
    return scaled(shifted(x, -mean), fields["TargetRms"] / np.sqrt(np.maximum(variance, 0) + fields["Epsilon"]))


def _lstm_nonlinearity(component: Component, x: Expression) -> Expression:
    """The inputs of the four gates, the previous cell and perhaps three dropout masks -> the cell and the output."""
    peepholes = component.fields["Params"]
    dim = peepholes.shape[1]
    gates, previous_c = columns(x, 0, 4 * dim), columns(x, 4 * dim, dim)
    masks = blocks(columns(x, 5 * dim, 3), 1) if component.fields.get("UseDropout") else []
    # Without peepholes, one operation opens all the gates.
    opened = applied(Op.SIGMOID, gates)

    def gate(block: int, which: int, cell: Expression) -> Expression:
        if peepholes.any():
            value = applied(Op.SIGMOID, columns(gates, block * dim, dim) + scaled(cell, peepholes[which]))
        else:
            value = columns(opened, block * dim, dim)
        return value * masks[which] if masks else value

    candidate = applied(Op.TANH, columns(gates, 2 * dim, dim))
    c = gate(0, 0, previous_c) * candidate + gate(1, 1, previous_c) * previous_c
    return appended([c, gate(3, 2, c) * applied(Op.TANH, c)])


def _truncation(component: Component, x: Expression) -> Expression:
    return scaled(x, component.fields.get("Scale", 1.0))


def _per_element(component: Component, x: Expression) -> Expression:
    fields = component.fields
    scales = fields.get("Params", fields.get("Scales", 1.0))
    if component.kind == "ScaleAndOffset":
        scales = np.where(scales < 0, -1, 1) * np.maximum(np.abs(scales), MIN_SCALE)
    return shifted(scaled(x, scales), fields.get("Offsets", fields.get("Bias", 0.0)))


def _product(component: Component, x: Expression) -> Expression:
    return reduce(mul, blocks(x, component.fields["OutputDim"]))


def _dropout(component: Component, x: Expression) -> Expression:
    return scaled(x, 1 - component.fields["DropoutProportion"])


_FORMULAS: dict[str, Callable[[Component, Expression], Expression]] = {
    **dict.fromkeys(AFFINE_KINDS, _affine),
    "RectifiedLinear": partial(_activation, Op.RELU),
    "Sigmoid": partial(_activation, Op.SIGMOID),
    "Tanh": partial(_activation, Op.TANH),
    "LogSoftmax": partial(_activation, Op.LOG_SOFTMAX),
    "NoOp": _unchanged,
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
    "GeneralDropout": _unchanged,
}
