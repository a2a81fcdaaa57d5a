"""Training with Muon or AdamW on the network, and a row-wise Adam on the embedding rows in use."""

import torch
from torch import Tensor

from rnnlm.batches.layouts import LikeLengthLayout
from rnnlm.model.nnet3.training import BatchMoments, Training
from rnnlm.model.storage import Model
from rnnlm.optimization.backpropagation import backpropagate
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.cuda_graphs import GraphedStep, run_side_by_side
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.method import Method
from rnnlm.optimization.objective import Loss
from rnnlm.optimization.optimizers.kaldi_start import adapt_kaldi_start
from rnnlm.optimization.optimizers.precision import choose_precision
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.optimizers.update import KernelUpdate, TorchUpdate
from rnnlm.optimization.records import TrainingJob
from rnnlm.optimization.softmax_loss import CompiledSoftmaxLoss, SoftmaxLoss
from rnnlm.options.schedule import job_rate, warmup_factor
from rnnlm.options.training import TrainOptions


class AdaptiveMethod(Method):
    layout = LikeLengthLayout

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, num_jobs: int) -> None:
        super().__init__(learner, options, state, num_jobs)
        device = learner.network.device
        self._precision = precision = choose_precision(options.half_precision, device, state)
        dropouts = options.dropout, options.word_dropout, options.recurrent_dropout
        self.training = Training(learner.generator, device, *dropouts, precision.uses_kernels)
        self._loss: Loss = (
            CompiledSoftmaxLoss(options.normalizer_penalty)
            if precision.uses_kernels
            else SoftmaxLoss(options.normalizer_penalty, precision.product_type)
        )
        self._update = (KernelUpdate if precision.uses_kernels else TorchUpdate)(learner, options, state, precision)
        may_capture = device.type == "cuda" and options.fixed_shapes and learner.group.num_parts == 1
        self._graphed_step = GraphedStep[tuple[Tensor, BatchMoments]](learner.generator) if may_capture else None

    @staticmethod
    def adapt_initial_model(model: Model, options: TrainOptions) -> None:
        adapt_kaldi_start(model, options.seed)

    @staticmethod
    def needs_calibration(options: TrainOptions, is_mean: bool) -> bool:
        return is_mean or any((options.dropout, options.word_dropout, options.recurrent_dropout))

    @property
    def average_fraction(self) -> float:
        return self._options.average_fraction

    def rate(self, job: TrainingJob, progress: float) -> float:
        options = self._options
        return job_rate(options, progress, job.num_jobs, job.share_of_run) * warmup_factor(options, progress)

    def step(self, batch: Batch, rate: float) -> Tensor:
        self._steps += 1
        self._update.set_step(self._steps, rate)
        if self._graphed_step:
            sums, self.training.batch_moments = self._graphed_step(self._step_on_device, batch)
        else:
            sums, self.training.batch_moments = self._step_on_device(batch)
        return sums

    def _step_on_device(self, batch: Batch) -> tuple[Tensor, BatchMoments]:
        """It can be captured: it never waits for the device, and all that it changes is in tensors."""
        gradients = backpropagate(self._learner, batch, self._loss, self.training, self._precision)
        updates = self._update.chores(batch.lookup.rows, gradients)
        with torch.no_grad():
            if self._graphed_step:
                run_side_by_side(updates, self.training.device)
            else:
                self._learner.team.run(updates)
        return gradients.sums, dict(self.training.batch_moments)

    def finish(self) -> None:
        super().finish()
        self._update.finish()
