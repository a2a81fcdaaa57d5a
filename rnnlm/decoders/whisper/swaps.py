"""Taking single words from one of Whisper's hypotheses into another.

A window has some 80 words, and a rival that sets one of them right often drops or changes others. So each place where
a rival has other words is a choice of its own.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

from rnnlm.decoders.whisper.terms import likeness

_LEAST_LIKENESS = 50
_MOST_WORDS = 5  # on either side of a swap
_ENDLESS_WORD = regex.compile(r"(\S{900})\S+")
_MARKS = regex.compile(r"(\W*)(.*?)(\W*)", regex.DOTALL)  # Unlike `re`, it takes vowel signs for letters.


@dataclass(frozen=True)
class Tokens:
    """Whisper's tokenizer, as far as it is needed."""

    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]
    first_special: int  # Time stamps are among the ids from here on.

    def text(self, ids: list[int]) -> str:
        """For scoring. A loop such as "hahaha..." is cut short of the length at which a word is refused."""
        return _ENDLESS_WORD.sub(r"\1", self.decode([index for index in ids if index < self.first_special]))


class Word(NamedTuple):
    start: int  # among the tokens
    end: int
    key: str  # without letter case and punctuation


class Swap(NamedTuple):
    start: int  # among the tokens
    end: int
    ids: tuple[int, ...]


def words_of(ids: list[int], tokens: Tokens) -> list[Word]:
    spans: list[list[int]] = []
    for position, index in enumerate(ids):
        if index >= tokens.first_special:
            continue
        if not spans or spans[-1][1] < position or tokens.decode([index]).startswith(" "):
            spans.append([position, position])
        spans[-1][1] = position + 1
    return [Word(start, end, regex.sub(r"\W", "", tokens.decode(ids[start:end]).lower())) for start, end in spans]


def _differences(ours: list[Word], theirs: list[Word]) -> Iterator[tuple[list[Word], list[Word]]]:
    """The words of each between those that they share."""
    our_end = their_end = 0
    for same in Levenshtein.opcodes([word.key for word in ours], [word.key for word in theirs]).as_matching_blocks():
        yield ours[our_end : same.a], theirs[their_end : same.b]
        our_end, their_end = same.a + same.size, same.b + same.size


def _may_swap(ours: list[Word], theirs: list[Word]) -> bool:
    """A language model cannot know which number was said."""
    old, new = ("".join(word.key for word in words) for words in (ours, theirs))
    return bool(old and new) and max(len(ours), len(theirs)) <= _MOST_WORDS and not any(map(str.isdigit, old + new))


def sounds_alike(ids: list[int], swap: Swap, tokens: Tokens) -> bool:
    return likeness(tokens.text(ids[swap.start : swap.end]), tokens.text(list(swap.ids))) >= _LEAST_LIKENESS


def _in_place_of(old: str, new: str) -> str:
    """The punctuation round the old words stays, and so does their first capital."""
    (before, old_words, after), (_, words, _) = (_MARKS.fullmatch(text).groups() for text in (old, new))  # type: ignore[union-attr]
    is_capitalised = old_words[0].isupper() and old_words.split()[0].partition("'")[0] != "I"
    return before + (words[0].upper() + words[1:] if is_capitalised else words) + after


def find_swaps(ids: list[int], rivals: Iterable[list[int]], tokens: Tokens) -> list[Swap]:
    """None reaches across a time stamp."""
    words, swaps = words_of(ids, tokens), []
    for rival in rivals:
        for ours, theirs in _differences(words, words_of(rival, tokens)):
            if not _may_swap(ours, theirs):
                continue
            start, end = ours[0].start, ours[-1].end
            if max(ids[start:end]) < tokens.first_special:
                text = _in_place_of(tokens.text(ids[start:end]), tokens.text(rival[theirs[0].start : theirs[-1].end]))
                swaps.append(Swap(start, end, tuple(tokens.encode(text))))
    return list(dict.fromkeys(swaps))


def swapped(ids: list[int], swaps: Iterable[Swap]) -> list[int]:
    """Of swaps that overlap or touch, only the first is made."""
    made: list[Swap] = []
    for swap in swaps:
        if all(swap.end < other.start or other.end < swap.start for other in made):
            made.append(swap)
    for start, end, new in sorted(made, reverse=True):
        ids = [*ids[:start], *new, *ids[end:]]
    return ids
