"""Kaldi's objective: f = Z - 1, with exp(z) continued as 1 + z above 0. `d_x` is the gradient of x."""

import torch
from torch import Tensor

from rnnlm.kernels.library import call
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOG2_E, LOWEST_SCORE, Gradients, row_blocks
from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.process_group import even_slices

_DEN_TERM_LIMIT = -10.0


class KaldiLoss:
    def __init__(self, precision: Precision) -> None:
        self._precision = precision

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        # One term is minus the score of the target.
        targets, minus_weights = vectors.index_select(0, batch.targets), -batch.weights[:, None]
        target_scores, d_outputs = torch.linalg.vecdot(outputs, targets), targets.mul_(minus_weights)
        d_words = torch.zeros_like(vectors)
        self._add_to_rows(d_words, batch.targets, outputs * minus_weights, outputs.new_ones(()))

        # The other is f(mass). A group is done at once, while its samples' vectors are in the cache.
        masses, total_mass = torch.empty_like(batch.weights), outputs.new_zeros(())
        for group, at in enumerate(even_slices(slice(0, len(outputs)), len(batch.inverse_probs))):
            words = None if batch.samples is None else batch.samples[group]
            sampled = vectors if words is None else vectors.index_select(0, words)
            weights, inverse_probs = batch.weights[at], batch.inverse_probs[group]
            masses[at], d_group, d_sampled = self._mass_gradients(outputs[at], weights, sampled, inverse_probs)
            total_mass += weights @ masses[at]
            scale = _limiting_scale(total_mass, batch)
            d_outputs[at].addcmul_(d_group, scale)
            if words is None:
                d_words.addcmul_(d_sampled, scale)
            else:
                self._add_to_rows(d_words, words, d_sampled, scale)
        return Gradients(d_outputs, d_words, torch.stack([target_scores, 1 - masses, -masses.log()]) @ batch.weights)

    def _mass_gradients(
        self, outputs: Tensor, weights: Tensor, sampled: Tensor, inverse_probs: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The [N] masses, and the gradients of f(mass) for the [N, D] `outputs` and the [K, D] `sampled`."""
        times, dtype = self._precision.product, self._precision.product_type
        masses, d_outputs, d_sampled = torch.empty_like(weights), torch.empty_like(outputs), None
        outputs, sampled = outputs.to(dtype), sampled.to(dtype)
        for rows in row_blocks(slice(0, len(outputs)), len(sampled), outputs.is_cuda):
            scores = times(outputs[rows], sampled.T).float()
            self._find_masses(scores, inverse_probs, weights[rows], masses[rows])
            d_scores = scores.to(dtype)
            d_outputs[rows] = times(d_scores, sampled)
            d_block = times(d_scores.T, outputs[rows]).float()
            d_sampled = d_block if d_sampled is None else d_block.add_(d_sampled)
        assert d_sampled is not None
        return masses, d_outputs, d_sampled

    def _find_masses(self, scores: Tensor, inverse_probs: Tensor, weights: Tensor, masses: Tensor) -> None:
        """Fills in the [N] masses. The [N, K] scores become the gradients of the weighted masses."""
        excess = scores.relu() @ inverse_probs
        slopes = scores.clamp_(LOWEST_SCORE, 0).mul_(LOG2_E).exp2_().mul_(inverse_probs)
        torch.add(slopes.sum(1), excess, out=masses)
        slopes.mul_(weights[:, None])

    def _add_to_rows(self, sums: Tensor, rows: Tensor, terms: Tensor, scale: Tensor) -> None:
        """May overwrite the terms."""
        sums.index_add_(0, rows, terms.mul_(scale))


class CompiledKaldiLoss(KaldiLoss):
    """With kernels for its passes over memory."""

    def _find_masses(self, scores: Tensor, inverse_probs: Tensor, weights: Tensor, masses: Tensor) -> None:
        call("kaldi_masses", scores.numpy(), inverse_probs.numpy(), weights.numpy(), LOWEST_SCORE, masses.numpy())

    def _add_to_rows(self, sums: Tensor, rows: Tensor, terms: Tensor, scale: Tensor) -> None:
        call("add_to_rows", sums.numpy(), rows.numpy(), float(scale), terms.numpy())


def _limiting_scale(total_mass: Tensor, batch: Batch) -> Tensor:
    """Kaldi's limit on the denominator term, which tames the first steps.

    With sampling, Kaldi applies it to a running total of -Z, and otherwise to 1 - Z.
    """
    term = float(batch.samples is None) - total_mass / batch.total_weight
    return _DEN_TERM_LIMIT / term.clamp_max(_DEN_TERM_LIMIT)
