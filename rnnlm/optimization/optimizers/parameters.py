"""The weights that Muon and AdamW train, cut into the pieces that they update one by one."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

from torch import Tensor

from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.network import Network


@dataclass(frozen=True)
class Parameter:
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


def trained_parameters(network: Network) -> list[Parameter]:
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
                parameters.append(Parameter(f"{name}/{key}", weight, slice(start, end), rate_factor, is_matrix))
    # The largest first, so that the threads end together.
    return sorted(parameters, key=lambda one: -one.of(one.weight).numel())
