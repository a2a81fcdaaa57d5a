"""Kaldi's objective: f = Z - 1, with exp(z) continued as 1 + z above 0. `d_x` is the gradient of x."""

import torch
from torch import Tensor

from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOWEST_SCORE, Gradients, row_blocks

_DEN_TERM_LIMIT = -10.0


class KaldiLoss:
    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        if batch.samples is None:
            masses, d_outputs, d_sampled = _mass_gradients(outputs, vectors[None], batch)
            d_words = d_sampled[0]
        else:
            masses, d_outputs, d_sampled = _mass_gradients(outputs, vectors[batch.samples], batch)
            d_words = torch.zeros_like(vectors).index_add_(0, batch.samples.flatten(), d_sampled.flatten(0, 1))

        # The other term: minus the score of the target.
        targets = vectors.index_select(0, batch.targets)
        d_words.index_add_(0, batch.targets, outputs * -batch.weights[:, None])
        d_outputs.addcmul_(targets, batch.weights[:, None], value=-1)

        terms = torch.stack([(outputs * targets).sum(1), 1 - masses, -masses.log()])
        return Gradients(d_outputs, d_words, terms @ batch.weights)


def _mass_gradients(outputs: Tensor, sampled: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The [T B] masses, and the gradients of the term f(mass) for `outputs` and the [groups, K, D] `sampled`."""
    num_groups, num_samples = batch.inverse_probs.shape
    grouped, weights = outputs.unflatten(0, (num_groups, -1)), batch.weights.view(num_groups, -1)
    masses, d_outputs, d_sampled = torch.empty_like(weights), torch.empty_like(grouped), torch.zeros_like(sampled)
    for group, inverse_probs in enumerate(batch.inverse_probs):
        scaled = sampled[group] * inverse_probs[:, None]
        for block in row_blocks(weights.shape[1], num_samples, outputs.is_cuda):
            rows = group, block
            scores = grouped[rows] @ sampled[group].T
            excess = scores.relu() @ inverse_probs
            derivatives = scores.clamp_(LOWEST_SCORE, 0).exp_()
            masses[rows] = derivatives @ inverse_probs + excess
            factors = weights[rows][:, None]
            torch.mul(derivatives @ scaled, factors, out=d_outputs[rows])
            d_sampled[group].addmm_(derivatives.T, grouped[rows] * factors)
    d_sampled *= batch.inverse_probs[..., None]

    scales = _group_scales((weights * masses).sum(1), batch)[:, None, None]
    d_outputs *= scales
    d_sampled *= scales
    return masses.flatten(), d_outputs.flatten(0, 1), d_sampled


def _group_scales(weighted_masses: Tensor, batch: Batch) -> Tensor:
    """[groups] -> [groups]: Kaldi's limit on the denominator term, which tames the first steps.

    With sampling, Kaldi applies it to a running total of -Z, and otherwise to 1 - Z.
    """
    terms = -weighted_masses.cumsum(0) / batch.total_weight
    if batch.samples is None:
        terms += 1
    return _DEN_TERM_LIMIT / terms.clamp_max(_DEN_TERM_LIMIT)
