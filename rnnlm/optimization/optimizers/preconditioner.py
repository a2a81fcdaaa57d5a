"""Kaldi's online natural gradient (Povey, Zhang and Khudanpur, 2015).

It keeps a running estimate Q^T diag(d) Q + rho I of the covariance of some rows, with Q of low rank, and multiplies
rows by a smoothed inverse of that.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.optimizers.state import OptimizerState

_EPSILON = 1e-10
_DELTA = 5e-4  # no variance falls below this share of the largest
_CALLS_THAT_ALWAYS_LEARN = 10


@dataclass(frozen=True)
class Transform:
    """x -> scale (x - x Q^T diag(shrinkage) Q). It is linear, so it can act on a product of rows instead of on each."""

    basis: Tensor  # Q, [R, D]
    shrinkage: Tensor  # [R]
    scale: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        """In float32: the difference is much less than its terms, and so would show their rounding."""
        return torch.addmm(rows, rows @ self.basis.T, self.removed()).mul_(self.scale)

    def removed(self) -> Tensor:
        """[R, D]: what x Q^T is multiplied by, before it is added to x."""
        return -self.shrinkage[:, None] * self.basis


@dataclass
class Preconditioner:
    rank: int
    update_period: int
    alpha: float
    history: float | None  # rows that the estimate remembers; None forgets a tenth at each call
    precision: Precision
    calls: int = 0
    basis: Tensor | None = None  # Q, [R, D], orthonormal rows
    spectrum: Tensor | None = None  # [R + 1] in float64: d, then rho

    def observe(self, rows: Tensor, frozen: bool = False) -> Transform:
        """The map for these [N, D] rows, scaled to keep their norm. Unless frozen, the estimate learns from them."""
        return self._observe(rows, frozen)[0]

    def apply(self, rows: Tensor, frozen: bool = False) -> Tensor:
        transform, projected = self._observe(rows, frozen)
        return self.precision.product(projected, transform.removed().to(rows.dtype), rows).mul_(transform.scale)

    def _observe(self, rows: Tensor, frozen: bool) -> tuple[Transform, Tensor]:
        """With the rows' [N, R] projection, in their own precision."""
        dim = rows.shape[1]
        if dim == 1:
            return Transform(rows.new_zeros(1, 1), rows.new_zeros(1), rows.new_ones(())), rows
        squared_norm = _squared_norm(rows)
        if self.basis is None or self.spectrum is None:
            self.basis, self.spectrum = self._first_estimate(rows, squared_norm)
        d, rho = self.spectrum[:-1], self.spectrum[-1]
        shrinkage = d / (d + rho * (1 + self.alpha) + self.alpha * d.sum() / dim)
        projected = self.precision.product(rows, self.basis.T.to(rows.dtype))
        # The norm that the mapped rows would have, without forming them.
        lost = (shrinkage * (2 - shrinkage)) @ projected.double().square_().sum(0)
        scale = (squared_norm / (squared_norm - lost)).sqrt().nan_to_num(1.0, posinf=1.0)
        transform = Transform(self.basis, shrinkage.float(), scale.float())
        late_calls = self.calls - _CALLS_THAT_ALWAYS_LEARN
        if not frozen and (late_calls <= 0 or late_calls % self.update_period == 0):
            self.basis, self.spectrum = self._learned(rows, projected, squared_norm, self.basis, self.spectrum)
        self.calls += 1
        return transform, projected

    def store(self, state: OptimizerState, key: str) -> None:
        if self.basis is not None and self.spectrum is not None:
            state.first[f"{key}/calls"] = torch.tensor(self.calls)
            state.first[f"{key}/basis"] = self.basis
            state.first[f"{key}/spectrum"] = self.spectrum

    def restore(self, state: OptimizerState, key: str, device: torch.device) -> None:
        if f"{key}/basis" in state.first:
            self.calls = int(state.first[f"{key}/calls"])
            self.basis = state.first[f"{key}/basis"].to(device)
            self.spectrum = state.first[f"{key}/spectrum"].to(device)

    def _first_estimate(self, rows: Tensor, squared_norm: Tensor) -> tuple[Tensor, Tensor]:
        """Kaldi's fixed orthonormal start, refined on the first rows."""
        rows, dim = rows.float(), rows.shape[1]
        rank = max(1, min(self.rank, dim - 1))
        columns = torch.arange(dim, device=rows.device)
        basis = rows.new_zeros(rank, dim)
        basis[columns % rank, columns] = torch.where(columns < rank, 1.1, 1.0)
        basis /= basis.norm(dim=1, keepdim=True)
        spectrum = rows.new_full((rank + 1,), _EPSILON, dtype=torch.float64)
        num_refinements = 3 if len(rows) > rank else 1
        for _ in range(num_refinements):
            basis, spectrum = self._learned(rows, rows @ basis.T, squared_norm, basis, spectrum)
        return basis, spectrum

    def _learned(
        self, rows: Tensor, projected: Tensor, squared_norm: Tensor, basis: Tensor, spectrum: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step of subspace iteration on the updated covariance."""
        count, dim = rows.shape
        rank = len(basis)
        # The weight of these rows against the estimate so far.
        eta = 0.1 if self.history is None else min(0.9, 1 - math.exp(-count / self.history))
        d, rho = spectrum[:-1], spectrum[-1]
        # In float64, because the Gram matrix holds fourth powers of the data.
        of_rows = self.precision.product(projected.T, rows).double()
        image = eta / count * of_rows + (1 - eta) * (d + rho)[:, None] * basis
        if not image.isfinite().all():
            return basis, spectrum
        values, vectors = torch.linalg.eigh(image @ image.T)
        values, vectors = values.flip(-1), vectors.flip(-1)  # the largest first
        lowest = ((1 - eta) * rho) ** 2
        is_ill_conditioned = bool(values[-1] < lowest or values[0] > 1e6 * values[-1])
        roots = values.clamp_min(lowest).sqrt()
        new_rho = (eta / count * squared_norm + (1 - eta) * (dim * rho + d.sum()) - roots.sum()) / (dim - rank)
        new_basis = (vectors / roots).T @ image
        if is_ill_conditioned:
            new_basis = torch.linalg.qr(new_basis.T).Q.T
        floor = (_DELTA * roots[0]).clamp_min(_EPSILON)
        return new_basis.float().contiguous(), torch.cat([roots - new_rho, new_rho[None]]).clamp_min(floor)


def _squared_norm(rows: Tensor) -> Tensor:
    return torch.linalg.vector_norm(rows, dim=1).double().square().sum()
