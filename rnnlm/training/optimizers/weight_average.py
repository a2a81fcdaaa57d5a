"""The mean of the weights over the last part of a run, which generalises far better than the last weights do.

While it is being taken, the written model is the mean so far, and the weights in training are in the side file.
"""

import torch
from torch import Tensor

from rnnlm.training.optimizers.state import OptimizerState

_COUNT = "snapshots"
_PREFIX = "weights/"


class WeightAverage:
    def __init__(self, weights: dict[str, Tensor], state: OptimizerState, goes_on: bool) -> None:
        """`weights` hold the model as it was written. They are changed to those that training left off with.

        Unless the mean `goes_on` it is dropped, as when added epochs have moved its start into the future.
        """
        self._weights, self._state = weights, state
        self._count = int(state.first.pop(_COUNT, 0))
        self._means: dict[str, Tensor] = {}
        if self._count:
            for name, weight in weights.items():
                self._means[name] = weight.detach().clone()
                weight.detach().copy_(state.averaged.pop(_PREFIX + name))
        if not goes_on:
            self._count, self._means = 0, {}

    def add_snapshot(self) -> None:
        self._count += 1
        for name, weight in self._weights.items():
            if name in self._means:
                self._means[name].lerp_(weight.detach(), 1 / self._count)
            else:
                self._means[name] = weight.detach().clone()

    def finish(self) -> None:
        """Put the mean in place of the weights."""
        if self._count:
            self._state.first[_COUNT] = torch.tensor(self._count)
            for name, weight in self._weights.items():
                self._state.averaged[_PREFIX + name] = weight.detach().clone()
                weight.detach().copy_(self._means.pop(name))
