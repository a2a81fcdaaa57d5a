"""A back-off model from a network: for each context, the mean of the network's whole next-word distributions there.

The model grows by one order at a time. It takes in the n-grams whose probability differs most, by KL divergence, from
what backing off would give.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.export.arpa.contexts import Contexts, contexts_of
from rnnlm.export.arpa.teacher import LEAST_PROBABILITY, ROWS_AT_ONCE, Progress, Teacher
from rnnlm.formats.arpa import Ngrams
from rnnlm.ngram.model import NgramModel, sorted_set
from rnnlm.ngram.normalizing import fit_backoffs, renormalize
from rnnlm.threads import map_on_threads

MeanProbabilities = Callable[[Ints], Floats]  # [C, M] places -> [C, K], over the shortlist

_PRIOR_PLACES = 0.25  # the lower order's distribution counts as this many places, since a few are a poor sample
_LEAST_GAIN = 1e-4  # in nats over the whole text
_LEAST_REST = 1e-3  # added to both sides of a ratio of masses that may be only rounding
_BATCHES_IN_A_ROUND = 32
_SLACK = 1.25  # how many times the wanted n-grams are held before the worst are dropped


@dataclass(frozen=True)
class _Candidates:
    """N n-grams."""

    contexts: Ints
    words: Ints
    probs: Floats
    gains: Floats  # in the log-likelihood of the text, by listing the n-gram rather than backing off

    def above(self, least_gain: float) -> "_Candidates":
        is_kept = self.gains > least_gain
        return _Candidates(self.contexts[is_kept], self.words[is_kept], self.probs[is_kept], self.gains[is_kept])

    @staticmethod
    def joined(parts: list["_Candidates"]) -> "_Candidates":
        return _Candidates(
            np.concatenate([part.contexts for part in parts]),
            np.concatenate([part.words for part in parts]),
            np.concatenate([part.probs for part in parts]),
            np.concatenate([part.gains for part in parts]),
        )


class _BestCandidates:
    """Those with the greatest gains so far, in memory that depends only on how many are wanted."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._parts: list[_Candidates] = []
        self._size = 0
        self.least_gain = _LEAST_GAIN

    def offer(self, candidates: _Candidates) -> None:
        self._parts.append(candidates.above(self.least_gain))
        self._size += len(self._parts[-1].gains)
        if self._size > _SLACK * self._count:
            self.best()

    def best(self) -> _Candidates:
        best = _Candidates.joined(self._parts)
        if len(best.gains) > self._count:
            self.least_gain = float(np.partition(best.gains, -self._count - 1)[-self._count - 1])
            best = best.above(self.least_gain)
        self._parts, self._size = [best], len(best.gains)
        return best


def _candidates(contexts: Contexts, batch: slice, means: Floats, lower_rows: Floats, least_gain: float) -> _Candidates:
    """From the [n, K] probabilities after a batch of contexts, by the network and by backing off."""
    occurrences = contexts.occurrences[batch].astype(np.float32)
    # A word that both find unlikely cannot gain much. Passing over those leaves few logarithms to take.
    limits = least_gain / 2 / occurrences
    cells = np.flatnonzero(np.maximum(means, lower_rows) > limits[:, None])
    rows, words = np.divmod(cells.astype(np.int32), means.shape[1])
    lower = np.maximum(lower_rows.ravel()[cells], LEAST_PROBABILITY)
    lower_share = _PRIOR_PLACES / (int(contexts.num_places[batch.start]) + _PRIOR_PLACES)
    probs = (1 - lower_share) * means.ravel()[cells] + lower_share * lower

    def rest(of_cells: Floats) -> Floats:
        return np.maximum(1 - np.bincount(rows, of_cells, len(means)), 0) + _LEAST_REST

    # The words that were passed over show roughly what the back-off weight will be.
    backed_off = lower * (rest(probs) / rest(lower)).astype(np.float32)[rows]
    gains = occurrences[rows] * (probs * np.log(probs / backed_off) - probs + backed_off)
    return _Candidates(batch.start + rows, words, probs, gains)


def _next_order(
    model: NgramModel, contexts: Contexts, mean_probabilities: MeanProbabilities, count: int, progress: Progress
) -> Ngrams:
    lower_states = model.nodes_of(contexts.ids[:, 1:])

    def candidates_of(least_gain: float, batch: slice) -> _Candidates:
        means = mean_probabilities(contexts.places_of(batch))
        states, rows = np.unique(lower_states[batch], return_inverse=True)
        lower = model.distributions(states, num_words=means.shape[1])[rows]
        return _candidates(contexts, batch, means, lower, least_gain).above(least_gain)

    best, batches = _BestCandidates(count), list(contexts.batches(ROWS_AT_ONCE))
    for first in range(0, len(batches), _BATCHES_IN_A_ROUND):
        # The least gain rises only between rounds, so that the result does not depend on how threads take turns.
        of_round = batches[first : first + _BATCHES_IN_A_ROUND]
        for candidates in map_on_threads(partial(candidates_of, best.least_gain), of_round):
            best.offer(candidates)
        progress(f"Distilling {model.order + 1}-grams", contexts.offsets[of_round[-1].stop] / len(contexts.places))
    chosen = best.best()
    ids = np.column_stack([contexts.ids[chosen.contexts], chosen.words])
    return Ngrams(ids, np.log(chosen.probs), np.zeros(len(ids), np.float32))


def _unigram_model(teacher: Teacher, of_shortlist: Floats) -> NgramModel:
    of_rare_words = max(0.0, 1 - of_shortlist.sum()) * teacher.rare_shares
    log_probs = np.log(np.maximum(np.append(of_shortlist, of_rare_words), LEAST_PROBABILITY))
    unigrams = Ngrams(np.arange(len(log_probs))[:, None], log_probs, np.zeros_like(log_probs))
    model = NgramModel.from_ngrams(teacher.words, [unigrams])
    renormalize(model)
    return model


def distil(
    teacher: Teacher, text: Ints, order: int, max_of_order: int, rng: np.random.Generator, progress: Progress
) -> NgramModel:
    """`text` is in the teacher's ids. Each order gets at most `max_of_order` n-grams, beside contexts and suffixes."""
    by_length = [contexts_of(text, length, length == order - 1, rng) for length in range(order)]
    places = sorted_set([contexts.places for contexts in by_length])
    outputs = teacher.read(text, places, progress)

    def mean_probabilities(some_places: Ints) -> Floats:
        return teacher.mean_probabilities(outputs[np.searchsorted(places, some_places)])

    model = _unigram_model(teacher, mean_probabilities(by_length[0].places[None])[0])
    for contexts in by_length[1:]:
        if not len(contexts.ids):  # in a tiny text
            break
        longer = _next_order(model, contexts, mean_probabilities, max_of_order, progress)
        model = NgramModel.from_ngrams(model.words, [*model.all_ngrams(), longer])
        fit_backoffs(model, model.order)
    return model.with_suffixes()
