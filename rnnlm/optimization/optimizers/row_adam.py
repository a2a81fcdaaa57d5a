"""The embedding's optimiser under Muon and AdamW."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints
from rnnlm.kernels.library import call
from rnnlm.model.embedding import Embedding
from rnnlm.optimization.optimizers.kaldi_start import feature_steps
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.team import Chore
from rnnlm.options.training import TrainOptions

_EPSILON = 1e-10
_SHARED_FEATURE_RATE = 0.1
_ROWS_OF_A_CHORE = 1024


def row_shares(num_rows: int) -> list[slice]:
    """For threads to take one at a time."""
    return [slice(first, first + _ROWS_OF_A_CHORE) for first in range(0, num_rows, _ROWS_OF_A_CHORE)]


class RowAdam:
    """Adam without momentum, whose mean squares are a row's times a column's, so that a row not in use costs nothing.

    A row's mean square also decays over the steps in which it was not used, as in dense Adam. Rare words thus take
    large steps, which lowers dev perplexity on the Penn Treebank by about 9 after one epoch.

    The columns' mean squares keep the word's bias, whose gradient is on another scale, from taking up the whole step.
    Once they are divided out, the rows' mean squares sum to about 1, and each is near its word's frequency.

    Large steps also let a rare word learn its few contexts by heart. So weight decay is scaled as the gradient is, as
    an l2 penalty would be. On a quarter of that text, this gains twice as much as the same decay for all rows.
    """

    def __init__(self, embedding: Embedding, options: TrainOptions, state: OptimizerState, has_word_bias: bool) -> None:
        table = embedding.table
        self._table = table
        self._options = options
        self._decayed_columns = slice(options.undecayed_columns, table.shape[1] - has_word_bias)
        self._row_squares = state.moment("embedding/rows", table[:, 0])
        self._column_squares = state.moment("embedding/columns", table[0])
        self._last_used = torch.zeros_like(self._row_squares)
        # Those of the last step. They are tensors, so that a CUDA graph updates them too.
        self._steps, self._rate, self._square_correction = table.new_zeros(()), table.new_zeros(()), table.new_ones(())
        self._row_rates = torch.ones_like(self._row_squares)
        if embedding.features is not None:
            self._row_rates.copy_(torch.as_tensor(feature_steps(embedding.features, len(table), _SHARED_FEATURE_RATE)))

    def _step_sizes(self, rows: Tensor | slice, squares: Tensor) -> Tensor:
        spreads = (squares / self._square_correction).add_(self._options.embedding_floor).sqrt_().add_(_EPSILON)
        return self._rate * self._row_rates[rows] / spreads

    def _shrinkage(self, step_sizes: Tensor, num_steps: Tensor) -> Tensor:
        """[R] and [R] -> [R, 1]: the factor by which so many steps of weight decay shrink each row."""
        return (step_sizes * num_steps).mul_(-self._options.embedding_decay).exp_()[:, None]

    def step(self, rows: Tensor, gradient: Tensor, rate: Tensor, square_correction: Tensor) -> None:
        """Overwrites the [R, D] `gradient`."""
        beta = self._options.adam_beta2
        self._steps += 1
        self._rate.copy_(rate)
        self._square_correction.copy_(square_correction)
        columns = self._column_squares.lerp_((gradient * gradient).sum(0), 1 - beta)
        gradient /= (columns / square_correction).sqrt_().add_(_EPSILON)
        new_squares = torch.linalg.vector_norm(gradient, dim=1).square_() / gradient.shape[1]
        idle_steps = self._steps - self._last_used[rows]
        squares = (self._row_squares[rows] * beta**idle_steps).add_(new_squares, alpha=1 - beta)
        self._row_squares[rows] = squares
        self._last_used[rows] = self._steps
        step_sizes = self._step_sizes(rows, squares)
        change = gradient.mul_(-step_sizes[:, None])
        if self._options.embedding_decay:
            decay = self._table.index_select(0, rows)
            decay[:, : self._decayed_columns.start] = 0
            decay[:, self._decayed_columns.stop :] = 0
            change.addcmul_(decay, self._shrinkage(step_sizes, idle_steps) - 1)
        self._table.index_add_(0, rows, change)

    def step_by_kernel(
        self, rows: Ints, gradient: Floats, squares: Floats, scale: float, rate: float, square_correction: float
    ) -> list[Chore]:
        """The same step, for `scale` times the gradient, as chores. `squares` are the [D] sums of its columns'."""
        options, beta = self._options, float(self._options.adam_beta2)
        step = float(self._steps.numpy()) + 1
        for tensor, value in (self._steps, step), (self._rate, rate), (self._square_correction, square_correction):
            tensor.numpy().fill(value)
        columns = self._column_squares.numpy()
        with np.errstate(invalid="ignore", over="ignore"):  # A job that diverges is reported by its result.
            columns += (1 - beta) * (scale**2 * squares - columns)
            factors = scale / (np.sqrt(columns / square_correction) + _EPSILON)
        state = self._row_squares.numpy(), self._last_used.numpy(), self._row_rates.numpy()
        numbers = step, rate, beta, square_correction, options.embedding_floor, _EPSILON, options.embedding_decay
        others = factors, *state, *map(float, numbers), self._decayed_columns.start, self._decayed_columns.stop
        table = self._table.numpy()
        return [partial(call, "update_rows", table, rows[at], gradient[at], *others) for at in row_shares(len(rows))]

    def finish(self) -> None:
        """Catch up with the steps since each row was last used."""
        idle_steps = self._steps - self._last_used
        self._row_squares *= self._options.adam_beta2**idle_steps
        if self._options.embedding_decay:
            step_sizes = self._step_sizes(slice(None), self._row_squares)
            self._table[:, self._decayed_columns] *= self._shrinkage(step_sizes, idle_steps)
