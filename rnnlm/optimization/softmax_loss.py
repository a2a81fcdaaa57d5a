"""The sampled cross-entropy, with a pull towards Z = 1: f = ln Z + penalty x (ln Z)^2. `d_x` is the gradient of x.

A position's mass is its target's own term, in float32, plus the samples' estimate for all the other words. So the
targets need not be among the samples, and the samples' scores can be in half precision.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOG2_E, LOWEST_SCORE, Gradients, row_blocks

_HIGHEST_SCORE = 30.0


def _masses(scores: Tensor) -> Tensor:
    return scores.clamp(LOWEST_SCORE, _HIGHEST_SCORE).exp_()


@dataclass(frozen=True)
class _Samples:
    words: Tensor  # [K], rising
    vectors: Tensor  # [K, D]
    # Their scores are to base 2, and include the log of the inverse probability.
    scoring_vectors: Tensor  # [D, K]
    offsets: Tensor  # [K]
    places: Tensor  # [T B]: where each target is among them, if it is
    is_absent: Tensor  # [T B]

    @classmethod
    def of(cls, vectors: Tensor, batch: Batch, dtype: torch.dtype) -> "_Samples":
        words = torch.arange(len(vectors), device=vectors.device) if batch.samples is None else batch.samples[0]
        sampled = vectors.index_select(0, words)
        offsets = batch.inverse_probs[0].log2().to(dtype)
        places = torch.searchsorted(words, batch.targets.contiguous()).clamp_max_(len(words) - 1)
        return cls(
            words, sampled.to(dtype), (sampled * LOG2_E).to(dtype).T, offsets, places, words[places] != batch.targets
        )

    def terms(self, outputs: Tensor, rows: slice) -> Tensor:
        """[rows, K]: each sample's share of the mass. It is 0 for the position's own target."""
        scores = torch.addmm(self.offsets, outputs[rows].to(self.offsets.dtype), self.scoring_vectors)
        terms = scores.clamp_(LOWEST_SCORE * LOG2_E, _HIGHEST_SCORE * LOG2_E).exp2_()
        terms[torch.arange(len(terms), device=terms.device), self.places[rows]] *= self.is_absent[rows]
        return terms


def log_normalizers(outputs: Tensor, vectors: Tensor, batch: Batch) -> Tensor:
    """[T B]: the estimates of ln Z alone."""
    samples = _Samples.of(vectors, batch, torch.float32)
    blocks = row_blocks(len(outputs), len(samples.words), outputs.is_cuda)
    others = torch.cat([samples.terms(outputs, rows).sum(1) for rows in blocks])
    return (_masses(torch.linalg.vecdot(outputs, vectors[batch.targets])) + others).log()


class SoftmaxLoss:
    def __init__(self, penalty: float, score_type: torch.dtype = torch.float32) -> None:
        self._penalty = penalty
        self._score_type = score_type

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        d_words = torch.zeros_like(vectors)
        if len(batch.rows_of_sets) < 2:
            return self._of_one_set(outputs, vectors, batch, d_words)
        by_row = outputs.unflatten(0, batch.inputs.shape)
        parts = [
            self._of_one_set(by_row[:, rows].flatten(0, 1), vectors, batch.part(rows), d_words)
            for rows in batch.rows_of_sets
        ]
        d_outputs = torch.cat([part.outputs.unflatten(0, (len(by_row), -1)) for part in parts], 1)
        return Gradients(d_outputs.flatten(0, 1), d_words, torch.stack([part.sums for part in parts]).sum(0))

    def _of_one_set(self, outputs: Tensor, vectors: Tensor, batch: Batch, d_words: Tensor) -> Gradients:
        """The words' gradient is added to `d_words`."""
        samples = _Samples.of(vectors, batch, self._score_type)
        targets = vectors.index_select(0, batch.targets)
        target_scores = torch.linalg.vecdot(outputs, targets)
        target_masses = _masses(target_scores)

        masses, factors = torch.empty_like(target_masses), torch.empty_like(target_masses)
        d_outputs = torch.empty_like(outputs)
        for rows in row_blocks(len(outputs), len(samples.words), outputs.is_cuda):
            terms = samples.terms(outputs, rows)
            masses[rows] = target_masses[rows] + terms.sum(1)
            factors[rows] = batch.weights[rows] * self._slopes(masses[rows])
            torch.mul((terms @ samples.vectors).float(), factors[rows, None], out=d_outputs[rows])
            weighted_outputs = (outputs[rows] * factors[rows, None]).to(self._score_type)
            d_words.index_add_(0, samples.words, (terms.T @ weighted_outputs).float())

        d_target_scores = (factors * target_masses - batch.weights)[:, None]
        d_outputs.addcmul_(targets, d_target_scores)
        d_words.index_add_(0, batch.targets, outputs * d_target_scores)
        sums = torch.stack([target_scores, 1 - masses, -masses.log()]) @ batch.weights
        return Gradients(d_outputs, d_words, sums)

    def _slopes(self, masses: Tensor) -> Tensor:
        """df / dmass. The penalty turns linear far from Z = 1, so that a poor start is not violent."""
        return (1 + 2 * self._penalty * masses.log().clamp_(-2, 2)) / masses
