"""An estimate, from a word's first letters, of the score that it will get when it ends.

Without one, a hypothesis that puts off ending its word pays nothing and crowds the right ones out of the beam.
"""

import math
from collections import defaultdict

import numpy as np

from rnnlm.scoring.memo import ByWord
from rnnlm.scoring.word_model import WordModel
from rnnlm.scoring.wrappers.boosted import ORDINARY_WORD_SCORE, Boosted

_UNKNOWN_WORD_SCORE = -8.0  # below the usual -4 or so: misspellings then leave the beam sooner, at no cost in errors


def _frequencies(model: WordModel) -> dict[str, float]:
    if model.tokenizer.has_word_units:
        return dict(zip(model.words, np.exp(model.unigram(model.words)).tolist()))
    # By Zipf's law, since a model of smaller units would take minutes to score all its words.
    words = model.tokenizer.known_words
    weights = 1 / np.arange(1, len(words) + 1)
    return dict(zip(words, (weights / weights.sum()).tolist()))


class LookAhead:
    def __init__(self, model: WordModel) -> None:
        self._tokenizer = model.tokenizer
        self._probs: defaultdict[str, float] = defaultdict(float)  # that a word starts so
        frequencies = _frequencies(model)
        for word in model.spellings if isinstance(model, Boosted) else ():
            frequencies[word] = frequencies.get(word, 0.0) + math.exp(ORDINARY_WORD_SCORE)
        for word, prob in frequencies.items():
            for length in range(1, len(word) + 1):
                self._probs[word[:length]] += prob
        self.scores = ByWord(self._score)

    def _score(self, prefix: str) -> float:
        prefix = self._tokenizer.word(prefix)
        if self._probs.get(prefix):
            return math.log(self._probs[prefix])
        return _UNKNOWN_WORD_SCORE + self._tokenizer.spelling_score(prefix)
