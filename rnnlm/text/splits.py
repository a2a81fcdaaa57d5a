"""The splits: text as ids, in files whose lines are `weight id id ...`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.kaldi.number_rows import read_number_rows
from rnnlm.formats.symbols import Vocabulary

MAX_SPLITS = 100_000
# Events shape only the sampling proposal and the initial vectors, for which more text is not worth its memory.
_MAX_EVENTS = 5_000_000


def split_counts(num_words: int, words_per_split: int) -> tuple[int, int]:
    """How many splits there are, and how many times a job reads its split."""
    num_splits = math.ceil(num_words / words_per_split)
    if num_splits > MAX_SPLITS:
        raise RnnlmError(f"there would be over {MAX_SPLITS:,} splits; raise --words-per-split.")
    return num_splits, words_per_split // (num_words // num_splits)


@dataclass(frozen=True)
class Split:
    """N weighted sentences."""

    weights: Floats  # [N]
    offsets: Ints  # [N + 1] into `targets`
    targets: Ints  # the ids of each sentence, then `</s>`

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @classmethod
    def of(cls, sentences: list[list[int]], eos: int) -> "Split":
        targets = np.array([word for sentence in sentences for word in (*sentence, eos)], np.int64)
        return cls(np.ones(len(sentences), np.float32), offsets_of([len(ids) + 1 for ids in sentences]), targets)

    def inputs(self, bos: int) -> Ints:
        """The id before each target."""
        previous = np.roll(self.targets, 1)
        previous[self.offsets[:-1]] = bos
        return previous

    def by_sentence(self, eos: int) -> "Split":
        """With lines of running text cut after every `</s>`."""
        offsets = np.append(0, np.flatnonzero(self.targets == eos) + 1)
        return Split(self.weights[np.searchsorted(self.offsets, offsets[:-1], "right") - 1], offsets, self.targets)

    def joined(self, below: "Split") -> "Split":
        offsets = np.append(self.offsets, self.offsets[-1] + below.offsets[1:])
        return Split(np.append(self.weights, below.weights), offsets, np.append(self.targets, below.targets))

    def take(self, sentences: Ints) -> "Split":
        lengths = self.lengths[sentences]
        targets = self.targets[concatenated_ranges(self.offsets[sentences], lengths)]
        return Split(self.weights[sentences], offsets_of(lengths), targets)


def read_split(path: Path, vocabulary: Vocabulary) -> Split:
    rows = read_number_rows(path)
    if not len(rows.heads):
        raise RnnlmError(f"{path}: it is empty; prepare the directory again.")
    is_bad_id = (rows.tails < 1) | (rows.tails >= len(vocabulary)) | (rows.tails % 1 != 0)
    ends = np.cumsum(rows.lengths)
    is_bad_row = rows.heads <= 0
    is_bad_row[np.searchsorted(ends, np.flatnonzero(is_bad_id), side="right")] = True
    if is_bad_row.any():
        raise RnnlmError(
            f"{place(path, rows.lines[is_bad_row][0])}: expected a positive weight, then ids of the vocabulary; "
            "prepare the directory again."
        )
    targets = np.insert(rows.tails.astype(np.int64), ends, vocabulary.special.eos)
    return Split(rows.heads.astype(np.float32), offsets_of(rows.lengths + 1), targets)


class Trigrams(NamedTuple):
    """N places in a text."""

    older: Ints  # [N] the id two before, or 0 at the start of a sentence
    previous: Ints  # [N]
    targets: Ints  # [N]
    weights: Floats  # [N] of their sentences


def word_events(splits: Iterable[Split], bos: int) -> Trigrams:
    """At every place in the text, or in an even sample of a large one."""
    samples, room = [], _MAX_EVENTS
    for split in splits:
        previous = split.inputs(bos)
        older = np.where(previous == bos, 0, np.roll(previous, 1))
        # Corpora follow one another in a split, so it is thinned out and not cut short.
        kept = slice(None, None, math.ceil(len(previous) / room))
        weights = split.weights.repeat(split.lengths)
        samples.append(Trigrams(older[kept], previous[kept], split.targets[kept], weights[kept]))
        room -= len(samples[-1].targets)
        if room < len(previous):
            break
    return Trigrams(*(np.concatenate(column) for column in zip(*samples)))
