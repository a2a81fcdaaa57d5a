"""The plug-in for flashlight-text's lexicon decoder, on which torchaudio's is built."""

import math
from collections.abc import Iterable

from flashlight.lib.text.decoder import LM, LMState
from flashlight.lib.text.dictionary import Dictionary

from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.word_model import WordModel, WordState

_LOG10_E = math.log10(math.e)
_END_INDEX = -1


class FlashlightLm(LM):  # type: ignore[misc]
    """It serves one utterance at a time: `start` forgets the states of the one before."""

    def __init__(self, model: WordModel, words: Iterable[str] | Dictionary, normalize: bool) -> None:
        LM.__init__(self)
        if isinstance(words, str):
            raise TypeError("expected several words, not one string")
        if isinstance(words, Dictionary):
            words = [words.get_entry(index) for index in range(words.index_size())]
        self._model, self._words, self._normalize = model, list(words), normalize
        self._states: dict[LMState, WordState] = {}
        self._steps: dict[tuple[LMState, int], tuple[LMState, float]] = {}

    def start(self, start_with_nothing: bool) -> LMState:
        """A neural model cannot start from no context, so both kinds of start are that of a sentence."""
        state = LMState()
        self._states, self._steps = {state: self._model.start()}, {}
        return state

    def score(self, state: LMState, index: int) -> tuple[LMState, float]:
        # The decoder asks again at every frame in which the word might end.
        key = (state, index)
        if key not in self._steps:
            self._steps[key] = self._step(state, index)
        return self._steps[key]

    def finish(self, state: LMState) -> tuple[LMState, float]:
        return self.score(state, _END_INDEX)

    def _step(self, state: LMState, index: int) -> tuple[LMState, float]:
        if state not in self._states:
            raise RnnlmError("this state is of an earlier utterance; give each decoder a for_flashlight of its own.")
        if index >= len(self._words):
            raise RnnlmError(f"the decoder has a word {index} that is not in `words`; give all of its dictionary.")
        word, child = EOS if index == _END_INDEX else self._words[index], state.child(index)
        score, self._states[child] = self._model.step(self._states[state], word, self._normalize)
        return child, score * _LOG10_E
