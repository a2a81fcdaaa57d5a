"""Kaldi's training method: preconditioned steps on the summed objective, with limits on their size, and backstitch."""

import torch
from torch import Tensor

from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.operations import Operation, Training
from rnnlm.model.nnet3.shapes import matrix_field
from rnnlm.options.training import TrainOptions
from rnnlm.training.backpropagation import backpropagate
from rnnlm.training.batch import Batch
from rnnlm.training.objective import KaldiLoss
from rnnlm.training.optimizers.preconditioner import Preconditioner
from rnnlm.training.optimizers.state import OptimizerState
from rnnlm.training.process_group import ProcessGroup

_EMBEDDING = "embedding"


def _preconditioners(operation: Operation) -> list[Preconditioner]:
    """Two for an affine (its inputs', its derivatives'), one for scales, none where the plain gradient is used."""
    fields = operation.fields
    if operation.component.kind == "LstmNonlinearity":
        return [Preconditioner(20, 2, 4.0, 1000.0)]
    if "UpdatePeriod" not in fields or not fields.get("UseNaturalGradient", True):
        return []
    ranks = fields.get("RankInOut") or [fields[key] for key in ("RankIn", "RankOut", "Rank") if key in fields]
    return [
        Preconditioner(rank, fields["UpdatePeriod"], fields["Alpha"], fields["NumSamplesHistory"]) for rank in ranks
    ]


def _limit(norm: Tensor, largest: float) -> Tensor:
    return (largest / norm).clamp_max(1) if largest > 0 else torch.ones_like(norm)


class KaldiMethod:
    def __init__(
        self,
        network: Network,
        embedding: Embedding,
        options: TrainOptions,
        state: OptimizerState,
        generator: torch.Generator,
        num_jobs: int,
        team: ProcessGroup,
    ) -> None:
        self._network, self._embedding, self._options, self._state = network, embedding, options, state
        self._num_jobs, self._team = num_jobs, team
        self.training = Training(generator, network.device)
        self._steps = int(state.first.get("steps", 0))
        used = {network.graph.nnet.nodes[name].component for name in network.graph.parts}
        self._trained = {
            name: op for name, op in network.operations.items() if name in used and op.component.learning_rate_factor
        }
        self._preconditioners = {name: _preconditioners(operation) for name, operation in self._trained.items()}
        # These are updated from their inputs and output derivatives, so autograd need not form their gradients.
        self._traced = [
            name for name, op in self._trained.items() if self._preconditioners[name] and "Alpha" in op.fields
        ]
        for name in self._trained.keys() - self._traced:
            for weight in self._trained[name].weights.values():
                weight.requires_grad_()
        self._for_embedding = Preconditioner(80, 4, 4.0, None)
        for key, preconditioner in self._all_preconditioners().items():
            if f"{key}/basis" in state.first:
                preconditioner.calls = int(state.first[f"{key}/calls"])
                preconditioner.basis = state.first[f"{key}/basis"].to(network.device)
                preconditioner.spectrum = state.first[f"{key}/spectrum"].to(network.device)

    def _all_preconditioners(self) -> dict[str, Preconditioner]:
        lists = self._preconditioners.items()
        return {_EMBEDDING: self._for_embedding} | {
            f"{name}/{i}": one for name, some in lists for i, one in enumerate(some)
        }

    def train(self, batch: Batch, rate: float) -> Tensor:
        """One minibatch. Returns the sums of the objective."""
        self._steps += 1
        scale = self._options.backstitch_training_scale
        if not scale or self._steps % self._options.backstitch_training_interval:
            return self._step(batch, rate, 1.0, l2_factor=1.0)
        sums = self._step(batch, rate, -scale, l2_factor=0.0)
        self._step(batch, rate, 1 + scale, l2_factor=1 / (1 + scale))
        return sums

    def _step(self, batch: Batch, rate: float, size: float, l2_factor: float) -> Tensor:
        """Move by `size` times the limited step. A step backwards teaches the preconditioners nothing."""
        calls: dict[str, list[tuple[Tensor, Tensor]]] = {name: [] for name in self._traced}
        self.training.calls = calls
        row_gradient, sums = backpropagate(
            self._network, self._embedding, batch, KaldiLoss(), self.training, self._team
        )
        l2_factor /= self._num_jobs
        with torch.no_grad():
            directions = {
                name: self._direction(op, calls.get(name, []), size < 0) for name, op in self._trained.items()
            }
            self._update_network(directions, rate, size, l2_factor * batch.inputs.shape[1])
            self._update_embedding(batch, row_gradient, rate, size, l2_factor)
        return sums

    def _direction(self, operation: Operation, calls: list[tuple[Tensor, Tensor]], frozen: bool) -> dict[str, Tensor]:
        """The preconditioned gradient of each of the component's weights."""
        preconditioners = self._preconditioners[operation.name]
        if not calls:
            gradients = {}
            for key, weight in operation.weights.items():
                gradients[key], weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad, None
            if operation.component.kind == "LstmNonlinearity":
                gradients["Params"] = preconditioners[0].apply(gradients["Params"], frozen)
            return gradients
        inputs, derivatives = (self._team.gathered(_stacked(values)) for values in zip(*calls))
        if not operation.is_affine:
            rows = inputs * derivatives
            return {"Params": preconditioners[0].observe(rows, frozen)(rows.sum(0, keepdim=True))[0]}
        has_bias = "BiasParams" in operation.weights
        inputs = torch.cat([inputs, inputs.new_ones(len(inputs), 1)], 1) if has_bias else inputs
        on_inputs, on_outputs = (
            preconditioners[0].observe(inputs, frozen),
            preconditioners[1].observe(derivatives, frozen),
        )
        product = on_inputs(on_outputs(inputs.T @ derivatives).T)
        matrix = matrix_field(operation.component)
        return {matrix: product[:, :-1], "BiasParams": product[:, -1]} if has_bias else {matrix: product}

    def _update_network(
        self, directions: dict[str, dict[str, Tensor]], rate: float, size: float, l2_factor: float
    ) -> None:
        factors, norms = [], []
        for name, operation in self._trained.items():
            if l2 := 2 * l2_factor * operation.fields.get("L2Regularize", 0.0):
                for key, direction in directions[name].items():
                    direction.add_(operation.weights[key], alpha=l2)
            own_rate = rate * operation.component.learning_rate_factor
            operation.fields["LearningRate"] = own_rate
            norm = own_rate * torch.stack([direction.norm() for direction in directions[name].values()]).norm()
            limit = _limit(norm, operation.fields.get("MaxChange", 0.0))
            factors.append(own_rate * limit)
            norms.append(norm * limit)
        if not norms or not (total := torch.stack(norms).norm()).isfinite():
            return
        overall = -size * _limit(total, self._options.rnnlm_max_change)
        for (name, operation), factor in zip(self._trained.items(), factors):
            for key, direction in directions[name].items():
                operation.weights[key].addcmul_(direction, overall * factor)

    def _update_embedding(self, batch: Batch, gradient: Tensor, rate: float, size: float, l2_factor: float) -> None:
        options, table, rows = self._options, self._embedding.table, batch.lookup.rows
        l2 = 2 * options.embedding_l2 * l2_factor
        # Kaldi preconditions and regularises all features at every step, but only the words in use.
        every_row = self._embedding.features is not None
        gradient = (table * l2).index_add_(0, rows, gradient) if every_row else gradient.add_(table[rows], alpha=l2)
        direction = self._for_embedding.apply(gradient, frozen=size < 0)
        rate *= options.embedding_lrate_factor
        scale = -size * rate * _limit(rate * direction.norm(), options.embedding_max_change)
        if every_row:
            table.addcmul_(direction, scale)
        else:
            table.index_add_(0, rows, direction.mul_(scale))

    def finish(self) -> None:
        """Bring the state up to date. Unlike Kaldi's, the preconditioners then need not start again."""
        self._state.first["steps"] = torch.tensor(self._steps)
        for key, preconditioner in self._all_preconditioners().items():
            if preconditioner.basis is not None and preconditioner.spectrum is not None:
                self._state.first[f"{key}/calls"] = torch.tensor(preconditioner.calls)
                self._state.first[f"{key}/basis"] = preconditioner.basis
                self._state.first[f"{key}/spectrum"] = preconditioner.spectrum


def _stacked(values: tuple[Tensor, ...]) -> Tensor:
    """Many [T, B, dim] -> [N, dim]."""
    rows = [value.flatten(0, 1) for value in values]
    return rows[0] if len(rows) == 1 else torch.cat(rows)
