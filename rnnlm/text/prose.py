"""From prose to sentences of bare words, for `--clean-text`. Cleaning what is already clean changes nothing."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator

_CLOSERS = "\"'’”»)]}」』*_"
_UNSPACED_ENDS = "。！？｡।॥؟"  # these end a sentence whatever follows
_ENDS = ".!?…" + _UNSPACED_ENDS
_AFTER_UNSPACED_END = re.compile(f"(?<=[{_UNSPACED_ENDS}])")
_TAG = re.compile(r"</?[A-Za-z_-]+>|\[[A-Za-z_-]+\]")  # <unk>, [noise]
_ABBREVIATION = re.compile(
    r"(?i:mrs?|ms|dr|prof|st|jr|sr|vs|cf|mt|gen|rev|sen|capt|col|lt|sgt|vol|fig)|[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z]"
)
_LIGATURES = str.maketrans({"’": "'", "‐": "-", "‑": "-", "\N{SOFT HYPHEN}": None, "\N{ZERO WIDTH SPACE}": " "})
_WRAPPED_WIDTHS = range(40, 121)


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """Not `\\w`, which lacks the vowel signs of many scripts. `%` and `&` are spoken, so they stay."""
    marks = {chr(code) for code in range(0x20000) if unicodedata.category(chr(code)).startswith("P")}
    letter = "[^\\s" + re.escape("".join(sorted(marks.union("<>|^~=`") - set("%&")))) + "]"
    return re.compile(rf"{_TAG.pattern}|{letter}+(?:(?:['-]|(?<=\d)[.,:](?=\d)|(?<=\b\w)\.(?=\w\b)){letter}+)*")


def _ends_sentence(token: str, following: str) -> bool:
    bare = token.rstrip(_CLOSERS)
    if not bare.endswith(tuple(_ENDS)) or (bare != token and following[:1].islower()):  # "Stop!" he said.
        return False
    return not (bare.endswith(".") and _ABBREVIATION.fullmatch(bare[:-1].lstrip("\"'‘“«([")))


def clean_sentences(line: str) -> Iterator[list[str]]:
    tokens, start = _AFTER_UNSPACED_END.sub(" ", line.translate(_LIGATURES)).split(), 0
    for end, token in enumerate(tokens, 1):
        if end == len(tokens) or (not token[-1].isalnum() and _ends_sentence(token, tokens[end])):
            if words := _word_pattern().findall(" ".join(tokens[start:end])):
                yield words
            start = end


def rejoined(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Undo wrapping: full lines with no final punctuation are joined to the next line, if that has some."""
    run: list[tuple[int, str]] = []
    for number, line in lines:
        run.append((number, line))
        if line.rstrip().rstrip(_CLOSERS).endswith((*_ENDS, ":")):
            yield run[0][0], " ".join(text for _, text in run)
            run = []
        elif len(line.rstrip()) not in _WRAPPED_WIDTHS:
            yield from run
            run = []
    yield from run
