"""Training with Muon or AdamW on the network, and a row-wise Adam on the embedding rows in use."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from rnnlm.batches.layouts import LikeLengthLayout
from rnnlm.model.device import half_type
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.operations import BatchMoments, Training
from rnnlm.model.storage import Model
from rnnlm.optimization.backpropagation import backpropagate
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.cuda_graphs import GraphedStep, run_side_by_side
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.method import Method
from rnnlm.optimization.optimizers.kaldi_start import adapt_kaldi_start
from rnnlm.optimization.optimizers.muon import orthogonalized
from rnnlm.optimization.optimizers.precision import HalfPrecision
from rnnlm.optimization.optimizers.row_adam import RowAdam
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.records import TrainingJob
from rnnlm.optimization.softmax_loss import SoftmaxLoss
from rnnlm.options.schedule import job_rate, warmup_factor
from rnnlm.options.training import TrainOptions

_EPSILON = 1e-10
_VECTOR_RATE_UNDER_MUON = 0.15  # Adam's rate for biases and scales, over Muon's


@dataclass(frozen=True)
class _Parameter:
    name: str
    weight: Tensor
    rate_factor: float
    is_matrix: bool
    block_widths: list[int]  # the groups of columns that Muon treats as matrices of their own


def _input_widths_in_loops(graph: Graph) -> dict[str, list[int]]:
    """By component. In a loop, what is read from outside and what is fed back are two matrices in one.

    Muon takes them apart, which is also several times cheaper.
    """
    widths = {}
    for loop in filter(graph.is_recurrent, graph.groups):
        for node in loop:
            widths[graph.nnet.nodes[node].component] = [graph.descriptor_dim(part) for part in graph.parts[node]]
    return widths


def _trained_parameters(network: Network) -> list[_Parameter]:
    widths_in_loops = _input_widths_in_loops(network.graph)
    parameters = []
    for name, operation in network.operations.items():
        rate_factor = operation.component.learning_rate_factor
        if not rate_factor:
            continue
        for key, weight in operation.weights.items():
            is_matrix = operation.is_affine and weight.ndim == 2
            widths = widths_in_loops.get(name, [weight.shape[-1]])
            parameters.append(_Parameter(f"{name}/{key}", weight.requires_grad_(), rate_factor, is_matrix, widths))
    return parameters


class AdaptiveMethod(Method):
    layout = LikeLengthLayout

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, num_jobs: int) -> None:
        super().__init__(learner, options, state, num_jobs)
        network, device = learner.network, learner.network.device
        self.training = Training(
            learner.generator, device, options.dropout, options.word_dropout, options.recurrent_dropout
        )
        dtype = half_type(device) if options.half_precision else None
        self._half = HalfPrecision(dtype, state, device) if dtype else None
        # float16 lacks the range for scores and for Muon.
        self._product_type = torch.bfloat16 if dtype is torch.bfloat16 else torch.float32
        self._loss = SoftmaxLoss(options.normalizer_penalty, self._product_type)
        self._row_adam = RowAdam(learner.embedding, options, state, network.graph.has_word_bias)
        self._parameters = _trained_parameters(network)
        # Of the current step. The corrections are Adam's, for means that started at 0.
        self._rate, self._momentum_correction, self._square_correction = torch.zeros(3, device=device).unbind()
        may_capture = device.type == "cuda" and options.fixed_shapes and learner.group.num_parts == 1
        self._graphed_step = GraphedStep[tuple[Tensor, BatchMoments]](learner.generator) if may_capture else None

    @staticmethod
    def adapt_initial_model(model: Model, options: TrainOptions) -> None:
        adapt_kaldi_start(model, options.seed)

    @staticmethod
    def needs_calibration(options: TrainOptions, num_jobs: int) -> bool:
        has_dropout = any((options.dropout, options.word_dropout, options.recurrent_dropout))
        return has_dropout or options.average_fraction > 0 or num_jobs > 1

    @property
    def average_fraction(self) -> float:
        return self._options.average_fraction

    def rate(self, job: TrainingJob, progress: float) -> float:
        options = self._options
        return job_rate(options, progress, job.num_jobs, job.share_of_run) * warmup_factor(options, progress)

    def step(self, batch: Batch, rate: float) -> Tensor:
        self._steps += 1
        self._rate.fill_(rate)
        self._momentum_correction.fill_(1 - self._options.adam_beta1**self._steps)
        self._square_correction.fill_(1 - self._options.adam_beta2**self._steps)
        if self._graphed_step:
            sums, self.training.batch_moments = self._graphed_step(self._step_on_device, batch)
        else:
            sums, self.training.batch_moments = self._step_on_device(batch)
        return sums

    def _step_on_device(self, batch: Batch) -> tuple[Tensor, BatchMoments]:
        """It can be captured: it never waits for the device, and all that it changes is in tensors."""
        row_gradient, sums = backpropagate(self._learner, batch, self._loss, self.training, self._half)
        updates = [(one, one.weight.grad) for one in self._parameters if one.weight.grad is not None]
        scale = self._gradient_scale([row_gradient, *(gradient for _, gradient in updates)])
        tasks = [partial(self._update, parameter, gradient, scale) for parameter, gradient in updates]
        tasks.append(partial(self._update_embedding, batch.lookup.rows, row_gradient, scale))
        with torch.no_grad():
            if self._graphed_step:
                run_side_by_side(tasks, self.training.device)
            else:
                for task in tasks:
                    task()
        for parameter, _ in updates:
            parameter.weight.grad = None
        return sums, dict(self.training.batch_moments)

    def finish(self) -> None:
        super().finish()
        self._row_adam.finish()

    def _gradient_scale(self, gradients: list[Tensor]) -> Tensor:
        """The factor that turns sums over words into clipped means. Gradients that have overflowed are zeroed."""
        norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
        scale = torch.full_like(norm, 1 / self._options.minibatch_size)
        if self._half:
            scale /= self._half.loss_scale
            norm = self._half.drop_overflow(gradients, norm)
        if self._options.grad_clip:
            scale = torch.minimum(scale, self._options.grad_clip / norm)
        return scale

    def _update_embedding(self, rows: Tensor, gradient: Tensor, scale: Tensor) -> None:
        rate = self._rate * self._options.embedding_lrate_factor
        self._row_adam.step(rows, gradient.mul_(scale), rate, self._square_correction)

    def _update(self, parameter: _Parameter, gradient: Tensor, scale: Tensor) -> None:
        """Overwrites the gradient."""
        options, rate = self._options, self._rate * parameter.rate_factor
        gradient.mul_(scale)
        momentum = self._state.moment(f"{parameter.name}/momentum", parameter.weight)
        momentum.lerp_(gradient, 1 - options.adam_beta1)
        if parameter.is_matrix and options.weight_decay:
            parameter.weight.mul_(1 - rate * options.weight_decay)
        if options.optimizer == "adamw":
            self._adam_update(parameter, gradient, momentum, rate)
        elif parameter.is_matrix:
            self._muon_update(parameter, gradient, momentum, rate)
        else:
            self._adam_update(parameter, gradient, momentum, rate * _VECTOR_RATE_UNDER_MUON)

    def _muon_update(self, parameter: _Parameter, gradient: Tensor, momentum: Tensor, rate: Tensor) -> None:
        nesterov = gradient.lerp_(momentum, self._options.adam_beta1)
        widths = parameter.block_widths
        for block, direction in zip(parameter.weight.split(widths, 1), nesterov.split(widths, 1)):
            block.addcmul_(orthogonalized(direction, self._product_type), rate, value=-1)

    def _adam_update(self, parameter: _Parameter, gradient: Tensor, momentum: Tensor, rate: Tensor) -> None:
        squares = self._state.moment(f"{parameter.name}/squares", parameter.weight)
        squares.lerp_(gradient.square_(), 1 - self._options.adam_beta2)
        root_mean_square = (squares / self._square_correction).sqrt_().add_(_EPSILON)
        parameter.weight.addcmul_(momentum / root_mean_square, rate / self._momentum_correction, value=-1)
