"""The mean of the weights over the last part of a run, which generalises far better than the last weights do.

While it is being taken, the written model is the mean so far, and the weights in training are in the state file.
"""

import torch
from torch import Tensor

from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.records import TrainingJob

_COUNT = "snapshots"
_PREFIX = "weights/"
_SNAPSHOTS_IN_A_JOB = 24  # few, since each reads the whole embedding


def is_mean_of_snapshots(state: OptimizerState) -> bool:
    """Whether the model that was written beside this state is a mean, and not the last weights."""
    return _COUNT in state.first


class WeightAverage:
    def __init__(self, weights: dict[str, Tensor], state: OptimizerState, job: TrainingJob, fraction: float) -> None:
        """`weights` hold the model as it was written. They are changed to those that training left off with."""
        self._weights, self._state, self._job = weights, state, job
        self._starts_at = 1 - fraction
        self._part_of_job = 0
        self._count = int(state.first.pop(_COUNT, 0))
        self._means: dict[str, Tensor] = {}
        if self._count:
            for name, weight in weights.items():
                self._means[name] = weight.detach().clone()
                weight.detach().copy_(state.averaged.pop(_PREFIX + name))
        # Added epochs can move the start into the future. The mean so far is then dropped.
        if job.progress[0] <= self._starts_at:
            self._count, self._means = 0, {}

    def add_snapshot_if_due(self, words_done: int, num_words: int) -> None:
        """The job's words are cut into equal parts, and a snapshot is due at the end of each."""
        earlier_part, self._part_of_job = self._part_of_job, words_done * _SNAPSHOTS_IN_A_JOB // num_words
        progress = min(1.0, self._job.progress_after(words_done, num_words))
        if self._part_of_job > earlier_part and progress > self._starts_at:
            self._add_snapshot()

    def _add_snapshot(self) -> None:
        self._count += 1
        for name, weight in self._weights.items():
            if name in self._means:
                self._means[name].lerp_(weight.detach(), 1 / self._count)
            else:
                self._means[name] = weight.detach().clone()

    def finish(self) -> None:
        """Put the mean in place of the weights."""
        if self._count:
            self._state.first[_COUNT] = torch.tensor(self._count)
            for name, weight in self._weights.items():
                self._state.averaged[_PREFIX + name] = weight.detach().clone()
                weight.detach().copy_(self._means.pop(name))
