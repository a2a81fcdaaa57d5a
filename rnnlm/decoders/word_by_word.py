"""What the plug-ins share: a model for decoders that ask for one word's score at a time."""

import functools
from dataclasses import replace

from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.language_model import LanguageModel
from rnnlm.scoring.next_words import NextWordScorer, State, WordEntry

_SPELLINGS_KEPT = 100_000


class WordByWord:
    """Words are put into the model's letter case, and those that it lacks are priced by their spelling."""

    def __init__(self, lm: LanguageModel, normalize: bool) -> None:
        # A GPU is slower than the CPU at one word, and cannot be used in the processes that pyctcdecode forks.
        mixed = replace(lm.mixed, model=lm.mixed.model.on_cpu())
        self._scorer, self._normalize = NextWordScorer(mixed), normalize
        self.tokenizer = mixed.model.tokenizer
        if self.tokenizer.reverse:
            raise RnnlmError("a decoder reads forwards, so it cannot use a backward model; load a forward one.")
        self.start = self._scorer.start
        self._end = self._scorer.look_up(EOS, True)
        self._entry = functools.lru_cache(maxsize=_SPELLINGS_KEPT)(self._look_up)

    def _look_up(self, word: str) -> WordEntry:
        return self._scorer.look_up(self.tokenizer.match_case(word), True)

    def step(self, state: State, word: str) -> tuple[float, State]:
        """The word's natural-log score, and the state that follows."""
        return self._scorer.step(state, self._entry(word), self._normalize)

    def end(self, state: State) -> tuple[float, State]:
        return self._scorer.step(state, self._end, self._normalize)
