"""What the plug-ins share: a model for decoders that ask for one word's score at a time."""

import functools
from dataclasses import replace
from typing import NamedTuple

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.hotwords import START, HotwordSource, Phrase, load_hotwords
from rnnlm.scoring.language_model import LanguageModel
from rnnlm.scoring.next_words import NextWordScorer, State, WordEntry

_SPELLINGS_KEPT = 100_000


class DecoderState(NamedTuple):
    model: State
    hotwords: Phrase


class WordByWord:
    """Words are put into the model's letter case, and those that it lacks are priced by their spelling."""

    def __init__(self, lm: LanguageModel, normalize: bool, hotwords: HotwordSource | None) -> None:
        # A GPU is slower than the CPU at one word, and cannot be used in the processes that pyctcdecode forks.
        mixed = replace(lm.mixed, model=lm.mixed.model.on_cpu())
        self._scorer, self._normalize = NextWordScorer(mixed), normalize
        self.tokenizer = mixed.model.tokenizer
        if self.tokenizer.reverse:
            raise RnnlmError("a decoder reads forwards, so it cannot use a backward model; load a forward one.")
        self.start = DecoderState(self._scorer.start, START)
        self._entry = functools.lru_cache(maxsize=_SPELLINGS_KEPT)(self._look_up)
        self.hotwords = (
            None if hotwords is None else load_hotwords(hotwords, self.tokenizer.normalize, self._word_scores)
        )

    def _word_scores(self, sentences: list[list[str]]) -> list[Floats]:
        lines = [[self.tokenizer.encode(words, "the hot words")] for words in sentences]
        return replace(self._scorer.mixed, spell_unknown=True).scores_of_lines(lines, self._normalize)

    def _look_up(self, word: str) -> tuple[str, WordEntry]:
        in_models_case = word if word == EOS else self.tokenizer.match_case(word)
        return in_models_case, self._scorer.look_up(in_models_case, True)

    def step(self, state: DecoderState, word: str) -> tuple[float, DecoderState]:
        """The word's natural-log score, and the state that follows."""
        word, entry = self._entry(word)
        score, of_model = self._scorer.step(state.model, entry, self._normalize)
        bonus, of_hotwords = self.hotwords.step(state.hotwords, word) if self.hotwords else (0.0, START)
        return score + bonus, DecoderState(of_model, of_hotwords)

    def end(self, state: DecoderState) -> tuple[float, DecoderState]:
        return self.step(state, EOS)
