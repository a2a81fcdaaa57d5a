"""The first rules of `--clean-text`, which keep digits. Models were trained on their output, so they never change."""

import re
import unicodedata
from collections.abc import Iterator

from rnnlm.text.markup import TAG

_CLOSERS = "\"'’”»)]}」』*_"
_UNSPACED_ENDS = "。！？｡।॥؟"  # these end a sentence whatever follows
_ENDS = tuple(".!?…" + _UNSPACED_ENDS)
_AFTER_UNSPACED_END = re.compile(f"(?<=[{_UNSPACED_ENDS}])")
_ABBREVIATION = re.compile(
    r"(?i:mrs?|ms|dr|prof|st|jr|sr|vs|cf|mt|gen|rev|sen|capt|col|lt|sgt|vol|fig)|[A-HJ-Z]|(?:[A-Za-z]\.)+[A-Za-z]"
)
_PLAIN_MARKS = str.maketrans({"’": "'", "‐": "-", "‑": "-", "\N{SOFT HYPHEN}": None, "\N{ZERO WIDTH SPACE}": " "})


def _word_pattern() -> re.Pattern[str]:
    punctuation = {chr(code) for code in range(0x20000) if unicodedata.category(chr(code)).startswith("P")}
    separators = punctuation.union("<>|^~=`") - set("%&")
    letter = "[^\\s" + re.escape("".join(sorted(separators))) + "]"
    inside_a_number = r"(?<=\d)[.,:](?=\d)"
    between_initials = r"(?<=\b\w)\.(?=\w\b)"
    return re.compile(rf"{TAG.pattern}|{letter}+(?:(?:['-]|{inside_a_number}|{between_initials}){letter}+)*")


def _ends_sentence(token: str, following: str) -> bool:
    bare = token.rstrip(_CLOSERS)
    if not bare.endswith(_ENDS):
        return False
    if bare != token and following[:1].islower():  # "Stop!" he said.
        return False
    return not (bare.endswith(".") and _ABBREVIATION.fullmatch(bare[:-1].lstrip("\"'‘“«([")))


class FirstCleaner:
    def __init__(self) -> None:
        self._word = _word_pattern()

    def sentences(self, line: str) -> Iterator[list[str]]:
        tokens = _AFTER_UNSPACED_END.sub(" ", line.translate(_PLAIN_MARKS)).split()
        start = 0
        for end, token in enumerate(tokens, 1):
            if end == len(tokens) or (not token[-1].isalnum() and _ends_sentence(token, tokens[end])):
                if words := self._word.findall(" ".join(tokens[start:end])):
                    yield words
                start = end

    def is_finished(self, line: str) -> bool:
        return line.rstrip().rstrip(_CLOSERS).endswith((*_ENDS, ":"))
