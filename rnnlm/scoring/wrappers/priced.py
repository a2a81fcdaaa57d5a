"""The price of a word that a model lacks.

The unknown word stands for a whole class. One member has the class's probability times that of its spelling, so its
score depends on nothing else that is being scored.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.symbols import EOS, is_ordinary
from rnnlm.scoring.memo import ByWord
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores, WordState, Wrapper
from rnnlm.text.tokenizer import Tokenizer


def cost_of_word(word: str, is_known: bool, tokenizer: Tokenizer, unk_penalty: float | None) -> float:
    """What to take from the score that the model gives it. A given `unk_penalty` takes the place of the spelling."""
    if is_known or not is_ordinary(word):
        return 0.0
    return -tokenizer.spelling_score(tokenizer.word(word)) if unk_penalty is None else unk_penalty


class Priced(Wrapper):
    def __init__(
        self, model: WordModel, unk_penalty: float | None = None, only_if: Callable[[str], bool] | None = None
    ) -> None:
        """Words for which `only_if` is false stay one class."""
        super().__init__(model)
        self._unk_penalty, self._only_if = unk_penalty, only_if
        self._costs = ByWord(self._cost)

    def _cost(self, word: str) -> float:
        if self._only_if and not self._only_if(word):
            return 0.0
        return cost_of_word(word, self.model.knows(word), self.tokenizer, self._unk_penalty)

    def unigram(self, words: list[str]) -> Floats:
        scores = self.model.unigram(words)
        return np.where(scores == 0, 0, scores - [self._costs[word] for word in words])

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        scored = self.model.score(sentences, request)
        if scored.is_known.all():
            return scored
        words, costs = [word for words in sentences for word in (*words, EOS)], np.zeros(len(scored.is_known))
        costs[~scored.is_known] = [self._costs[words[position]] for position in np.flatnonzero(~scored.is_known)]
        return replace(scored, scores=scored.scores - costs)

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return _PricedStepper(self.model.stepper(words, normalize), words, self._costs)

    def step(self, state: WordState, word: str, normalize: bool) -> tuple[float, WordState]:
        score, state = self.model.step(state, word, normalize)
        return score - self._costs[word], state


class _PricedStepper:
    """A search meets few of a recogniser's words, so each is priced when it is first met."""

    def __init__(self, stepper: Stepper, words: list[str], by_word: ByWord[float]) -> None:
        self._stepper, self._words, self._by_word = stepper, words, by_word
        self.end_id = stepper.end_id
        self._costs = np.append(np.full(len(words), np.nan), 0)  # index -1 is the end of the sentence

    def start(self) -> States:
        return self._stepper.start()

    def advance(self, states: States, ids: Ints) -> States:
        return self._stepper.advance(states, ids)

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        if len(new := ids[np.isnan(self._costs[ids])]):
            self._costs[new] = [self._by_word[self._words[index]] for index in new.tolist()]
        return self._stepper.scores(states, rows, ids) - self._costs[ids]
