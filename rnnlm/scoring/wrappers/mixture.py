"""Mixing two models word by word. The first says how text is read, and which words count as unknown."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores, WordState, Wrapper


def mix(first: Floats, second: Floats, weight: float | Floats) -> Floats:
    """The log of a weighted mean of probabilities. `weight` is the second's."""
    with np.errstate(divide="ignore"):  # it may be 0 or 1
        return np.logaddexp(first + np.log1p(-weight), second + np.log(weight))


class Mixture(Wrapper):
    def __init__(self, model: WordModel, other: WordModel, weight: float, other_is_ngram: bool = False) -> None:
        """`weight` is the other's share. A request may try several in place of an n-gram's."""
        super().__init__(model)
        self._other, self._weight, self._other_is_ngram = other, weight, other_is_ngram

    @property
    def fingerprint(self) -> str:
        return f"{self.model.fingerprint}+{self._other.fingerprint}"

    @property
    def words(self) -> list[str]:
        theirs = self._other.words if self.tokenizer.unknown else filter(self.model.knows, self._other.words)
        return list(dict.fromkeys([*self.model.words, *theirs]))

    def knows(self, word: str) -> bool:
        return self.model.knows(word) or self._other.knows(word)

    def has_seen(self, word: str) -> bool:
        return self.model.has_seen(word) or self._other.has_seen(word)

    @property
    def spells_words(self) -> bool:
        return self.model.spells_words and self._other.spells_words

    def _mixed(self, first: Floats, second: Floats, request: Request) -> Floats:
        tried = request.ngram_weights if self._other_is_ngram else None
        return mix(first, second, self._weight if tried is None else tried[:, None])

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        first, second = (
            model.score(sentences, replace(request, before=before))
            for model, before in zip((self.model, self._other), request.before or (None, None))
        )
        return replace(
            first,
            scores=self._mixed(first.scores, second.scores, request),
            context=(first.context, second.context),
            outputs=second.outputs if first.outputs is None else first.outputs,
        )

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return _MixtureStepper(
            self.model.stepper(words, normalize), self._other.stepper(words, normalize), self._weight
        )

    def start(self) -> Hashable:
        return self.model.start(), self._other.start()

    def advance(self, state: WordState, word: str) -> WordState:
        return self.model.advance(state[0], word), self._other.advance(state[1], word)

    def step(self, state: WordState, word: str, normalize: bool) -> tuple[float, WordState]:
        first, of_first = self.model.step(state[0], word, normalize)
        second, of_second = self._other.step(state[1], word, normalize)
        if self._weight in (0, 1):
            return second if self._weight else first, (of_first, of_second)
        high = max(first, second)  # As `mix`, without the cost of NumPy's calls.
        mean = (1 - self._weight) * math.exp(first - high) + self._weight * math.exp(second - high)
        return high + math.log(mean), (of_first, of_second)

    def look_ahead(self, states: Sequence[WordState], words: Sequence[str], normalize: bool) -> None:
        self.model.look_ahead([state[0] for state in states], words, normalize)
        self._other.look_ahead([state[1] for state in states], words, normalize)

    def for_stepper(self, state: WordState, normalize: bool) -> States:
        return _paired(self.model.for_stepper(state[0], normalize), self._other.for_stepper(state[1], normalize))


class BothWays(Mixture):
    """A forward and a backward model predict a word from different words, so only their log scores can be averaged."""

    def __init__(self, forward: WordModel, backward: WordModel) -> None:
        super().__init__(forward, backward, 0.5)

    def _mixed(self, first: Floats, second: Floats, request: Request) -> Floats:
        return (first + second) / 2

    def start(self) -> Hashable:
        raise RnnlmError("a forward and a backward model score only whole sentences together; load just one of them.")


def _paired(first: States, second: States) -> States:
    return States(first.arrays + second.arrays)


class _MixtureStepper:
    """Of two steppers over the same ids. A state is the first's arrays, and then the second's."""

    def __init__(self, first: Stepper, second: Stepper, weight: float) -> None:
        self._first, self._second, self._weight = first, second, weight
        self.end_id, self._num_arrays = first.end_id, len(first.start().arrays)

    def _unpaired(self, states: States) -> tuple[States, States]:
        return States(states.arrays[: self._num_arrays]), States(states.arrays[self._num_arrays :])

    def start(self) -> States:
        return _paired(self._first.start(), self._second.start())

    def advance(self, states: States, ids: Ints) -> States:
        first, second = self._unpaired(states)
        return _paired(self._first.advance(first, ids), self._second.advance(second, ids))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        first, second = self._unpaired(states)
        return mix(self._first.scores(first, rows, ids), self._second.scores(second, rows, ids), self._weight)
