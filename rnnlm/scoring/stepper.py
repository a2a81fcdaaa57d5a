"""What every search needs of a language model: scores of next words, for many hypotheses at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of

_SENTENCES_AT_ONCE = 4096


@dataclass(frozen=True)
class States:
    """The states of N hypotheses. They never change, and only the stepper that made them reads their arrays."""

    arrays: tuple[np.ndarray, ...]  # each [N, ...]

    def __len__(self) -> int:
        return len(self.arrays[0])

    def take(self, rows: Ints) -> "States":
        """A copy of some, in any order and with repeats."""
        return States(tuple(array[rows] for array in self.arrays))

    def replaced(self, rows: Ints, others: "States") -> "States":
        """A copy that has `others` in these rows."""
        arrays = tuple(array.copy() for array in self.arrays)
        for array, new in zip(arrays, others.arrays):
            array[rows] = new
        return States(arrays)

    @staticmethod
    def joined(batches: Sequence["States"]) -> "States":
        return States(tuple(np.concatenate(arrays) for arrays in zip(*(batch.arrays for batch in batches))))


class Stepper(Protocol):
    """Ids come in the order in which the model reads, and scores are natural logarithms."""

    @property
    def end_id(self) -> int:
        """The id whose score is that of the sentence's end."""

    def start(self) -> States:
        """One state, at the start of a sentence."""

    def advance(self, states: States, ids: Ints) -> States:
        """The N states that follow when each of N reads its id."""

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        """[K] the score of each id after the state in its row."""


def advance_distinct(stepper: Stepper, states: States, rows: Ints, ids: Ints) -> tuple[States, Ints]:
    """Let the state in each of K rows read its id, each distinct pair only once. Also gives the [K] new rows."""
    lowest = ids.min()
    num_ids = ids.max() - lowest + 1
    pairs, new_rows = np.unique(rows * num_ids + (ids - lowest), return_inverse=True)
    return stepper.advance(states.take(pairs // num_ids), pairs % num_ids + lowest), new_rows


def scores_sharing_prefixes(stepper: Stepper, sentences: Sequence[Sequence[int]]) -> list[Floats]:
    """For each sentence, the score of every id and then of its end. A common beginning is read only once."""
    scores: list[Floats] = []
    for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
        scores += _scores_of_batch(stepper, sentences[first : first + _SENTENCES_AT_ONCE])
    return scores


def _scores_of_batch(stepper: Stepper, sentences: Sequence[Sequence[int]]) -> list[Floats]:
    ids = np.array([index for sentence in sentences for index in (*sentence, stepper.end_id)], np.int64)
    lengths = np.array([len(sentence) + 1 for sentence in sentences])
    offsets, scores = offsets_of(lengths), np.zeros(len(ids))
    unfinished = np.arange(len(sentences))
    states = stepper.start()
    rows: Ints = np.zeros(len(sentences), np.int64)
    for position in range(lengths.max()):
        at = offsets[unfinished] + position
        scores[at] = stepper.scores(states, rows, ids[at])
        goes_on = lengths[unfinished] > position + 1
        if not goes_on.any():
            break
        states, rows = advance_distinct(stepper, states, rows[goes_on], ids[at][goes_on])
        unfinished = unfinished[goes_on]
    return np.split(scores, offsets[1:-1])
