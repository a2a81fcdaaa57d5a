"""Counting errors: of many hypotheses at once for tuning, and by kind for one hypothesis of any length."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from rnnlm.arrays import Ints, offsets_of

_MAX_CELLS = 4_000_000  # kaldialign fills a table of one text's length by the other's
_MAX_SHIFT = 50  # of a cut between two pieces, in words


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
    return np.array([Levenshtein.distance(reference, hypothesis) for hypothesis in hypotheses])


def count_edits(reference: list[str], hypothesis: list[str]) -> Edits:
    """As Kaldi counts them. For a long pair the total is the same, but equally good alignments may be chosen."""
    import kaldialign  # late, so that all but WER works without it

    if len(reference) * len(hypothesis) <= _MAX_CELLS:
        counts = kaldialign.edit_distance(reference, hypothesis)
        return Edits(counts["ins"], counts["del"], counts["sub"])
    kinds = Counter(edit.tag for edit in Levenshtein.editops(reference, hypothesis))
    return Edits(kinds["insert"], kinds["delete"], kinds["replace"])


def cut_reference(
    reference: list[str], lists: Sequence[Sequence[list[str]]], choices: Sequence[int]
) -> list[list[str]]:
    """A recording's reference, in a piece for each of its lists. `choices` are the recogniser's.

    The cuts lie on a best alignment with those choices, whose errors so stay the same. Words that the choices left out
    between two pieces go to the side where another hypothesis has them.
    """
    chosen = [hypotheses[choice] for hypotheses, choice in zip(lists, choices)]
    joined = list(chain(*chosen))
    in_reference = np.zeros(len(joined) + 1, np.int64)  # for each place between the joined words
    for block in Levenshtein.opcodes(reference, joined):
        steps = np.arange(block.dest_end - block.dest_start + 1)
        in_reference[block.dest_start + steps] = np.minimum(block.src_start + steps, block.src_end)
    cuts = [0, *in_reference[offsets_of(list(map(len, chosen)))[1:-1]].tolist(), len(reference)]

    def errors_with(number: int, cut: int) -> tuple[int, int]:
        """Of the choices and of the best hypotheses, in the two lists beside the cut."""
        before = errors_of_each(reference[cuts[number - 1] : cut], lists[number - 1])
        after = errors_of_each(reference[cut : cuts[number + 1]], lists[number])
        return before[choices[number - 1]] + after[choices[number]], before.min() + after.min()

    for number in range(1, len(lists)):
        first, last = max(cuts[number - 1], cuts[number] - _MAX_SHIFT), min(cuts[number + 1], cuts[number] + _MAX_SHIFT)
        _, cuts[number] = min((errors_with(number, cut), cut) for cut in range(first, last + 1))
    return [reference[start:end] for start, end in pairwise(cuts)]
