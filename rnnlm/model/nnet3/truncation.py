"""Kaldi's limits on the derivatives that flow back round a recurrence."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.formats.kaldi.components import Component


@dataclass(frozen=True)
class GradientLimits:
    """A threshold or an interval of 0 turns its limit off."""

    clipping_threshold: float
    zeroing_threshold: float
    zeroing_interval: int
    recurrence_interval: int

    @classmethod
    def of(cls, component: Component) -> "GradientLimits":
        """A ClipGradient component has only the first."""
        fields = component.fields
        return cls(
            fields["ClippingThreshold"],
            fields.get("ZeroingThreshold", 0),
            fields.get("ZeroingInterval", 0),
            fields.get("RecurrenceInterval", 0),
        )

    def apply(self, gradient: Tensor, first_position: int) -> Tensor:
        """Clip each row of a [T, B, dim] derivative, and zero large ones at positions that are staggered by row."""
        norms = torch.linalg.vector_norm(gradient, dim=-1, keepdim=True)
        factors = torch.ones_like(norms)
        if self.clipping_threshold > 0:
            factors = (self.clipping_threshold / norms).clamp_max(1)
        if self.zeroing_threshold > 0 and self.zeroing_interval > 0:
            positions, rows = (torch.arange(size, device=gradient.device) for size in gradient.shape[:2])
            phase = (first_position + positions[:, None] - rows) % self.zeroing_interval
            at_boundary = (phase < self.recurrence_interval)[..., None]
            factors = factors.masked_fill(at_boundary & (norms > self.zeroing_threshold), 0)
        return gradient * factors
