"""The two training objectives and their gradients, worked by hand so that the matrix of scores is used in place.

Both are: minimise the sum over positions of weight x (f(mass) - the target's score), where mass estimates
Z = sum over the vocabulary of exp(score) from the samples. Both drive Z to 1, since rescorers use raw scores.
"""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from rnnlm.training.batch import Batch

_SCORES_AT_ONCE = 1 << 22
_SCORES_AT_ONCE_ON_A_GPU = 1 << 27
_LOWEST_SCORE = -60.0  # below this, exp makes denormal products, which are very slow on some CPUs
_HIGHEST_SCORE = 30.0
_DEN_TERM_LIMIT = -10.0


class Loss(Protocol):
    def masses(self, scores: Tensor, inverse_probs: Tensor) -> Tensor:
        """[N, K] -> [N]. Leaves in `scores` the derivative of each word's term."""

    def slopes(self, masses: Tensor) -> Tensor:
        """df / dmass."""

    def group_scales(self, weighted_masses: Tensor, batch: Batch) -> Tensor | None:
        """[groups] -> a factor for the derivative of each group's masses, if there is one."""


class SoftmaxLoss:
    """f = ln Z + penalty x (ln Z)^2: cross-entropy, plus a pull towards Z = 1."""

    def __init__(self, penalty: float) -> None:
        self._penalty = penalty

    def masses(self, scores: Tensor, inverse_probs: Tensor) -> Tensor:
        return scores.clamp_(_LOWEST_SCORE, _HIGHEST_SCORE).exp_() @ inverse_probs

    def slopes(self, masses: Tensor) -> Tensor:
        # The penalty turns linear far from Z = 1, so that a poor start is not violent.
        return (1 + 2 * self._penalty * masses.log().clamp_(-2, 2)) / masses

    def group_scales(self, weighted_masses: Tensor, batch: Batch) -> Tensor | None:
        return None


class KaldiLoss:
    """f = Z - 1, with exp(z) continued as 1 + z above 0."""

    def masses(self, scores: Tensor, inverse_probs: Tensor) -> Tensor:
        excess = scores.relu() @ inverse_probs
        return scores.clamp_(_LOWEST_SCORE, 0).exp_() @ inverse_probs + excess

    def slopes(self, masses: Tensor) -> Tensor:
        return torch.ones_like(masses)

    def group_scales(self, weighted_masses: Tensor, batch: Batch) -> Tensor | None:
        # Kaldi's limit on the denominator term, which tames the first steps. With sampling, Kaldi applies it to a
        # running total of -Z, and otherwise to 1 - Z.
        terms = -weighted_masses.cumsum(0) / batch.total_weight
        if batch.samples is None:
            terms += 1
        return _DEN_TERM_LIMIT / terms.clamp_max(_DEN_TERM_LIMIT)


@dataclass(frozen=True)
class Gradients:
    outputs: Tensor  # [T B, D]
    words: Tensor  # [W, D]
    sums: Tensor  # [3], as in `Objective`: numerator, bounded denominator, denominator


def loss_gradients(outputs: Tensor, vectors: Tensor, batch: Batch, loss: Loss) -> Gradients:
    """`outputs` [T B, D] from the network, `vectors` [W, D] of the batch's words. `d_x` is the gradient of x."""
    if batch.samples is None:
        masses, d_outputs, d_sampled = _mass_gradients(outputs, vectors[None], batch, loss)
        d_words = d_sampled[0]
    else:
        masses, d_outputs, d_sampled = _mass_gradients(outputs, vectors[batch.samples], batch, loss)
        d_words = torch.zeros_like(vectors).index_add_(0, batch.samples.flatten(), d_sampled.flatten(0, 1))

    # The other term: minus the score of the target.
    targets = vectors.index_select(0, batch.targets)
    d_words.index_add_(0, batch.targets, outputs * -batch.weights[:, None])
    d_outputs.addcmul_(targets, batch.weights[:, None], value=-1)

    terms = torch.stack([(outputs * targets).sum(1), 1 - masses, -masses.log()])
    return Gradients(d_outputs, d_words, terms @ batch.weights)


def _mass_gradients(outputs: Tensor, sampled: Tensor, batch: Batch, loss: Loss) -> tuple[Tensor, Tensor, Tensor]:
    """The [T B] masses, and the gradients of the term f(mass) for `outputs` and the [groups, K, D] `sampled`."""
    num_groups, num_samples = batch.inverse_probs.shape
    grouped, weights = outputs.unflatten(0, (num_groups, -1)), batch.weights.view(num_groups, -1)
    masses, d_outputs, d_sampled = torch.empty_like(weights), torch.empty_like(grouped), torch.zeros_like(sampled)
    scores_at_once = _SCORES_AT_ONCE_ON_A_GPU if outputs.is_cuda else _SCORES_AT_ONCE
    rows_at_once = max(64, scores_at_once // num_samples)
    for group, inverse_probs in enumerate(batch.inverse_probs):
        scaled = sampled[group] * inverse_probs[:, None]
        for start in range(0, weights.shape[1], rows_at_once):
            rows = group, slice(start, start + rows_at_once)
            scores = grouped[rows] @ sampled[group].T
            masses[rows] = loss.masses(scores, inverse_probs)
            factors = (weights[rows] * loss.slopes(masses[rows]))[:, None]
            torch.mul(scores @ scaled, factors, out=d_outputs[rows])
            d_sampled[group].addmm_(scores.T, grouped[rows] * factors)
    d_sampled *= batch.inverse_probs[..., None]

    scales = loss.group_scales((weights * masses).sum(1), batch)
    if scales is not None:
        d_outputs *= scales[:, None, None]
        d_sampled *= scales[:, None, None]
    return masses.flatten(), d_outputs.flatten(0, 1), d_sampled
