"""Matching a recogniser's words with a model's ids, by spelling."""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import END, is_ordinary
from rnnlm.scoring.stepper import States, Stepper, advance_distinct
from rnnlm.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class WordMap:
    """By the recogniser's word id. One more entry, at index -1, is the end of the sentence."""

    ids: Ints  # the model's, word after word; a word model has just one for each
    starts: Ints  # in `ids`
    lengths: Ints


def map_words(words: list[str], tokenizer: Tokenizer) -> WordMap:
    words = list(map(tokenizer.word, words))
    lacking = [word for word in words if is_ordinary(word) and not tokenizer.knows(word)]
    if lacking and tokenizer.unknown is None:
        raise RnnlmError(
            f"the model lacks {quoted(lacking[0])} and has no word for unknown words; name one in its oov.txt."
        )
    end = tokenizer.vocabulary.special.eos

    def ids_of(word: str) -> list[int]:
        if is_ordinary(word) or tokenizer.knows(word):
            return tokenizer.word_ids(word, "the recogniser's words")
        return [tokenizer.unknown_id or end]  # for a symbol such as #0, which is never scored

    ids_of_words = [*map(ids_of, words), [end]]
    lengths = np.array([len(ids) for ids in ids_of_words])
    return WordMap(
        ids=np.array([index for ids in ids_of_words for index in ids]),
        starts=offsets_of(lengths)[:-1],
        lengths=lengths,
    )


@dataclass(frozen=True)
class WordStepper:
    """A model's stepper, over a recogniser's word ids. A word's score is the sum of its units' scores."""

    units: Stepper
    word_map: WordMap
    end_id: int = END

    def _units_at(self, words: Ints, position: int) -> Ints:
        return self.word_map.ids[self.word_map.starts[words] + position]

    def start(self) -> States:
        return self.units.start()

    def advance(self, states: States, ids: Ints) -> States:
        lengths = self.word_map.lengths[ids]
        states = self.units.advance(states, self._units_at(ids, 0))
        for position in range(1, lengths.max(initial=0)):
            longer = np.flatnonzero(lengths > position)
            states = states.replaced(
                longer, self.units.advance(states.take(longer), self._units_at(ids[longer], position))
            )
        return states

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        lengths = self.word_map.lengths[ids]
        unfinished, units = np.arange(len(ids)), self._units_at(ids, 0)
        scores = self.units.scores(states, rows, units)
        for position in range(1, lengths.max(initial=0)):
            goes_on = lengths[unfinished] > position
            states, rows = advance_distinct(self.units, states, rows[goes_on], units[goes_on])
            unfinished = unfinished[goes_on]
            units = self._units_at(ids[unfinished], position)
            scores[unfinished] += self.units.scores(states, rows, units)
        return scores
