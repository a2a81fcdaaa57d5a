"""The few operations in which every layer is described for scoring. NumPy and ONNX each implement these, and no more.

An expression stands for a [rows, dim] matrix, a row for each position that is computed. Building one computes nothing.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from rnnlm.arrays import Floats

# Kaldi's least root mean square, which keeps a vector of zeros from being divided by zero.
MIN_RMS = 2.0**-33


class Op(Enum):
    INPUT = auto()  # the vector of the word that is read
    PAST = auto()  # the value that a memory kept from the position before
    CONSTANT = auto()  # `vector` in every row
    AFFINE = auto()  # x @ `matrix`, plus the second operand if there is one, or else plus `vector`
    ADD = auto()
    MULTIPLY = auto()  # the second operand may have dimension 1
    SCALE = auto()  # x * `vector`
    SHIFT = auto()  # x + `vector`
    SLICE = auto()  # `dim` columns from `start` on
    APPEND = auto()
    RELU = auto()
    SIGMOID = auto()
    TANH = auto()
    LOG_SOFTMAX = auto()
    UNIT_LENGTH = auto()  # x / |x|
    LOG_LENGTH = auto()  # ln |x|, of dimension 1


def _no_weights() -> Floats:
    return np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    op: Op
    dim: int
    operands: tuple["Expression", ...] = ()
    # Memories are numbered in the order of evaluation, those of one loop alike. This is the highest number of any
    # that the value depends on, so 0 means that it depends on the current word alone.
    level: int = 0
    matrix: Floats = field(default_factory=_no_weights)  # [the first operand's dim, dim]
    vector: Floats = field(default_factory=_no_weights)  # [dim]
    start: int = 0

    def __add__(self, other: "Expression") -> "Expression":
        return Expression(Op.ADD, self.dim, (self, other), max(self.level, other.level))

    def __mul__(self, other: "Expression") -> "Expression":
        return Expression(Op.MULTIPLY, self.dim, (self, other), max(self.level, other.level))

    @property
    def parts(self) -> tuple["Expression", ...]:
        """The expressions that are appended to make this one."""
        return self.operands if self.op is Op.APPEND else (self,)


def _repeated(values: Floats | float, dim: int) -> Floats:
    block = np.asarray(values, np.float32).ravel()
    return np.tile(block, dim // len(block))


def constant(values: Floats | float, dim: int) -> Expression:
    """Here and below, `values` is one number or a block of them, which is repeated to fill the dimension."""
    return Expression(Op.CONSTANT, dim, vector=_repeated(values, dim))


def scaled(x: Expression, values: Floats | float) -> Expression:
    vector = _repeated(values, x.dim)
    if (vector == 1).all():
        return x
    return Expression(Op.SCALE, x.dim, (x,), x.level, vector=vector)


def shifted(x: Expression, values: Floats | float) -> Expression:
    vector = _repeated(values, x.dim)
    if not vector.any():
        return x
    return Expression(Op.SHIFT, x.dim, (x,), x.level, vector=vector)


def applied(op: Op, x: Expression) -> Expression:
    """For the operations that have one operand and no weights."""
    return Expression(op, 1 if op is Op.LOG_LENGTH else x.dim, (x,), x.level)


def appended(terms: Sequence[Expression]) -> Expression:
    parts = tuple(part for term in terms for part in term.parts)
    if len(parts) == 1:
        return parts[0]
    return Expression(Op.APPEND, sum(part.dim for part in parts), parts, max(part.level for part in parts))


def columns(x: Expression, start: int, dim: int) -> Expression:
    """Columns of appended parts are taken from the parts, so that the appending is never done."""
    pieces, part_start = [], 0
    for part in x.parts:
        first, end = max(start - part_start, 0), min(start + dim - part_start, part.dim)
        if end - first == part.dim:
            pieces.append(part)
        elif first < end:
            pieces.append(Expression(Op.SLICE, end - first, (part,), part.level, start=first))
        part_start += part.dim
    return appended(pieces)


def blocks(x: Expression, dim: int) -> list[Expression]:
    return [columns(x, start, dim) for start in range(0, x.dim, dim)]


def affine(x: Expression, matrix: Floats, bias: Floats) -> Expression:
    """x @ matrix + bias, with a product for each appended part.

    The parts that are known soonest come first. Their share can then be computed for all positions before a loop.
    """
    products: list[tuple[Expression, Floats]] = []
    start = 0
    for part in x.parts:
        rows = matrix[start : start + part.dim]
        start += part.dim
        if part.op is Op.CONSTANT:
            bias = bias + part.vector @ rows
        elif part.op is Op.SCALE:
            products.append((part.operands[0], part.vector[:, None] * rows))
        else:
            products.append((part, rows))
    if not products:
        return constant(bias, len(bias))

    (first, rows), *others = sorted(products, key=lambda product: product[0].level)
    total = Expression(Op.AFFINE, len(bias), (first,), first.level, rows, bias)
    for part, rows in others:
        total = Expression(Op.AFFINE, len(bias), (part, total), part.level, rows)
    return total


def in_order(results: Iterable[Expression], known: Collection[Expression]) -> list[Expression]:
    """All that must be computed to get `results` from those that are `known`, each after its operands."""
    ordered: dict[Expression, None] = {}
    pending = list(results)[::-1]
    while pending:
        expression = pending.pop()
        if expression in known or expression in ordered:
            continue
        missing = [operand for operand in expression.operands if operand not in known and operand not in ordered]
        if missing:
            pending += [expression, *reversed(missing)]
        else:
            ordered[expression] = None
    return list(ordered)
