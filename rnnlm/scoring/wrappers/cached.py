"""A cache of a document's recent words, since names and topics come back (Grave, Joulin and Usunier, 2017).

Each word is kept with the network's output before it. It counts for more, the more the present output is like that one,
and the more recent it is. The constants were tuned on the Penn Treebank's dev text.
"""

from dataclasses import dataclass, replace

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores, Wrapper, in_one_array
from rnnlm.threads import one_blas_thread

_WORDS_KEPT = 1000
_HALF_WEIGHT_AGE = 100  # in words
_SHARPNESS = 7.0
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class CacheCounts:
    """For each of N words: how much of the cache is that word, and how much there is in all. Both are weighted."""

    same_word: Floats
    total: Floats

    def mixed(self, scores: Floats, weight: float) -> Floats:
        """The model counts as 1. So a cache has little say while it is small, or has nothing like the present."""
        with np.errstate(divide="ignore"):
            return np.logaddexp(scores, np.log(weight * self.same_word)) - np.log1p(weight * self.total)


def _unit_rows(outputs: Floats) -> Floats:
    return outputs / np.maximum(np.linalg.norm(outputs, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Cache:
    words: np.ndarray  # [C] strings
    keys: Floats  # [C, D] of length 1

    @classmethod
    def empty(cls, dim: int) -> "Cache":
        return cls(np.zeros(0, object), np.zeros((0, dim), np.float32))

    def extended(self, words: list[str], outputs: Floats) -> "Cache":
        """With N more words, and the [N, D] outputs before them."""
        return Cache(
            np.append(self.words, in_one_array(words[-_WORDS_KEPT:]))[-_WORDS_KEPT:],
            np.concatenate([self.keys, _unit_rows(outputs[-_WORDS_KEPT:])])[-_WORDS_KEPT:],
        )

    def counts(self, words: list[str], outputs: Floats) -> CacheCounts:
        """For N words, and the [N, D] outputs before them."""
        numbers = {word: number for number, word in enumerate(words)}
        wanted, kept = (np.array([numbers.get(word, -1) for word in some]) for some in (words, self.words))
        ages = np.arange(len(kept), 0, -1, dtype=np.float32)
        recency = 1 / (1 + ages / _HALF_WEIGHT_AGE)
        same_word, total = np.zeros((2, len(words)))
        for start in range(0, len(words), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            likeness = recency * np.exp(_SHARPNESS * (_unit_rows(outputs[rows]) @ self.keys.T - 1))
            same_word[rows] = likeness.sum(axis=1, where=wanted[rows, None] == kept)
            total[rows] = likeness.sum(axis=1)
        return CacheCounts(same_word, total)


class Cached(Wrapper):
    """It acts only in context, and on a model that has a network in it."""

    def __init__(self, model: WordModel, weight: float, spells_unknown: bool) -> None:
        """With `spells_unknown` it keeps unknown words apart, and otherwise they are one class."""
        super().__init__(model)
        self._weight = weight
        self._stand_in = None if spells_unknown or not self.tokenizer.has_word_units else self.tokenizer.unknown

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        if not request.turns:
            return self.model.score(sentences, request)
        with one_blas_thread():  # since a turn has few rows
            return self._in_context(sentences, request)

    def _in_context(self, sentences: Sentences, request: Request) -> WordScores:
        before, cache = request.before or (None, None)
        scored = self.model.score(sentences, replace(request, before=before))
        if scored.outputs is None:
            return replace(scored, context=(scored.context, None))
        words = [self.tokenizer.word(word) for sentence in sentences for word in (*sentence, EOS)]
        if self._stand_in:
            words = [word if is_known else self._stand_in for word, is_known in zip(words, scored.is_known.tolist())]
        scores, offsets = scored.scores.copy(), scored.offsets.tolist()
        for rows, turn in request.rows_of_turns():
            if turn.is_first or cache is None:
                cache = Cache.empty(scored.outputs.shape[1])
            rivals = slice(offsets[rows.start], offsets[rows.stop])
            said = slice(offsets[rows.start + turn.said], offsets[rows.start + turn.said + 1])
            counts = cache.counts(words[rivals], scored.outputs[rivals])
            scores[..., rivals] = counts.mixed(scores[..., rivals], self._weight)
            cache = cache.extended(words[said], scored.outputs[said])
        return replace(scored, scores=scores, context=(scored.context, cache))
