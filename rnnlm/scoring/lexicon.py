"""What a decoder holds to score a word at a time: states, and its word list."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.word_model import WordModel, WordState


class State:
    """What a model remembers of the words so far. It never changes, so any number of hypotheses can share one."""

    __slots__ = ("_content", "_owner")

    def __init__(self, owner: WordModel, content: Hashable) -> None:
        self._owner, self._content = owner, content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._content == other._content and self._owner is other._owner

    def __hash__(self) -> int:
        return hash(self._content)

    def content_for(self, model: WordModel) -> WordState:
        if model is not self._owner:
            raise RnnlmError("this state is another model's; use one that comes from this model's start().")
        return self._content


class Lexicon:
    """A decoder's word list, looked up once. A word's id is its position in `words`. Get one from `lm.lexicon`."""

    def __init__(self, model: WordModel, words: Iterable[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(self.words)}
        self._model = model
        self._steppers: dict[bool, Stepper] = {}

    def _checked(self, ids: Sequence[int] | Ints) -> Ints:
        array = np.asarray(ids) if len(ids) else np.zeros(0, np.int64)
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise TypeError("expected a sequence of word ids")
        if len(array) and not 0 <= array.min() <= array.max() < len(self.words):
            raise IndexError(f"expected word ids from 0 to {len(self.words) - 1}")
        return array

    def scores(self, state: State, ids: Sequence[int] | Ints | None = None, *, normalize: bool = True) -> Floats:
        """The score of each of these words after the state; by default, of every word."""
        candidates = np.arange(len(self.words)) if ids is None else self._checked(ids)
        states = self._model.for_stepper(state.content_for(self._model), normalize)
        if normalize not in self._steppers:
            self._steppers[normalize] = self._model.stepper(self.words, normalize)
        return self._steppers[normalize].scores(states, np.zeros(len(candidates), np.int64), candidates)

    def advance(self, state: State, word_id: int) -> State:
        """The state after one more word."""
        if not 0 <= word_id < len(self.words):
            raise IndexError(f"expected a word id from 0 to {len(self.words) - 1}")
        return State(self._model, self._model.advance(state.content_for(self._model), self.words[word_id]))
