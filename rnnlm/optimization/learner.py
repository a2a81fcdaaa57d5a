"""The model as one job trains it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import Model
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import Team


@dataclass(frozen=True)
class Learner:
    """The weights on their device, the source of dropout masks, and the processes and threads that share each step."""

    network: Network
    embedding: Embedding
    generator: torch.Generator
    group: ProcessGroup
    team: Team = Team()

    @classmethod
    def of(cls, model: Model, device: torch.device, seed: int, group: ProcessGroup, team: Team) -> "Learner":
        network, embedding = Network(model.nnet, device), Embedding(model.table, model.features, device)
        generator = torch.Generator(device).manual_seed(seed)
        return cls(network, embedding, generator, group, team if device.type == "cpu" else Team())

    @property
    def weights(self) -> dict[str, Tensor]:
        """All of them, by their names in state files."""
        weights = {"embedding": self.embedding.table}
        for name, operation in self.network.operations.items():
            for key, weight in operation.weights.items():
                weights[f"{name}/{key}"] = weight
        return weights

    def is_finite(self) -> bool:
        return all(weight.sum().isfinite() for weight in self.weights.values())

    def to_model(self) -> Model:
        return Model(self.network.to_nnet(), self.embedding.table.cpu().numpy(), self.embedding.features)
