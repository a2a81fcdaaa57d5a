"""An estimate, from a word's first letters, of the score that it will get when it ends.

Without one, a hypothesis that puts off ending its word pays nothing and crowds the right ones out of the beam.
"""

import functools
import math
from collections import defaultdict

import numpy as np

from rnnlm.formats.symbols import EOS
from rnnlm.scoring.hotwords import ORDINARY_WORD_SCORE, Hotwords
from rnnlm.scoring.language_model import LanguageModel
from rnnlm.text.tokenizer import Tokenizer

_PREFIXES_KEPT = 200_000
_UNKNOWN_WORD_SCORE = -8.0  # below the usual -4 or so: misspellings then leave the beam sooner, at no cost in errors
_CONTEXTS = 64


def _frequencies_by_model(lm: LanguageModel) -> dict[str, float]:
    """The mean of the next word's distribution, along text that the model makes up."""
    rng, state, total = np.random.default_rng(0), lm.start(), np.zeros(len(lm.words))
    for _ in range(_CONTEXTS):
        probs = np.exp(lm.distribution(state))
        probs /= probs.sum()
        total += probs
        word = lm.words[rng.choice(len(probs), p=probs)]
        state = lm.start() if word == EOS else lm.advance(state, word)
    return dict(zip(lm.words, (total / _CONTEXTS).tolist()))


def _frequencies_by_rank(words: list[str]) -> dict[str, float]:
    """By Zipf's law, for words in order of falling count."""
    weights = 1 / np.arange(1, len(words) + 1)
    return dict(zip(words, (weights / weights.sum()).tolist()))


class LookAhead:
    def __init__(self, lm: LanguageModel, tokenizer: Tokenizer, hotwords: Hotwords | None) -> None:
        self._tokenizer = tokenizer
        self._probs: defaultdict[str, float] = defaultdict(float)  # that a word starts so
        # A model of smaller units would take minutes to score all its words in each context.
        frequencies = (
            _frequencies_by_model(lm) if tokenizer.has_word_units else _frequencies_by_rank(tokenizer.known_words)
        )
        for word in hotwords.words if hotwords else ():
            frequencies[word] = frequencies.get(word, 0.0) + math.exp(ORDINARY_WORD_SCORE)
        for word, prob in frequencies.items():
            for length in range(1, len(word) + 1):
                self._probs[word[:length]] += prob
        self.score = functools.lru_cache(maxsize=_PREFIXES_KEPT)(self._score)

    def _score(self, prefix: str) -> float:
        prefix = self._tokenizer.match_case(prefix)
        if self._probs.get(prefix):
            return math.log(self._probs[prefix])
        return _UNKNOWN_WORD_SCORE + self._tokenizer.spelling_scores([prefix]).item()
