"""Nesterov momentum on the change that a whole iteration makes (block momentum: Chen and Huo, 2016).

    velocity = momentum x velocity + change        weights = start + change + momentum x velocity

The rule is linear in the change. So each job applies it to its own, and the plain mean of the jobs' weights and
velocities is the rule applied to the mean change.
"""

from torch import Tensor

from rnnlm.training.optimizers.state import OptimizerState

_PREFIX = "velocity/"


class OuterMomentum:
    def __init__(self, weights: dict[str, Tensor], state: OptimizerState, momentum: float) -> None:
        self._momentum = momentum
        self._pairs: list[tuple[Tensor, Tensor]] = []
        for name, weight in weights.items():
            if momentum:
                # The start is folded into the velocity, which saves a copy of the embedding.
                velocity = state.moment(_PREFIX + name, weight.detach()).mul_(momentum).sub_(weight.detach())
                self._pairs.append((weight.detach(), velocity))
            else:
                state.averaged.pop(_PREFIX + name, None)

    def finish(self) -> None:
        for weight, velocity in self._pairs:
            weight.add_(velocity.add_(weight), alpha=self._momentum)
