"""Training with Muon or AdamW on the network, and a row-wise Adam on the embedding rows in use."""

import torch
from torch import Tensor

from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.operations import Training
from rnnlm.options.training import TrainOptions
from rnnlm.training.backpropagation import backpropagate
from rnnlm.training.batch import Batch
from rnnlm.training.objective import SoftmaxLoss
from rnnlm.training.optimizers.muon import orthogonalized
from rnnlm.training.optimizers.precision import LossScale, half_type
from rnnlm.training.optimizers.row_adam import RowAdam
from rnnlm.training.optimizers.state import OptimizerState
from rnnlm.training.process_group import ProcessGroup

_EPSILON = 1e-10
_VECTOR_RATE_UNDER_MUON = 0.15  # Adam's rate for biases and scales, over Muon's


class AdaptiveMethod:
    def __init__(
        self,
        network: Network,
        embedding: Embedding,
        options: TrainOptions,
        state: OptimizerState,
        generator: torch.Generator,
        team: ProcessGroup,
    ) -> None:
        self._team = team
        self._network, self._embedding, self._options, self._state = network, embedding, options, state
        self.training = Training(
            generator, network.device, options.dropout, options.word_dropout, options.recurrent_dropout
        )
        dtype = half_type(network.device)
        self._half = (dtype, LossScale(state, network.device)) if dtype else None
        self._loss = SoftmaxLoss(options.normalizer_penalty)
        self._rows = RowAdam(embedding, options, state, network.graph.has_word_bias)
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
        half = (self._half[0], self._half[1].value) if self._half else None
        row_gradient, sums = backpropagate(
            self._network, self._embedding, batch, self._loss, self.training, self._team, half
        )
        gradients = {name: weight.grad for name, (weight, _) in self._parameters.items() if weight.grad is not None}
        norm = torch.stack([gradient.norm() for gradient in (row_gradient, *gradients.values())]).norm()
        scale = torch.full_like(norm, 1 / options.minibatch_size)
        if self._half:
            scale /= self._half[1].value
            norm = self._half[1].drop_overflow([row_gradient, *gradients.values()], norm)
        if options.grad_clip:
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
