"""Training with Muon or AdamW on the network, and a row-wise Adam on the embedding rows in use."""

import torch
from torch import Tensor

from rnnlm.model.embedding import Embedding
from rnnlm.model.network import Network
from rnnlm.model.operations import Training
from rnnlm.training.batch import Batch
from rnnlm.training.kaldi_start import feature_steps
from rnnlm.training.muon import orthogonalized
from rnnlm.training.objective import SoftmaxLoss, backpropagate
from rnnlm.training.state import State
from rnnlm.workdir.options import TrainOptions

_EPSILON = 1e-10
_VECTOR_RATE_UNDER_MUON = 0.15  # Adam's rate for biases and scales, over Muon's
_SHARED_FEATURE_RATE = 0.1


class _RowAdam:
    """Adam without momentum, and with one mean square for each row, so that a row that is not in use costs nothing.

    A row's mean square also decays over the steps in which it was not used, as in dense Adam. Rare words thus take
    large steps, which is worth about 9 points of perplexity on the Penn Treebank after one epoch.
    """

    def __init__(self, embedding: Embedding, has_bias: bool, options: TrainOptions, state: State) -> None:
        self._table = table = embedding.table
        self._options = options
        self._vector_dim = table.shape[1] - has_bias
        # The bias's gradient is on another scale, so it has a mean square of its own.
        self._squares = state.moment("embedding", table.new_empty(len(table), 1 + has_bias))
        self._last_used = torch.zeros(len(table), 1, device=table.device)
        self._steps = 0
        self._row_rates = torch.ones_like(self._last_used)
        if (features := embedding.features) is not None:
            self._row_rates[:, 0] = torch.as_tensor(feature_steps(features, len(table), _SHARED_FEATURE_RATE))

    def step(self, rows: Tensor, gradient: Tensor, rate: float, square_correction: float) -> None:
        beta, dim = self._options.adam_beta2, self._vector_dim
        self._steps += 1
        parts = [gradient[:, :dim], gradient[:, dim:]][: self._squares.shape[1]]
        new = torch.stack([torch.linalg.vector_norm(part, dim=1).square_() / part.shape[1] for part in parts], 1)
        squares = (self._squares[rows] * beta ** (self._steps - self._last_used[rows])).add_(new, alpha=1 - beta)
        self._squares[rows] = squares
        self._last_used[rows] = self._steps
        factors = -rate * self._row_rates[rows] / (squares / square_correction).sqrt_().add_(_EPSILON)
        for part, factor in zip(parts, factors.split(1, 1)):
            part *= factor
        self._table.index_add_(0, rows, gradient)

    def finish(self) -> None:
        self._squares *= self._options.adam_beta2 ** (self._steps - self._last_used)


class AdaptiveMethod:
    def __init__(
        self, network: Network, embedding: Embedding, options: TrainOptions, state: State, generator: torch.Generator
    ) -> None:
        self._network, self._embedding, self._options, self._state = network, embedding, options, state
        self.training = Training(generator, options.dropout, options.word_dropout, options.recurrent_dropout)
        self._loss = SoftmaxLoss(options.normalizer_penalty)
        self._rows = _RowAdam(embedding, network.graph.has_word_bias, options, state)
        self._steps = int(state.first.get("steps", 0))
        self._parameters = {
            f"{name}/{key}": (weight.requires_grad_(), operation)
            for name, operation in network.operations.items()
            for key, weight in operation.weights.items()
            if operation.component.learning_rate_factor
        }
        # In a loop, what is read from outside and what is fed back are two matrices in one. Muon takes them apart,
        # which is also several times cheaper.
        graph = network.graph
        self._column_blocks = {
            graph.nnet.nodes[name].component: [graph.descriptor_dim(part) for part in graph.parts[name]]
            for group in filter(graph.is_recurrent, graph.groups)
            for name in group
        }

    def train(self, batch: Batch, rate: float) -> Tensor:
        """One step. Returns the sums of the objective."""
        options = self._options
        row_gradient, sums = backpropagate(self._network, self._embedding, batch, self._loss, self.training)
        gradients = {name: weight.grad for name, (weight, _) in self._parameters.items() if weight.grad is not None}
        scale = torch.tensor(1 / options.minibatch_size, device=sums.device)
        if options.grad_clip:
            norm = torch.stack([gradient.norm() for gradient in (row_gradient, *gradients.values())]).norm()
            scale = torch.minimum(scale, options.grad_clip / norm)
        self._steps += 1
        with torch.no_grad():
            for name, gradient in gradients.items():
                self._update(name, gradient.mul_(scale), rate)
            correction = 1 - options.adam_beta2**self._steps
            self._rows.step(
                batch.lookup.rows, row_gradient.mul_(scale), rate * options.embedding_lrate_factor, correction
            )
        return sums

    def _update(self, name: str, gradient: Tensor, rate: float) -> None:
        options = self._options
        weight, operation = self._parameters[name]
        weight.grad = None
        rate *= operation.component.learning_rate_factor
        momentum = self._state.moment(f"{name}/momentum", weight).lerp_(gradient, 1 - options.adam_beta1)
        is_matrix = operation.is_affine and weight.ndim == 2
        if is_matrix and options.weight_decay:
            weight *= 1 - rate * options.weight_decay
        if is_matrix and options.optimizer == "muon":
            blocks = self._column_blocks.get(operation.name, [weight.shape[1]])
            look_ahead = gradient.lerp_(momentum, options.adam_beta1)
            for block, direction in zip(weight.split(blocks, 1), look_ahead.split(blocks, 1)):
                block.sub_(orthogonalized(direction), alpha=rate)
            return
        rate *= _VECTOR_RATE_UNDER_MUON if options.optimizer == "muon" else 1
        squares = self._state.moment(f"{name}/squares", weight).lerp_(gradient.square_(), 1 - options.adam_beta2)
        spread = (squares / (1 - options.adam_beta2**self._steps)).sqrt_().add_(_EPSILON)
        weight.addcdiv_(momentum, spread, value=-rate / (1 - options.adam_beta1**self._steps))

    def finish(self) -> None:
        """Bring the state up to date."""
        self._rows.finish()
        self._state.first["steps"] = torch.tensor(self._steps)
