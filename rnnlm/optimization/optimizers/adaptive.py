"""Training with Muon or AdamW on the network, and a row-wise Adam on the embedding rows in use."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from rnnlm.batches.layouts import LikeLengthLayout
from rnnlm.model.device import half_type
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.training import BatchMoments, Training
from rnnlm.model.storage import Model
from rnnlm.optimization.backpropagation import backpropagate
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.cuda_graphs import GraphedStep, run_side_by_side
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.method import Method
from rnnlm.optimization.optimizers.kaldi_start import adapt_kaldi_start
from rnnlm.optimization.optimizers.muon import orthogonalized
from rnnlm.optimization.optimizers.precision import Precision, ScaledPrecision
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
    """A weight, or the columns of it that Muon treats as a matrix of their own."""

    name: str
    weight: Tensor
    columns: slice
    rate_factor: float
    is_matrix: bool

    def of(self, whole: Tensor) -> Tensor:
        return whole[..., self.columns]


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
            widths = widths_in_loops[name] if is_matrix and name in widths_in_loops else [weight.shape[-1]]
            weight.requires_grad_()
            for start, end in pairwise(accumulate(widths, initial=0)):
                parameters.append(_Parameter(f"{name}/{key}", weight, slice(start, end), rate_factor, is_matrix))
    # The largest first, so that the threads end together.
    return sorted(parameters, key=lambda one: -one.of(one.weight).numel())


class AdaptiveMethod(Method):
    layout = LikeLengthLayout

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, num_jobs: int) -> None:
        super().__init__(learner, options, state, num_jobs)
        network, device = learner.network, learner.network.device
        self.training = Training(
            learner.generator, device, options.dropout, options.word_dropout, options.recurrent_dropout
        )
        dtype = half_type(device) if options.half_precision else None
        self._precision = Precision(dtype, device)
        if dtype and (dtype is torch.float16 or device.type == "cuda"):
            self._precision = ScaledPrecision(dtype, device, state)
        self._loss = SoftmaxLoss(options.normalizer_penalty, self._precision.product_type)
        self._row_adam = RowAdam(learner.embedding, options, state, network.graph.has_word_bias)
        self._parameters = _trained_parameters(network)
        # They are made here, since the threads would make them in no fixed order.
        self._momenta = {one.name: state.moment(f"{one.name}/momentum", one.weight) for one in self._parameters}
        self._squares = {
            one.name: state.moment(f"{one.name}/squares", one.weight)
            for one in self._parameters
            if options.optimizer == "adamw" or not one.is_matrix
        }
        # Of the current step. The corrections are Adam's, for means that started at 0.
        self._rate, self._momentum_correction, self._square_correction = torch.zeros(3, device=device).unbind()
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
        gradients = backpropagate(self._learner, batch, self._loss, self.training, self._precision)
        scale = self._gradient_scale([gradients.rows, *gradients.weights.values()])
        tasks = [partial(self._update_embedding, batch.lookup.rows, gradients.rows, scale)]
        tasks += [partial(self._update, one, one.of(gradients.weights[one.name]), scale) for one in self._parameters]
        with torch.no_grad():
            if self._graphed_step:
                run_side_by_side(tasks, self.training.device)
            else:
                self._learner.team.run(tasks)
        return gradients.sums, dict(self.training.batch_moments)

    def finish(self) -> None:
        super().finish()
        self._row_adam.finish()

    def _gradient_scale(self, gradients: list[Tensor]) -> Tensor:
        """The factor that turns sums over words into clipped means. Gradients that have overflowed are zeroed."""
        norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
        scale = torch.full_like(norm, 1 / self._options.minibatch_size) / self._precision.loss_scale
        norm = self._precision.drop_overflow(gradients, norm)
        if self._options.grad_clip:
            scale = torch.minimum(scale, self._options.grad_clip / norm)
        return scale

    def _update_embedding(self, rows: Tensor, gradient: Tensor, scale: Tensor) -> None:
        rate = self._rate * self._options.embedding_lrate_factor
        self._row_adam.step(rows, gradient.mul_(scale), rate, self._square_correction)

    def _update(self, parameter: _Parameter, gradient: Tensor, scale: Tensor) -> None:
        options, rate = self._options, self._rate * parameter.rate_factor
        weight, momentum = parameter.of(parameter.weight.detach()), parameter.of(self._momenta[parameter.name])
        gradient = gradient * scale
        momentum.lerp_(gradient, 1 - options.adam_beta1)
        if parameter.is_matrix and options.weight_decay:
            weight.mul_(1 - rate * options.weight_decay)
        if parameter.name in self._squares:
            direction = momentum / self._root_mean_square(parameter, gradient)
            rate = rate / self._momentum_correction * (_VECTOR_RATE_UNDER_MUON if options.optimizer == "muon" else 1)
        else:
            nesterov = gradient.lerp_(momentum, options.adam_beta1)
            direction = orthogonalized(nesterov, self._precision.product_type)
        weight.addcmul_(direction, rate, value=-1)

    def _root_mean_square(self, parameter: _Parameter, gradient: Tensor) -> Tensor:
        """Adam's, with this step's gradient, which it overwrites."""
        squares = parameter.of(self._squares[parameter.name]).lerp_(gradient.square_(), 1 - self._options.adam_beta2)
        return (squares / self._square_correction).sqrt_().add_(_EPSILON)
