"""Each operation of `expressions.py` in NumPy, on [rows, dim] float32 matrices.

With one row, a call into NumPy costs more than its arithmetic. So constants are made ready as float32 arrays, which
need neither converting nor broadcasting, and some kernels have a shorter way for one row.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.model.expressions import MIN_RMS, Expression, Op

_ZERO, _HALF = np.array(0, np.float32), np.array(0.5, np.float32)
_CACHE_LINE = 64


def kernel(expression: Expression) -> Callable[..., Floats]:
    """A function of the operands' values. A constant, which has no operands, takes any value for its number of rows."""
    vector = expression.vector[None]
    match expression.op:
        case Op.CONSTANT:
            return partial(_constant, vector)
        case Op.AFFINE if len(expression.operands) == 1:
            return partial(_affine, _aligned(expression.matrix), addend=vector)
        case Op.AFFINE:
            return partial(_affine, _aligned(expression.matrix))
        case Op.SCALE:
            return partial(np.multiply, vector)
        case Op.SHIFT:
            return partial(np.add, vector)
        case Op.SLICE:
            return itemgetter(np.s_[:, expression.start : expression.start + expression.dim])
    return _WITHOUT_WEIGHTS[expression.op]


def _aligned(matrix: Floats) -> Floats:
    """A copy in row order that starts on a cache line, which BLAS multiplies by a few rows far sooner."""
    room = np.empty(matrix.size + _CACHE_LINE, np.float32)
    start = -room.__array_interface__["data"][0] % _CACHE_LINE // room.itemsize
    copy = room[start : start + matrix.size].reshape(matrix.shape)
    copy[:] = matrix
    return copy


def _constant(vector: Floats, like: Floats) -> Floats:
    return vector.repeat(len(like), 0)


def _affine(matrix: Floats, x: Floats, addend: Floats) -> Floats:
    y = x.dot(matrix) if len(x) == 1 else x @ matrix
    y += addend
    return y


def _append(*parts: Floats) -> Floats:
    return np.concatenate(parts, 1)


def _sigmoid(x: Floats) -> Floats:
    # By way of tanh, which cannot overflow.
    y = x * _HALF
    np.tanh(y, y)
    y *= _HALF
    y += _HALF
    return y


def _log_softmax(x: Floats) -> Floats:
    y = x - x.max(1, keepdims=True)
    return y - np.log(np.exp(y).sum(1, keepdims=True))


def _lengths(x: Floats) -> Floats:
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", x, x), MIN_RMS**2 * x.shape[1]))[:, None]


def _unit_length(x: Floats) -> Floats:
    if len(x) == 1:
        row = x[0]
        return x / math.sqrt(max(float(row.dot(row)), MIN_RMS**2 * len(row)))
    return x * (1 / _lengths(x))


_WITHOUT_WEIGHTS: dict[Op, Callable[..., Floats]] = {
    Op.ADD: np.add,
    Op.MULTIPLY: np.multiply,
    Op.APPEND: _append,
    Op.RELU: partial(np.maximum, _ZERO),
    Op.SIGMOID: _sigmoid,
    Op.TANH: np.tanh,
    Op.LOG_SOFTMAX: _log_softmax,
    Op.UNIT_LENGTH: _unit_length,
    Op.LOG_LENGTH: lambda x: np.log(_lengths(x)),
}
