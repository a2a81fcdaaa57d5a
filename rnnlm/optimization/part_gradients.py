"""The gradients of some rows of a minibatch, on one thread: by our kernels for a stack, and otherwise by autograd."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.arrays import Floats
from rnnlm.kernels.library import call
from rnnlm.kernels.product import product
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.shapes import matrix_field
from rnnlm.model.nnet3.stack import Layer
from rnnlm.model.nnet3.stack_pass import MatrixUse, StackPass
from rnnlm.model.nnet3.training import Training
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import Loss
from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.process_group import even_slices
from rnnlm.optimization.team import Chore

_OUTPUTS_OF_A_CHORE = 400  # at most. Each chore rounds all the inputs again.


def stack_to_train(network: Network, precision: Precision) -> list[Layer] | None:
    """The network's layers if the kernels take it forwards and backwards, or None if autograd does."""
    return network.stack if precision.uses_kernels else None


@dataclass(frozen=True)
class PartResult:
    tensors: list[Tensor]  # the objective's sums, and the gradients of the vectors and of each of the weights
    chores: list[Chore] = field(default_factory=list)  # which fill in the last of those


@dataclass(frozen=True)
class PartGradients:
    """What the parts of a minibatch share. None of them changes it."""

    network: Network
    weights: dict[str, Tensor]
    vectors: Tensor  # [W, D]
    loss: Loss
    precision: Precision

    def of(self, batch: Batch, rows: slice, training: Training) -> PartResult:
        part, layers = batch.part(rows), stack_to_train(self.network, self.precision)
        return self._by_kernels(layers, part, training) if layers else self._by_autograd(part, training)

    def _by_autograd(self, batch: Batch, training: Training) -> PartResult:
        inputs = functional.embedding(batch.inputs, self.vectors).requires_grad_()
        with self.precision.autocast():
            outputs = self.network(inputs, training)
        outputs = outputs.flatten(0, 1).float()
        gradients = self.loss.gradients(outputs.detach(), self.vectors, batch)
        self.precision.scale_up(gradients.outputs, gradients.words)
        # To give autograd the outputs' gradient itself would cost half a second, in which torch imports sympy.
        total = torch.dot(outputs.flatten(), gradients.outputs.flatten())
        d_inputs, *d_weights = training.backward(total, [inputs, *self.weights.values()])
        gradients.words.index_add_(0, batch.inputs.flatten(), d_inputs.flatten(0, 1))
        return PartResult([gradients.sums, gradients.words, *d_weights])

    def _by_kernels(self, layers: list[Layer], batch: Batch, training: Training) -> PartResult:
        shape, words = batch.inputs.shape, batch.inputs.numpy().ravel()
        stack_pass = StackPass(self.network.operations, training, *shape)
        outputs = stack_pass.forward(layers, self.vectors.numpy().take(words, 0))
        gradients = self.loss.gradients(torch.from_numpy(outputs), self.vectors, batch)
        call("add_to_rows", gradients.words.numpy(), words, 1.0, stack_pass.backward(gradients.outputs.numpy()))

        d_weights = {name: np.zeros(weight.shape, np.float32) for name, weight in self.weights.items()}
        for name, gradient in stack_pass.peephole_gradients.items():
            if f"{name}/Params" in d_weights:
                d_weights[f"{name}/Params"] = gradient
        chores: list[Chore] = []
        for use in reversed(stack_pass.matrix_uses):
            chores += _chores(use, d_weights)
            if training.calls and use.operation.name in training.calls:
                x, d_y = (torch.from_numpy(one.reshape(*shape, -1)) for one in (use.inputs, use.d_outputs))
                training.calls[use.operation.name].append((x, d_y))
        return PartResult([gradients.sums, gradients.words, *map(torch.from_numpy, d_weights.values())], chores)


def _chores(use: MatrixUse, d_weights: dict[str, Floats]) -> Iterator[Chore]:
    """Nothing in the pass waits for the weights' gradients, a third of its work."""
    operation = use.operation
    d_matrix = d_weights.get(f"{operation.name}/{matrix_field(operation.component)}")
    d_bias = d_weights.get(f"{operation.name}/BiasParams")
    if d_matrix is not None:
        for outputs in even_slices(slice(0, len(d_matrix)), math.ceil(len(d_matrix) / _OUTPUTS_OF_A_CHORE)):
            yield partial(_fill_in, use, outputs, d_matrix, d_bias)


def _fill_in(use: MatrixUse, outputs: slice, d_matrix: Floats, d_bias: Floats | None) -> None:
    product(use.d_outputs[:, outputs].T, use.inputs, out=d_matrix[outputs])
    if use.mask is not None:
        d_matrix[outputs, -use.mask.shape[1] :] *= use.mask[outputs]
    if d_bias is not None:
        call("column_sums", use.d_outputs[:, outputs], d_bias[outputs])
