"""Counting word errors: of many hypotheses at once for tuning, and by kind for one hypothesis of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from rnnlm.arrays import Ints

MAX_WORDS = 100_000  # of one utterance
_MAX_CELLS = 4_000_000  # kaldialign fills a table of one text's length by the other's; a larger one is split
_MAX_WORDS_FOR_TABLE = 200  # for a longer reference, the bit-parallel algorithm is quicker
_OTHER_WORD = -1


@dataclass(frozen=True)
class Edits:
    insertions: int = 0
    deletions: int = 0
    substitutions: int = 0

    @property
    def total(self) -> int:
        return self.insertions + self.deletions + self.substitutions

    def __add__(self, other: "Edits") -> "Edits":
        return Edits(
            self.insertions + other.insertions,
            self.deletions + other.deletions,
            self.substitutions + other.substitutions,
        )


def errors_of_each(reference: list[str], hypotheses: Sequence[list[str]]) -> Ints:
    if len(reference) <= _MAX_WORDS_FOR_TABLE:
        return _errors_by_table(reference, hypotheses)
    return np.array([_distances_to_prefixes(reference, hypothesis)[-1] for hypothesis in hypotheses])


def _errors_by_table(reference: list[str], hypotheses: Sequence[list[str]]) -> Ints:
    """The usual table of edit distances, filled a reference word at a time for all the hypotheses together."""
    ids = {word: index for index, word in enumerate(reference)}
    lengths = np.array([len(words) for words in hypotheses])
    positions = np.arange(lengths.max() + 1, dtype=np.int32)
    padded = np.full((len(hypotheses), lengths.max()), _OTHER_WORD, np.int32)
    padded[positions[:-1] < lengths[:, None]] = list(map(ids.get, chain(*hypotheses), repeat(_OTHER_WORD)))

    distances = np.tile(positions, (len(hypotheses), 1))
    for word in reference:
        matched_or_substituted = distances[:, :-1] + (padded != ids[word])
        distances += 1  # deleted
        distances[:, 1:] = np.minimum(distances[:, 1:], matched_or_substituted)
        distances = np.minimum.accumulate(distances - positions, axis=1) + positions  # then any number of insertions
    return distances[np.arange(len(hypotheses)), lengths]


def _bits(number: int, count: int) -> Ints:
    packed = np.frombuffer(number.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(np.int64)


def _distances_to_prefixes(reference: list[str], hypothesis: list[str]) -> Ints:
    """[len(reference) + 1] the edit distance from the hypothesis to each beginning of the reference.

    This is Myers's bit-parallel algorithm. Bit i of `rises` or `falls` says that a column of the table rises or falls
    by one from row i to the next, and `gains` and `losses` say the same from one column to the next.
    """
    occurrences: dict[str, int] = {}
    for position, word in enumerate(reference):
        occurrences[word] = occurrences.get(word, 0) | (1 << position)
    all_rows = (1 << len(reference)) - 1
    rises, falls = all_rows, 0
    for word in hypothesis:
        matches = occurrences.get(word, 0)
        same_as_diagonal = (((matches & rises) + rises) ^ rises) | matches | falls
        gains = falls | (all_rows ^ (same_as_diagonal | rises))
        losses = same_as_diagonal & rises
        gains, losses = (gains << 1) | 1, losses << 1
        rises = (losses | (all_rows ^ (same_as_diagonal | gains))) & all_rows
        falls = gains & same_as_diagonal & all_rows
    steps = _bits(rises, len(reference)) - _bits(falls, len(reference))
    return len(hypothesis) + np.append(0, np.cumsum(steps))


def count_edits(reference: list[str], hypothesis: list[str]) -> Edits:
    """As Kaldi counts them. A long pair is first cut in two on a best alignment, by Hirschberg's method."""
    import kaldialign  # late, so that all but WER works without it

    if len(reference) * len(hypothesis) <= _MAX_CELLS:
        counts = kaldialign.edit_distance(reference, hypothesis)
        return Edits(counts["ins"], counts["del"], counts["sub"])
    first_half, second_half = hypothesis[: len(hypothesis) // 2], hypothesis[len(hypothesis) // 2 :]
    before = _distances_to_prefixes(reference, first_half)
    after = _distances_to_prefixes(reference[::-1], second_half[::-1])[::-1]
    cut = int(np.argmin(before + after))
    return count_edits(reference[:cut], first_half) + count_edits(reference[cut:], second_half)
