"""The sampled cross-entropy, with a pull towards Z = 1: f = ln Z + penalty x (ln Z)^2. `d_x` is the gradient of x.

A position's mass is its target's own term, in float32, plus the samples' estimate for all the other words. So the
targets need not be among the samples, and the samples' scores can be in half precision.
"""

import torch
from torch import Tensor

from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOWEST_SCORE, Gradients, row_blocks

_HIGHEST_SCORE = 30.0
_LEFT_OUT = -1e4  # added to a score, so that it is clamped to the lowest


class SoftmaxLoss:
    def __init__(self, penalty: float, score_type: torch.dtype = torch.float32) -> None:
        self._penalty = penalty
        self._score_type = score_type

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        samples = torch.arange(len(vectors), device=vectors.device) if batch.samples is None else batch.samples[0]
        sampled = vectors.index_select(0, samples).to(self._score_type)
        log_inverse_probs = batch.inverse_probs[0].log().to(self._score_type)
        # Where each target is among the samples, which rise.
        places = torch.searchsorted(samples, batch.targets.contiguous()).clamp_max_(len(samples) - 1)
        left_out = ((samples[places] == batch.targets) * _LEFT_OUT).to(self._score_type)

        targets = vectors.index_select(0, batch.targets)
        target_scores = torch.linalg.vecdot(outputs, targets)
        target_masses = target_scores.clamp(LOWEST_SCORE, _HIGHEST_SCORE).exp_()

        masses, factors = torch.empty_like(target_masses), torch.empty_like(target_masses)
        d_outputs, d_words = torch.empty_like(outputs), torch.zeros_like(vectors)
        for rows in row_blocks(len(outputs), len(samples), outputs.is_cuda):
            scores = torch.addmm(log_inverse_probs, outputs[rows].to(self._score_type), sampled.T)
            scores.scatter_add_(1, places[rows, None], left_out[rows, None])
            terms = scores.clamp_(LOWEST_SCORE, _HIGHEST_SCORE).exp_()
            masses[rows] = target_masses[rows] + terms.sum(1)
            factors[rows] = batch.weights[rows] * self._slopes(masses[rows])
            torch.mul((terms @ sampled).float(), factors[rows, None], out=d_outputs[rows])
            weighted_outputs = (outputs[rows] * factors[rows, None]).to(self._score_type)
            d_words.index_add_(0, samples, (terms.T @ weighted_outputs).float())

        d_target_scores = (factors * target_masses - batch.weights)[:, None]
        d_outputs.addcmul_(targets, d_target_scores)
        d_words.index_add_(0, batch.targets, outputs * d_target_scores)
        sums = torch.stack([target_scores, 1 - masses, -masses.log()]) @ batch.weights
        return Gradients(d_outputs, d_words, sums)

    def _slopes(self, masses: Tensor) -> Tensor:
        """df / dmass. The penalty turns linear far from Z = 1, so that a poor start is not violent."""
        return (1 + 2 * self._penalty * masses.log().clamp_(-2, 2)) / masses
