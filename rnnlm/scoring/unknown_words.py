"""The price of a word that a model lacks, which every consumer of scores gets from here.

The unknown word stands for a whole class. One member has the class's probability times that of its spelling, so its
score depends on nothing else that is being scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.text.tokenizer import Tokenizer


def unknown_word_costs(words: Sequence[str], tokenizer: Tokenizer, unk_penalty: float | None) -> Floats:
    """[N] what to take from the unknown word's score. A given `unk_penalty` takes the place of the spelling."""
    if unk_penalty is not None:
        return np.full(len(words), unk_penalty, float)
    if not words:  # the letter model is built when it is first needed
        return np.zeros(0)
    distinct = list(dict.fromkeys(words))
    scores = dict(zip(distinct, tokenizer.spelling_scores(distinct).tolist()))
    return -np.array([scores[word] for word in words])


class UnknownWordCosts:
    """For a recogniser's word list, of which a search meets few words. Each is priced when it is first met."""

    def __init__(
        self, words: list[str], is_lacking: Sequence[bool], tokenizer: Tokenizer, unk_penalty: float | None
    ) -> None:
        self._words, self._tokenizer, self._unk_penalty = words, tokenizer, unk_penalty
        self._is_unpriced = np.array([*is_lacking, False])  # index -1 is the end of the sentence
        self._costs = np.zeros(len(words) + 1)

    def of(self, positions: Ints) -> Floats:
        """The cost of the words at these positions in the list, which is 0 for those that the model has."""
        new = positions[self._is_unpriced[positions]]
        if len(new):
            words = [self._words[position] for position in new.tolist()]
            self._costs[new] = unknown_word_costs(words, self._tokenizer, self._unk_penalty)
            self._is_unpriced[new] = False
        return self._costs[positions]


@dataclass(frozen=True)
class PricedStepper:
    """A stepper over a word list, with the costs of the words that its model lacks."""

    stepper: Stepper
    costs: UnknownWordCosts

    @property
    def end_id(self) -> int:
        return self.stepper.end_id

    def start(self) -> States:
        return self.stepper.start()

    def advance(self, states: States, ids: Ints) -> States:
        return self.stepper.advance(states, ids)

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        return self.stepper.scores(states, rows, ids) - self.costs.of(ids)
