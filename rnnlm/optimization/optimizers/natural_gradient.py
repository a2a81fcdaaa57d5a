"""Kaldi's training method: preconditioned steps on the summed objective, with limits on their size, and backstitch."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from rnnlm.batches.layouts import KaldiLayout
from rnnlm.model.nnet3.operations import Operation
from rnnlm.model.nnet3.shapes import matrix_field
from rnnlm.model.nnet3.training import Calls, Training
from rnnlm.model.storage import Model
from rnnlm.optimization.backpropagation import backpropagate
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.kaldi_loss import CompiledKaldiLoss, KaldiLoss
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.method import Method
from rnnlm.optimization.optimizers.precision import Precision, choose_precision
from rnnlm.optimization.optimizers.preconditioner import Preconditioner
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.part_gradients import stack_to_train
from rnnlm.optimization.records import TrainingJob
from rnnlm.options.training import TrainOptions

_LSTM = "LstmNonlinearity"


def _preconditioners(operation: Operation, precision: Precision) -> list[Preconditioner]:
    """Two for an affine (its inputs', its derivatives'), one for scales, none where the plain gradient is used."""
    fields = operation.fields
    if not operation.is_affine:  # Their products are small, and may be ill-conditioned.
        precision = Precision(None, operation.device)
    if operation.component.kind == _LSTM:
        return [Preconditioner(rank=20, update_period=2, alpha=4.0, history=1000.0, precision=precision)]
    if "UpdatePeriod" not in fields or not fields.get("UseNaturalGradient", True):
        return []
    ranks = fields.get("RankInOut") or [fields[key] for key in ("RankIn", "RankOut", "Rank") if key in fields]
    return [
        Preconditioner(rank, fields["UpdatePeriod"], fields["Alpha"], fields["NumSamplesHistory"], precision)
        for rank in ranks
    ]


def _max_change_factor(norm: Tensor, max_change: float) -> Tensor:
    """What a step of this norm is multiplied by. A limit of 0 means none."""
    if max_change > 0:
        return (max_change / norm).clamp_max(1)
    return torch.ones_like(norm)


def _as_rows(values: Sequence[Tensor], dtype: torch.dtype, with_ones: bool = False) -> Tensor:
    """Many [T, B, dim] -> [N, dim], or with a column of ones after them."""
    counts, dim = [value.shape[:2].numel() for value in values], values[0].shape[2]
    rows = values[0].new_empty(sum(counts), dim + with_ones, dtype=dtype)
    rows[:, dim:] = 1
    for some, value in zip(rows.split(counts), values):
        some[:, :dim] = value.flatten(0, 1)
    return rows


class KaldiMethod(Method):
    layout = KaldiLayout

    def __init__(self, learner: Learner, options: TrainOptions, state: OptimizerState, num_jobs: int) -> None:
        super().__init__(learner, options, state, num_jobs)
        network = learner.network
        # float16 would need a factor on the loss, which Kaldi's limits on derivatives do not allow.
        self._precision = precision = choose_precision(options.half_precision, network.device, state=None)
        self.training = Training(learner.generator, network.device, uses_kernels=precision.uses_kernels)
        self._loss = (CompiledKaldiLoss if precision.uses_kernels else KaldiLoss)(precision)
        used = {network.graph.nnet.nodes[name].component for name in network.graph.parts}
        self._trained = {
            name: operation
            for name, operation in network.operations.items()
            if name in used and operation.component.learning_rate_factor
        }
        self._preconditioners = {name: _preconditioners(one, precision) for name, one in self._trained.items()}
        self._embedding_preconditioner = Preconditioner(
            rank=80, update_period=4, alpha=4.0, history=None, precision=precision
        )
        for key, preconditioner in self._preconditioners_by_key().items():
            preconditioner.restore(state, key, network.device)

        # Traced components are updated from their inputs and output derivatives.
        self._traced = [
            name
            for name, operation in self._trained.items()
            if self._preconditioners[name] and operation.component.kind != _LSTM
        ]
        # So autograd need not find their weights' gradients. A stack's pass does, since all threads share that work.
        is_stack = stack_to_train(network, precision) is not None
        for name, operation in self._trained.items():
            if is_stack or name not in self._traced:
                for weight in operation.weights.values():
                    weight.requires_grad_()

    @staticmethod
    def adapt_initial_model(model: Model, options: TrainOptions) -> None:
        """Natural gradient trains from any initial values."""

    @staticmethod
    def needs_calibration(options: TrainOptions, is_mean: bool) -> bool:
        return False

    @property
    def average_fraction(self) -> float:
        return 0.0

    def rate(self, job: TrainingJob, progress: float) -> float:
        """Kaldi changes the rate only between iterations."""
        return job.rate

    def step(self, batch: Batch, rate: float) -> Tensor:
        self._steps += 1
        scale = self._options.backstitch_training_scale
        uses_backstitch = scale > 0 and self._steps % self._options.backstitch_training_interval == 0
        if not uses_backstitch:
            return self._move(batch, rate, 1.0, l2_factor=1.0)
        sums = self._move(batch, rate, -scale, l2_factor=0.0)
        self._move(batch, rate, 1 + scale, l2_factor=1 / (1 + scale))
        return sums

    def finish(self) -> None:
        """The preconditioners are kept, so that unlike Kaldi's they need not start again in the next job."""
        super().finish()
        for key, preconditioner in self._preconditioners_by_key().items():
            preconditioner.store(self._state, key)

    def _preconditioners_by_key(self) -> dict[str, Preconditioner]:
        by_key = {"embedding": self._embedding_preconditioner}
        for name, preconditioners in self._preconditioners.items():
            for index, preconditioner in enumerate(preconditioners):
                by_key[f"{name}/{index}"] = preconditioner
        return by_key

    def _move(self, batch: Batch, rate: float, size: float, l2_factor: float) -> Tensor:
        """Move by `size` times the limited step. A step backwards teaches the preconditioners nothing."""
        calls: dict[str, Calls] = {name: [] for name in self._traced}
        self.training.calls = calls
        learner, precision, frozen = self._learner, self._precision, size < 0
        gradients = backpropagate(learner, batch, self._loss, self.training, precision)
        l2_factor /= self._num_jobs
        directions: dict[str, dict[str, Tensor]] = {}

        def find_direction(name: str, calls: Calls | None) -> None:
            operation = self._trained[name]
            if calls:
                directions[name] = self._direction_from_calls(operation, calls, gradients.weights, frozen)
            else:
                directions[name] = self._direction_from_autograd(operation, gradients.weights, frozen)

        tasks: list[Callable[[], None]] = [
            partial(self._update_embedding, batch, gradients.rows, rate, size, l2_factor)
        ]
        tasks += [partial(find_direction, name, self._of_all_processes(calls.get(name))) for name in self._trained]
        with torch.no_grad():
            learner.team.run(tasks)
            self._update_network(directions, rate, size, l2_factor * batch.inputs.shape[1])
        return gradients.sums

    def _of_all_processes(self, calls: Calls | None) -> Calls | None:
        group = self._learner.group
        if not calls or group.size == 1:
            return calls
        inputs, derivatives = (group.gathered(_as_rows(values, torch.float32))[None] for values in zip(*calls))
        return [(inputs, derivatives)]

    def _direction_from_autograd(
        self, operation: Operation, all_gradients: dict[str, Tensor], frozen: bool
    ) -> dict[str, Tensor]:
        """The gradient of each of the component's weights. Only that of an LSTM's peepholes is preconditioned."""
        gradients = {
            key: all_gradients[f"{operation.name}/{key}"] if weight.requires_grad else torch.zeros_like(weight)
            for key, weight in operation.weights.items()
        }
        if operation.component.kind == _LSTM:
            (preconditioner,) = self._preconditioners[operation.name]
            gradients["Params"] = preconditioner.apply(gradients["Params"], frozen)
        return gradients

    def _direction_from_calls(
        self, operation: Operation, calls: Calls, all_gradients: dict[str, Tensor], frozen: bool
    ) -> dict[str, Tensor]:
        """The preconditioned gradient of each of the component's weights."""
        preconditioners, has_bias = self._preconditioners[operation.name], "BiasParams" in operation.weights
        dtype = self._precision.product_type if operation.is_affine else torch.float32
        inputs = _as_rows([x for x, _ in calls], dtype, with_ones=has_bias)
        derivatives = _as_rows([derivative for _, derivative in calls], dtype)
        if not operation.is_affine:  # a scale for each element
            rows = inputs * derivatives
            transform = preconditioners[0].observe(rows, frozen)
            return {"Params": transform(rows.sum(0, keepdim=True))[0]}

        transform_inputs = preconditioners[0].observe(inputs, frozen)
        transform_derivatives = preconditioners[1].observe(derivatives, frozen)
        names = [f"{operation.name}/{key}" for key in (matrix_field(operation.component), "BiasParams")[: 1 + has_bias]]
        if names[0] in all_gradients:
            gradient = torch.column_stack([all_gradients[name] for name in names]).T
        else:
            gradient = self._precision.product(inputs.T, derivatives).float()
        direction = transform_inputs(transform_derivatives(gradient).T)
        if has_bias:
            return {matrix_field(operation.component): direction[:, :-1], "BiasParams": direction[:, -1]}
        return {matrix_field(operation.component): direction}

    def _update_network(
        self, directions: dict[str, dict[str, Tensor]], rate: float, size: float, l2_factor: float
    ) -> None:
        """Each component's change is limited, and then that of the whole network."""
        if not self._trained:
            return
        limited_rates, norms = {}, []
        for name, operation in self._trained.items():
            l2 = 2 * l2_factor * operation.fields.get("L2Regularize", 0.0)
            if l2:
                for key, direction in directions[name].items():
                    direction.add_(operation.weights[key], alpha=l2)
            own_rate = rate * operation.component.learning_rate_factor
            operation.fields["LearningRate"] = own_rate
            norm = own_rate * torch.stack([direction.norm() for direction in directions[name].values()]).norm()
            factor = _max_change_factor(norm, operation.fields.get("MaxChange", 0.0))
            limited_rates[name] = own_rate * factor
            norms.append(norm * factor)
        total_norm = torch.stack(norms).norm()
        if not total_norm.isfinite():
            return
        scale = -size * _max_change_factor(total_norm, self._options.rnnlm_max_change)
        for name, operation in self._trained.items():
            for key, direction in directions[name].items():
                operation.weights[key].addcmul_(direction, scale * limited_rates[name])

    def _update_embedding(self, batch: Batch, gradient: Tensor, rate: float, size: float, l2_factor: float) -> None:
        options, table, rows = self._options, self._learner.embedding.table, batch.lookup.rows
        l2 = 2 * options.embedding_l2 * l2_factor
        # Kaldi preconditions and regularises all features at every step, but only the words in use.
        updates_every_row = self._learner.embedding.features is not None
        if updates_every_row:
            gradient = (table * l2).index_add_(0, rows, gradient)
        else:
            gradient.add_(table[rows], alpha=l2)
        direction = self._embedding_preconditioner.apply(
            gradient.to(self._precision.product_type), frozen=size < 0
        ).float()
        rate *= options.embedding_lrate_factor
        scale = -size * rate * _max_change_factor(rate * direction.norm(), options.embedding_max_change)
        if updates_every_row:
            table.addcmul_(direction, scale)
        else:
            table.index_add_(0, rows, direction.mul_(scale))
