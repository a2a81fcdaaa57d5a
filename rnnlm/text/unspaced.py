"""Scripts that are written without blanks: those of Chinese, Japanese, Thai, Lao, Khmer, Burmese and Tibetan."""

import re
from collections.abc import Iterable

_LETTERS = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af"
)
UNSPACED_LETTER = re.compile(f"[{_LETTERS}]")
_PIECE = re.compile(f"[{_LETTERS}]|[^{_LETTERS}]+")


def pieces(words: Iterable[str]) -> list[str]:
    """Each letter of such a script by itself, and all else in its words."""
    return [piece for word in words for piece in ([word] if word.isascii() else _PIECE.findall(word))]


def are_mostly_unspaced(words: Iterable[str]) -> bool:
    """Whether or not someone has put blanks between the words."""
    found = pieces(words)
    return sum(UNSPACED_LETTER.match(piece) is not None for piece in found) > len(found) / 2
