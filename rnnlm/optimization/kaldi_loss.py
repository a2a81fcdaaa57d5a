"""Kaldi's objective: f = Z - 1, with exp(z) continued as 1 + z above 0. `d_x` is the gradient of x."""

import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.optimization.batch import Batch
from rnnlm.optimization.objective import LOG2_E, LOWEST_SCORE, Gradients, row_blocks

_DEN_TERM_LIMIT = -10.0


class KaldiLoss:
    def __init__(self, score_type: torch.dtype = torch.float32) -> None:
        self._score_type = score_type

    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        if batch.samples is None:
            masses, d_outputs, d_sampled = _mass_gradients(outputs, vectors[None].to(self._score_type), batch)
            d_words = d_sampled[0]
        else:
            sampled = functional.embedding(batch.samples, vectors.to(self._score_type))
            masses, d_outputs, d_sampled = _mass_gradients(outputs, sampled, batch)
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
    masses, d_outputs, d_sampled = (
        torch.empty_like(weights),
        torch.empty_like(grouped),
        outputs.new_empty(sampled.shape),
    )
    grouped = grouped.to(sampled.dtype)
    for group, inverse_probs in enumerate(batch.inverse_probs):
        for block in row_blocks(slice(0, weights.shape[1]), num_samples, outputs.is_cuda):
            rows = group, block
            scores = (grouped[rows] @ sampled[group].T).float()
            excess = scores.relu() @ inverse_probs
            d_scores = scores.clamp_(LOWEST_SCORE, 0).mul_(LOG2_E).exp2_().mul_(inverse_probs)
            masses[rows] = d_scores.sum(1) + excess
            d_scores = d_scores.mul_(weights[rows][:, None]).to(sampled.dtype)
            d_outputs[rows] = d_scores @ sampled[group]
            d_block = d_scores.T @ grouped[rows]
            d_sampled[group] = d_sampled[group] + d_block if block.start else d_block
    scales = _group_scales((weights * masses).sum(1), batch)[:, None, None]
    return masses.flatten(), d_outputs.mul_(scales).flatten(0, 1), d_sampled.mul_(scales)


def _group_scales(weighted_masses: Tensor, batch: Batch) -> Tensor:
    """[groups] -> [groups]: Kaldi's limit on the denominator term, which tames the first steps.

    With sampling, Kaldi applies it to a running total of -Z, and otherwise to 1 - Z.
    """
    terms = -weighted_masses.cumsum(0) / batch.total_weight
    if batch.samples is None:
        terms += 1
    return _DEN_TERM_LIMIT / terms.clamp_max(_DEN_TERM_LIMIT)
