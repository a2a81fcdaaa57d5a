"""A stack's forward and backward pass in training, on our kernels. It gives what `Network` and autograd would.

Matrices are [T B, dim]: the B rows of the minibatch at each of T positions. `d_x` is the gradient of x.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.kernels.library import call, new_matrix
from rnnlm.kernels.product import product
from rnnlm.model.expressions import MIN_RMS
from rnnlm.model.nnet3.graph import INPUT, OUTPUT
from rnnlm.model.nnet3.operations import Operation
from rnnlm.model.nnet3.shapes import matrix_field
from rnnlm.model.nnet3.stack import Kind, Layer, Term
from rnnlm.model.nnet3.training import Training
from rnnlm.model.nnet3.truncation import GradientLimits

# From the gradient of a layer's output, which it may overwrite, to that of its appended terms.
Backward = Callable[[Floats], Floats]


@dataclass(frozen=True)
class MatrixUse:
    """The gradient of the operation's matrix is `d_outputs.T @ inputs`. A mask multiplies its last columns."""

    operation: Operation
    inputs: Floats
    d_outputs: Floats
    mask: Floats | None = None


class StackPass:
    """For one part of a minibatch, from the start of its sentences: `forward`, and then `backward`."""

    def __init__(self, operations: dict[str, Operation], training: Training, length: int, num_rows: int) -> None:
        self.matrix_uses: list[MatrixUse] = []
        self.peephole_gradients: dict[str, Floats] = {}  # by component
        self._operations, self._training = operations, training
        self._length, self._num_rows, self._num_positions = length, num_rows, length * num_rows
        self._values: dict[str, Floats] = {}
        self._gradients: dict[str, Floats] = {}
        self._done: list[tuple[Layer, Backward]] = []
        self._word_mask: Floats | None = None

    def forward(self, layers: list[Layer], x: Floats) -> Floats:
        """Embedded words, which it overwrites -> the vectors that predict the next ones."""
        self._word_mask = self._mask(self._training.word_dropout, 1)
        self._values[INPUT] = self._masked(x, self._word_mask)
        for layer in layers:
            self._values[layer.name], backward = _FORWARD[layer.kind](self, layer)
            self._done.append((layer, backward))
        return self._values[OUTPUT]

    def backward(self, d_outputs: Floats) -> Floats:
        """-> the gradient of the embedded words. It overwrites `d_outputs`, and fills in the public fields."""
        self._gradients[OUTPUT] = d_outputs
        while self._done:
            layer, backward = self._done.pop()
            self._hand_down(layer.terms, backward(self._gradient(layer.name)))
            del self._values[layer.name], self._gradients[layer.name]
        return self._masked(self._gradient(INPUT), self._word_mask)

    def _columns(self, layer: Layer) -> tuple[Floats, Backward]:
        x = self._appended(layer.terms)

        def backward(d_y: Floats) -> Floats:
            if layer.columns is None:
                return d_y
            d_x = np.zeros(x.shape, np.float32)
            d_x[:, layer.columns] = d_y
            return d_x

        return x if layer.columns is None else x[:, layer.columns], backward

    def _relu(self, layer: Layer) -> tuple[Floats, Backward]:
        y = np.maximum(self._appended(layer.terms), 0)

        def backward(gradient: Floats) -> Floats:
            call("relu_backward", y, gradient)
            return gradient

        return y, backward

    def _renorm(self, layer: Layer) -> tuple[Floats, Backward]:
        x = self._appended(layer.terms)
        length = self._operations[layer.components[0]].fields["TargetRms"] * math.sqrt(x.shape[1])
        y, factors = new_matrix(*x.shape), np.empty(len(x), np.float32)
        call("renorm_forward", x, float(length), MIN_RMS, y, factors)

        def backward(gradient: Floats) -> Floats:
            call("renorm_backward", y, float(length), factors, gradient)
            return gradient

        return y, backward

    def _affine(self, layer: Layer) -> tuple[Floats, Backward]:
        operation = self._operations[layer.components[0]]
        matrix = operation.arrays[matrix_field(operation.component)]
        mask = self._mask(self._training.dropout, matrix.shape[1])
        x = self._appended(layer.terms, mask)

        def backward(d_y: Floats) -> Floats:
            self.matrix_uses.append(MatrixUse(operation, x, d_y))
            return self._masked(product(d_y, matrix), mask)

        return product(x, matrix.T, operation.arrays.get("BiasParams")), backward

    def _lstm(self, layer: Layer) -> tuple[Floats, Backward]:
        operation, training = self._operations[layer.components[0]], self._training
        matrix, bias = operation.arrays["LinearParams"], operation.arrays["BiasParams"]
        cell_dim, count = len(bias) // 4, self._num_positions
        mask, matrix_mask = self._mask(training.dropout, matrix.shape[1] - cell_dim), None
        if training.recurrent_dropout:
            matrix_mask = training.mask((len(bias), cell_dim), training.recurrent_dropout).numpy()
            matrix = matrix.copy()
            matrix[:, -cell_dim:] *= matrix_mask
        inputs, gates = new_matrix(count, matrix.shape[1]), new_matrix(count, len(bias))
        cells, m = new_matrix(count + self._num_rows, cell_dim), new_matrix(count, cell_dim)
        self._append_in(inputs, layer.terms, mask)
        call("lstm_forward", matrix, bias, inputs, cells, gates, m)

        def backward(d_m: Floats) -> Floats:
            d_inputs = new_matrix(*inputs.shape)
            call("lstm_backward", matrix, cells, gates, d_m, d_inputs)
            self.matrix_uses.append(MatrixUse(operation, inputs, gates, matrix_mask))
            return self._masked(d_inputs[:, :-cell_dim], mask)

        return m, backward

    def _projected_lstm(self, layer: Layer) -> tuple[Floats, Backward]:
        of_gates, cell, projection, truncation = (self._operations[name] for name in layer.components)
        matrix, peepholes, to_outputs = (
            of_gates.arrays["LinearParams"],
            cell.arrays["Params"],
            projection.arrays["LinearParams"],
        )
        (output_dim, cell_dim), count = to_outputs.shape, self._num_positions
        input_dim = sum(term.dim for term in layer.terms)
        inputs, gates = new_matrix(count, matrix.shape[1]), new_matrix(count, len(matrix))
        cells, m, outputs = (
            new_matrix(count + self._num_rows, cell_dim),
            new_matrix(count, cell_dim),
            new_matrix(count, output_dim),
        )
        mask = self._mask(self._training.dropout, input_dim)
        self._append_in(inputs, layer.terms, mask)
        feedback = matrix.shape[1] - input_dim, float(truncation.fields.get("Scale", 1))
        common = matrix, peepholes, to_outputs, *feedback, cells, gates
        biases = of_gates.arrays["BiasParams"], projection.arrays["BiasParams"]
        call("projected_lstm_forward", *common, *biases, inputs, m, outputs)

        def backward(d_outputs: Floats) -> Floats:
            limits = GradientLimits.of(truncation.component) if self._training.is_traced else GradientLimits(0, 0, 0, 0)
            thresholds = float(limits.clipping_threshold), float(limits.zeroing_threshold)
            intervals = limits.zeroing_interval, limits.recurrence_interval
            d_inputs, d_peepholes = new_matrix(*inputs.shape), new_matrix(*peepholes.shape)
            call("projected_lstm_backward", *common, d_outputs, d_inputs, d_peepholes, *thresholds, *intervals)
            self.matrix_uses += MatrixUse(projection, m, d_outputs), MatrixUse(of_gates, inputs, gates)
            self.peephole_gradients[cell.name] = d_peepholes
            return self._masked(d_inputs[:, :input_dim], mask)

        return outputs, backward

    def _appended(self, terms: list[Term], mask: Floats | None = None) -> Floats:
        first, *others = terms
        if first.source and not first.delay and not others and mask is None:
            return self._values[first.source]
        x = new_matrix(self._num_positions, sum(term.dim for term in terms))
        self._append_in(x, terms, mask)
        return x

    def _append_in(self, out: Floats, terms: list[Term], mask: Floats | None) -> None:
        start = 0
        for term in terms:
            columns, delay = slice(start, start + term.dim), min(term.delay, self._length)
            place, start = self._by_time(out)[..., columns], columns.stop
            place[:delay] = 0
            values = self._by_time(self._values[term.source])[: self._length - delay] if term.source else term.constant
            if mask is None:
                place[delay:] = values
            else:
                np.multiply(values, mask[delay:, :, columns], out=place[delay:])

    def _hand_down(self, terms: list[Term], d_x: Floats) -> None:
        """Add to the gradient of each term's source. The first to reach a source becomes its gradient, uncopied."""
        start = 0
        for term in terms:
            share, start = d_x[term.delay * self._num_rows :, start : start + term.dim], start + term.dim
            if term.source is None:
                continue
            if term.source in self._gradients or term.delay:
                self._gradient(term.source)[: len(share)] += share
            else:
                self._gradients[term.source] = share

    def _gradient(self, name: str) -> Floats:
        if name not in self._gradients:
            self._gradients[name] = np.zeros(self._values[name].shape, np.float32)
        return self._gradients[name]

    def _mask(self, proportion: float, dim: int) -> Floats | None:
        """[T, B, dim]."""
        return self._training.mask((self._length, self._num_rows, dim), proportion).numpy() if proportion else None

    def _masked(self, x: Floats, mask: Floats | None) -> Floats:
        """In place."""
        if mask is not None:
            np.multiply(self._by_time(x), mask, out=self._by_time(x))
        return x

    def _by_time(self, x: Floats) -> Floats:
        """A [T, B, dim] view."""
        return x.reshape(self._length, self._num_rows, -1)


_FORWARD = {
    Kind.COLUMNS: StackPass._columns,
    Kind.AFFINE: StackPass._affine,
    Kind.LSTM: StackPass._lstm,
    Kind.PROJECTED_LSTM: StackPass._projected_lstm,
    Kind.RELU: StackPass._relu,
    Kind.RENORM: StackPass._renorm,
}
