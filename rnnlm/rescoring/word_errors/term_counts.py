"""How many of a list's terms a recogniser hears, and how many it makes up."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

Term = tuple[str, ...]


@dataclass(frozen=True)
class TermCounts:
    said: int
    heard: int
    false_alarms: int
    recall: float | None  # in per cent


def count_terms(terms: set[Term], pairs: Iterable[tuple[list[str], list[str]]]) -> TermCounts:
    """Each pair is a reference and a hypothesis. A term counts as heard wherever in the hypothesis it stands."""
    lengths = set(map(len, terms))

    def occurrences(words: list[str]) -> Counter[Term]:
        spans = (tuple(words[start : start + size]) for size in lengths for start in range(len(words) - size + 1))
        return Counter(span for span in spans if span in terms)

    said = heard = false_alarms = 0
    for reference, hypothesis in pairs:
        expected, found = occurrences(reference), occurrences(hypothesis)
        said += expected.total()
        heard += (expected & found).total()
        false_alarms += (found - expected).total()
    return TermCounts(said, heard, false_alarms, 100 * heard / said if said else None)
