"""All that differs between optimisers. A new one implements `Method`, and is listed in `optimizers/choice.py`."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from rnnlm.batches.layouts import Layout
from rnnlm.model.nnet3.training import Training
from rnnlm.model.storage import Model
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.records import TrainingJob
from rnnlm.options.training import TrainOptions


class Method(ABC):
    """An instance serves one job: it starts from `state`, takes steps, and leaves there what the next job needs."""

    layout: ClassVar[type[Layout]]
    training: Training  # the mode of its forward passes, which holds the batch-norm moments of the last one

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, num_jobs: int) -> None:
        self._learner = learner
        self._options = options
        self._state = state
        self._num_jobs = num_jobs
        self._steps = int(state.first.get("steps", 0))  # since the start of the run

    @staticmethod
    @abstractmethod
    def adapt_initial_model(model: Model, options: TrainOptions) -> None:
        """Change model 0 in place, if this method needs other initial values."""

    @staticmethod
    @abstractmethod
    def needs_calibration(options: TrainOptions, is_mean: bool) -> bool:
        """Whether a model's word biases are moved to bring ln Z back to 0. It may be a mean of jobs or snapshots."""

    @property
    @abstractmethod
    def average_fraction(self) -> float:
        """The last share of the run, over which the written model is the mean of the weights."""

    @abstractmethod
    def rate(self, job: TrainingJob, progress: float) -> float:
        """The learning rate once this share of the run is done."""

    @abstractmethod
    def step(self, batch: Batch, rate: float) -> Tensor:
        """Train on one minibatch. Returns the objective's sums, as in `Gradients`."""

    def finish(self) -> None:
        """Bring the weights and the state up to date after the last step."""
        self._state.first["steps"] = torch.tensor(self._steps)
