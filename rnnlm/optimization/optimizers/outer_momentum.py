"""Nesterov momentum on the change that a whole iteration makes (block momentum: Chen and Huo, 2016).

    velocity = momentum x velocity + change        weights = start + change + momentum x velocity

The rule is linear in the change. So each job applies it to its own, and the plain mean of the jobs' weights and
velocities is the rule applied to the mean change.
"""

from torch import Tensor

from rnnlm.optimization.optimizers.state import OptimizerState

_PREFIX = "velocity/"


class OuterMomentum:
    def __init__(self, weights: dict[str, Tensor], state: OptimizerState, momentum: float) -> None:
        self._momentum = momentum
        self._weights = {name: weight.detach() for name, weight in weights.items()}
        self._velocities: dict[str, Tensor] = {}
        for name, weight in self._weights.items():
            if momentum:
                # The change is end - start. Taking the start off now saves keeping a copy of the embedding.
                self._velocities[name] = state.moment(_PREFIX + name, weight).mul_(momentum).sub_(weight)
            else:
                state.averaged.pop(_PREFIX + name, None)

    def finish(self) -> None:
        for name, velocity in self._velocities.items():
            velocity.add_(self._weights[name])
            self._weights[name].add_(velocity, alpha=self._momentum)
