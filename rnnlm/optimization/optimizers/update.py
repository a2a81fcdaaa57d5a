"""From a minibatch's gradients to the change in the weights, under Muon or AdamW: by torch, or by our kernels."""

import math
from abc import ABC, abstractmethod
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats
from rnnlm.kernels.library import call
from rnnlm.optimization.backpropagation import StepGradients
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.muon import NUM_ITERATIONS, QUINTIC, orthogonalized
from rnnlm.optimization.optimizers.parameters import Parameter, trained_parameters
from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.optimizers.row_adam import RowAdam, row_shares
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.team import Chore
from rnnlm.options.training import TrainOptions

_EPSILON = 1e-10
_VECTOR_RATE_UNDER_MUON = 0.15  # Adam's rate for biases and scales, over Muon's


class Update(ABC):
    """Both kinds keep the same state, so either can continue a run."""

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, precision: Precision) -> None:
        self._team, self._options, self._precision = learner.team, options, precision
        self._row_adam = RowAdam(learner.embedding, options, state, learner.network.graph.has_word_bias)
        self._parameters = trained_parameters(learner.network)
        # They are made here, since the threads would make them in no fixed order.
        self._momenta = {one.name: state.moment(f"{one.name}/momentum", one.weight) for one in self._parameters}
        self._squares = {
            one.name: state.moment(f"{one.name}/squares", one.weight)
            for one in self._parameters
            if options.optimizer == "adamw" or not one.is_matrix
        }
        self._adam_rate_factor = _VECTOR_RATE_UNDER_MUON if options.optimizer == "muon" else 1
        # The step's rate, and Adam's corrections for the momenta and the mean squares, which started at 0.
        self._factors = torch.zeros(3, device=learner.network.device)

    def set_step(self, number: int, rate: float) -> None:
        corrections = 1 - self._options.adam_beta1**number, 1 - self._options.adam_beta2**number
        for factor, value in zip(self._factors, (rate, *corrections)):
            factor.fill_(value)

    @abstractmethod
    def chores(self, rows: Tensor, gradients: StepGradients) -> list[Chore]:
        """Each changes weights that no other does. Sums over words become clipped means on the way."""

    def finish(self) -> None:
        self._row_adam.finish()


class TorchUpdate(Update):
    def chores(self, rows: Tensor, gradients: StepGradients) -> list[Chore]:
        scale = self._gradient_scale([gradients.rows, *gradients.weights.values()])
        of_weights = [
            partial(self._update, one, one.of(gradients.weights[one.name]), scale) for one in self._parameters
        ]
        return [partial(self._update_embedding, rows, gradients.rows, scale), *of_weights]

    def _gradient_scale(self, gradients: list[Tensor]) -> Tensor:
        """Gradients that have overflowed are zeroed."""
        norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
        scale = torch.full_like(norm, 1 / self._options.minibatch_size) / self._precision.loss_scale
        norm = self._precision.drop_overflow(gradients, norm)
        if self._options.grad_clip:
            scale = torch.minimum(scale, self._options.grad_clip / norm)
        return scale

    def _update_embedding(self, rows: Tensor, gradient: Tensor, scale: Tensor) -> None:
        rate, _, square_correction = self._factors
        self._row_adam.step(rows, gradient.mul_(scale), rate * self._options.embedding_lrate_factor, square_correction)

    def _update(self, parameter: Parameter, gradient: Tensor, scale: Tensor) -> None:
        options, (rate, momentum_correction, square_correction) = self._options, self._factors
        weight, momentum = parameter.of(parameter.weight.detach()), parameter.of(self._momenta[parameter.name])
        gradient, rate = gradient * scale, rate * parameter.rate_factor
        momentum.lerp_(gradient, 1 - options.adam_beta1)
        if parameter.is_matrix and options.weight_decay:
            weight.mul_(1 - rate * options.weight_decay)
        if parameter.name in self._squares:
            squares = parameter.of(self._squares[parameter.name]).lerp_(gradient.square_(), 1 - options.adam_beta2)
            direction = momentum / (squares / square_correction).sqrt_().add_(_EPSILON)
            rate = rate / momentum_correction * self._adam_rate_factor
        else:
            nesterov = gradient.lerp_(momentum, options.adam_beta1)
            direction = orthogonalized(nesterov, self._precision.product_type)
        weight.addcmul_(direction, rate, value=-1)


class KernelUpdate(Update):
    def chores(self, rows: Tensor, gradients: StepGradients) -> list[Chore]:
        options, d_rows = self._options, gradients.rows.numpy()
        d_weights = {name: np.ascontiguousarray(_as_matrix(one)) for name, one in gradients.weights.items()}
        shares = [d_rows[share] for share in row_shares(len(d_rows))]
        squares = self._team.run([partial(_column_squares, one) for one in (*shares, *d_weights.values())])
        scale, norm = 1 / options.minibatch_size, math.sqrt(np.concatenate(squares).sum(dtype=float))
        if options.grad_clip and norm * scale > options.grad_clip:
            scale = options.grad_clip / norm
        rate, _, square_correction = self._factors.tolist()
        rate *= options.embedding_lrate_factor
        of_rows = self._row_adam.step_by_kernel(
            rows.numpy(), d_rows, np.sum(squares[: len(shares)], 0), scale, rate, square_correction
        )
        return [partial(self._update, one, d_weights[one.name], scale) for one in self._parameters] + of_rows

    def _update(self, parameter: Parameter, gradient: Floats, scale: float) -> None:
        options, (rate, momentum_correction, square_correction) = self._options, self._factors.tolist()
        rate *= parameter.rate_factor
        own = np.s_[:, parameter.columns]
        matrices = _as_matrix(parameter.weight)[own], _as_matrix(self._momenta[parameter.name])[own], gradient[own]
        shrinkage = 1 - rate * options.weight_decay * parameter.is_matrix
        common = *matrices, scale, float(options.adam_beta1), shrinkage
        if parameter.name in self._squares:
            rate *= self._adam_rate_factor / momentum_correction
            squares = _as_matrix(self._squares[parameter.name])[own]
            call("adam_update", *common, rate, squares, float(options.adam_beta2), square_correction, _EPSILON)
        else:
            call("muon_update", *common, rate, *QUINTIC, NUM_ITERATIONS)


def _as_matrix(tensor: Tensor) -> Floats:
    """A view. A vector is one row."""
    return np.atleast_2d(tensor.numpy(force=True))


def _column_squares(matrix: Floats) -> Floats:
    sums = np.empty(matrix.shape[1], np.float32)
    call("column_squares", matrix, sums)
    return sums
