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


def cost_of_unknown_word(word: str, tokenizer: Tokenizer, unk_penalty: float | None) -> float:
    """What to take from the unknown word's score. A given `unk_penalty` takes the place of the spelling."""
    return -tokenizer.spelling_score(tokenizer.word(word)) if unk_penalty is None else unk_penalty


class Priced(Wrapper):
    def __init__(
        self, model: WordModel, unk_penalty: float | None = None, only_if: Callable[[str], bool] | None = None
    ) -> None:
        """Words for which `only_if` is false stay one class."""
        super().__init__(model)
        self._unk_penalty, self._only_if = unk_penalty, only_if
        self._costs = ByWord(self._cost)

    def _is_priced(self, word: str) -> bool:
        return not self.model.knows(word) and is_ordinary(word) and (self._only_if is None or self._only_if(word))

    def _cost(self, word: str) -> float:
        return cost_of_unknown_word(word, self.tokenizer, self._unk_penalty) if self._is_priced(word) else 0.0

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
