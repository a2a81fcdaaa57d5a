"""The sampled cross-entropy, with a pull towards Z = 1: f = ln Z + penalty x (ln Z)^2. `d_x` is the gradient of x.

A position's mass is its target's own term, in float32, plus the samples' estimate for all the other words. So the
targets need not be among the samples, and the samples' scores can be in half precision.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.kernels.library import call, new_matrix
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOG2_E, LOWEST_SCORE, Gradients, row_blocks

_HIGHEST_SCORE = 30.0


def _masses(scores: Tensor) -> Tensor:
    return scores.clamp(LOWEST_SCORE, _HIGHEST_SCORE).exp_()


@dataclass(frozen=True)
class _Samples:
    """S sets of K words."""

    words: Tensor  # [S, K], rising
    vectors: Tensor  # [S, K, D]
    # Their scores are to base 2, and include the log of the inverse probability.
    scoring_vectors: Tensor  # [S, D, K]
    offsets: Tensor  # [S, K]

    @classmethod
    def of(cls, vectors: Tensor, batch: Batch, dtype: torch.dtype) -> "_Samples":
        words = torch.arange(len(vectors), device=vectors.device)[None] if batch.samples is None else batch.samples
        sampled = functional.embedding(words, vectors)
        return cls(words, sampled.to(dtype), (sampled * LOG2_E).to(dtype).mT, batch.inverse_probs.log2().to(dtype))

    def terms(self, number: int, outputs: Tensor, targets: Tensor) -> Tensor:
        """[N, D] and [N] -> [N, K]: the share of the mass of each word in this set. That of the target is 0."""
        words = self.words[number]
        scores = torch.addmm(self.offsets[number], outputs.to(self.offsets.dtype), self.scoring_vectors[number])
        terms = scores.clamp_(LOWEST_SCORE * LOG2_E, _HIGHEST_SCORE * LOG2_E).exp2_()
        places = torch.searchsorted(words, targets[:, None]).clamp_max_(len(words) - 1)
        return terms.scatter_(1, places, terms.gather(1, places).mul_(words[places] != targets[:, None]))


def _transposed(values: Tensor, length: int) -> Tensor:
    """[T B, ...] -> [B T, ...] for a `length` of T, and back for one of B."""
    return values.unflatten(0, (length, -1)).transpose(0, 1).flatten(0, 1).contiguous()


def _blocks(batch: Batch) -> Iterator[tuple[int, slice]]:
    """The number of a set, and some of the [B T] positions that it serves."""
    length = len(batch.inputs)
    for number, rows in enumerate(batch.rows_of_sets):
        positions = slice(rows.start * length, rows.stop * length)
        for block in row_blocks(positions, batch.inverse_probs.shape[1], batch.inputs.is_cuda):
            yield number, block


def summed_log_normalizers(outputs: Tensor, vectors: Tensor, batch: Batch) -> float:
    """The weighted sum of the estimates of ln Z, from the [T B, D] outputs."""
    outputs, targets, weights = (_transposed(x, len(batch.inputs)) for x in (outputs, batch.targets, batch.weights))
    samples = _Samples.of(vectors, batch, torch.float32)
    others = torch.cat([samples.terms(number, outputs[at], targets[at]).sum(1) for number, at in _blocks(batch)])
    return float((_masses(torch.linalg.vecdot(outputs, vectors[targets])) + others).log() @ weights)


class SoftmaxLoss:
    def __init__(self, penalty: float, score_type: torch.dtype = torch.float32) -> None:
        self._penalty = penalty
        self._score_type = score_type

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        length, num_rows = batch.inputs.shape
        # Row after row, so that the positions of each set are together.
        outputs, targets, weights = (_transposed(x, length) for x in (outputs, batch.targets, batch.weights))
        samples = _Samples.of(vectors, batch, self._score_type)
        target_vectors = vectors.index_select(0, targets)
        target_scores = torch.linalg.vecdot(outputs, target_vectors)
        target_masses = _masses(target_scores)

        masses, factors = torch.empty_like(target_masses), torch.empty_like(target_masses)
        d_outputs, d_sampled = torch.empty_like(outputs), outputs.new_zeros(samples.vectors.shape)
        for number, at in _blocks(batch):
            terms = samples.terms(number, outputs[at], targets[at])
            torch.add(target_masses[at], terms.sum(1), out=masses[at])
            column = torch.mul(weights[at], self._slopes(masses[at]), out=factors[at])[:, None]
            torch.mul((terms @ samples.vectors[number]).float(), column, out=d_outputs[at])
            d_sampled[number].add_(terms.T @ (outputs[at] * column).to(self._score_type))

        d_target_scores = (factors * target_masses - weights)[:, None]
        d_outputs.addcmul_(target_vectors, d_target_scores)
        d_words = torch.zeros_like(vectors).index_add_(0, samples.words.flatten(), d_sampled.flatten(0, 1))
        d_words.index_add_(0, targets, torch.mul(outputs, d_target_scores, out=target_vectors))
        sums = torch.stack([target_scores, 1 - masses, -masses.log()]) @ weights
        return Gradients(_transposed(d_outputs, num_rows), d_words, sums)

    def _slopes(self, masses: Tensor) -> Tensor:
        """df / dmass. The penalty turns linear far from Z = 1, so that a poor start is not violent."""
        return (1 + 2 * self._penalty * masses.log().clamp_(-2, 2)) / masses


class CompiledSoftmaxLoss:
    """The same by `kernels/softmax.c`."""

    def __init__(self, penalty: float) -> None:
        self._penalty = float(penalty)

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        samples = np.arange(len(vectors))[None] if batch.samples is None else batch.samples.numpy()
        d_outputs, d_words = new_matrix(*outputs.shape), np.zeros(vectors.shape, np.float32)
        targets, weights = batch.targets.numpy(), batch.weights.numpy()
        minibatch = np.ascontiguousarray(outputs.numpy()), vectors.numpy(), targets, weights.reshape(batch.inputs.shape)
        constants, sums = (self._penalty, LOWEST_SCORE, _HIGHEST_SCORE), np.zeros(3, np.float32)
        for rows, words, inverse_probs in zip(batch.rows_of_sets, samples, batch.inverse_probs.numpy()):
            one_set = rows.start, rows.stop - rows.start, words, inverse_probs[None]
            call("softmax_loss", *minibatch, *one_set, *constants, d_outputs, d_words, sums)
        return Gradients(*map(torch.from_numpy, (d_outputs, d_words, sums)))
