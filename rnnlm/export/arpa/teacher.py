"""The network as the teacher of an n-gram model: it writes text, and tells what it expects at any place in a text.

A softmax costs in proportion to the vocabulary. So only a shortlist of the likeliest words is always scored, and a
fixed sample of the others, weighted by importance, stands for them all.
"""

import math
from collections.abc import Callable
from itertools import accumulate, islice

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.batches.groups import like_length_groups
from rnnlm.export.arpa.model_text import BOS_ID, EOS_ID, with_sentence_starts
from rnnlm.scoring.network.sampling import ParallelTexts, draw_columns, exponentiate, sampled_steps
from rnnlm.scoring.network.scorer import Scorer

Progress = Callable[[str, float], None]  # a step's name, and the share of it that is done

ROWS_AT_ONCE = 256
LEAST_PROBABILITY = 1e-20
_SHORTLIST, _STAND_INS = 10_240, 512
_FIRST_TIER, _TIER_GROWTH = 2048, 4
_PILOT_TEXTS, _PILOT_LENGTH = 64, 64
_POSITIONS_AT_ONCE = 2048


def _word_frequencies(scorer: Scorer, model_ids: Ints, rng: np.random.Generator) -> Floats:
    """The mean probability of each word, in a short text that the network writes."""
    steps = islice(sampled_steps(scorer, _PILOT_TEXTS, rng), _PILOT_LENGTH)
    means = sum(step.mean_probabilities().astype(np.float64) for step in steps)
    frequencies = np.maximum(np.take(means, model_ids), LEAST_PROBABILITY)
    return frequencies / frequencies.sum()


class _PartialSoftmax:
    """Over some words, the likeliest first. It scores the first `size` of them, and stand-ins for the others."""

    def __init__(self, vectors: Floats, frequencies: Floats, size: int, rng: np.random.Generator) -> None:
        self.size = len(vectors) if len(vectors) <= size + _STAND_INS else size
        self.shares_of_others = frequencies[self.size :] / frequencies[self.size :].sum()
        self._vectors = vectors
        self._log_weights: Floats = np.zeros(0, np.float32)
        if self.size < len(vectors):
            stand_ins = rng.choice(len(self.shares_of_others), _STAND_INS, p=self.shares_of_others)
            self._vectors = np.concatenate([vectors[: self.size], vectors[self.size + stand_ins]])
            self._log_weights = -np.log(_STAND_INS * self.shares_of_others[stand_ins]).astype(np.float32)

    def terms(self, outputs: Floats) -> tuple[Floats, Floats]:
        """[N, D] -> multiples of the probabilities of the scored words, then of the stand-ins; and their [N] sums."""
        scores = outputs @ self._vectors.T
        scores[:, self.size :] += self._log_weights
        return exponentiate(scores)


class Teacher:
    """It numbers the words anew: `<s>`, `</s>`, and then the likeliest first. So the shortlist is the first K."""

    def __init__(self, scorer: Scorer, words: list[str], model_ids: Ints, rng: np.random.Generator) -> None:
        """`words` start with the two sentence marks, and `model_ids` are the network's ids for them."""
        self._scorer, self._rng = scorer, rng
        frequencies = _word_frequencies(scorer, model_ids, rng)
        by_rank = np.append([BOS_ID, EOS_ID], EOS_ID + 1 + np.argsort(-frequencies[EOS_ID + 1 :], kind="stable"))
        self.words = [words[index] for index in by_rank]
        self.new_ids = np.argsort(by_rank).astype(np.int32)  # for each position in the given `words`
        self._model_ids = model_ids[by_rank]

        # `<s>` is never predicted, so the softmaxes begin after it.
        vectors, frequencies = scorer.vectors[self._model_ids[EOS_ID:]], frequencies[by_rank[EOS_ID:]]
        self._shortlist = _PartialSoftmax(vectors, frequencies, _SHORTLIST, rng)
        self.rare_shares = self._shortlist.shares_of_others  # of each word outside the shortlist, among those
        # A word is drawn from the first tier, and from the next only if a stand-in came up.
        self._tiers: list[_PartialSoftmax] = []
        first = 0
        while first < len(vectors):
            size = _FIRST_TIER * _TIER_GROWTH ** len(self._tiers)
            self._tiers.append(_PartialSoftmax(vectors[first:], frequencies[first:], size, rng))
            first += self._tiers[-1].size

    def _draw(self, outputs: Floats) -> Ints:
        ids, undecided, first_id = np.zeros(len(outputs), np.int32), np.arange(len(outputs)), EOS_ID
        for tier in self._tiers:
            terms, _ = tier.terms(outputs[undecided])
            columns = draw_columns(terms, self._rng)
            ids[undecided] = first_id + columns
            undecided = undecided[columns >= tier.size]
            first_id += tier.size
        return ids

    def write(self, num_words: int, progress: Progress) -> Ints:
        """A text of about that many words."""
        # Each of the texts is long enough for the ends of sentences to count as much as their beginnings.
        num_texts = min(ROWS_AT_ONCE, math.isqrt(num_words))
        length = math.ceil(num_words / num_texts)
        texts, ids = ParallelTexts(self._scorer, num_texts), np.zeros((num_texts, length), np.int32)
        for position in range(length):
            ids[:, position] = self._draw(texts.outputs)
            texts.append(self._model_ids[ids[:, position]])
            progress("Sampling text", (position + 1) / length)
        ends = np.full((num_texts, 1), EOS_ID, np.int32)
        return with_sentence_starts(np.hstack([ids, ends]).ravel())

    def read(self, text: Ints, positions: Ints, progress: Progress) -> Floats:
        """The network's [N, D] outputs that predict the words at N sorted positions, in half precision."""
        row_of_position = np.full(len(text), -1, np.int32)
        row_of_position[positions] = np.arange(len(positions))
        starts = np.flatnonzero(text == BOS_ID)
        lengths = np.diff(starts, append=len(text)) - 1  # `</s>` is no input
        inputs = self._model_ids[text]
        kept = np.zeros((len(positions), self._scorer.vectors.shape[1]), np.float16)

        def read_group(sentences: Ints) -> int:
            for at, outputs in self._scorer.outputs(inputs, starts[sentences], lengths[sentences]):
                rows = row_of_position[at + 1]
                kept[rows[rows >= 0]] = outputs[rows >= 0]
            return int(lengths[sentences].sum())

        groups = like_length_groups(lengths, np.argsort(-lengths, kind="stable"), _POSITIONS_AT_ONCE)
        for done in accumulate(self._scorer.backend.map(read_group, groups)):
            progress("Reading the text", done / (len(text) - len(starts)))
        return kept

    def mean_probabilities(self, outputs: Floats) -> Floats:
        """[C, M, D] outputs at M places after each of C contexts -> the [C, K] mean probabilities of the shortlist."""
        num_contexts, num_places, dim = outputs.shape
        means = np.zeros((num_contexts, EOS_ID + self._shortlist.size), np.float32)
        for first in range(0, num_places, ROWS_AT_ONCE):
            some = outputs[:, first : first + ROWS_AT_ONCE].reshape(-1, dim).astype(np.float32)
            terms, sums = self._shortlist.terms(some)
            weights = (1 / num_places / sums).reshape(num_contexts, 1, -1)
            sums_by_context = weights @ terms.reshape(num_contexts, -1, terms.shape[1])
            means[:, EOS_ID:] += sums_by_context[:, 0, : self._shortlist.size]
        return means
