"""By how much a hypothesis is shorter than the recogniser's own choice.

A recogniser such as Whisper may stop early at no cost, and every model prefers fewer words. Without a charge for
that, rescoring deletes speech.
"""

import re

_FREE_LETTERS = 2  # so that a word can still be swapped for a shorter one
_FIRST_KANA = "\u3041"  # Chinese characters and Korean syllables come after it
_LOOP = re.compile(r"(.{1,60}?)\1{3,}")
_LETTERS_OF_A_LOOP = 20


def _spoken_length(letters: str) -> int:
    """A Chinese character or a kana is worth three letters."""
    return len(letters) + (0 if letters.isascii() else 2 * sum(letter >= _FIRST_KANA for letter in letters))


def _said_once(loop: re.Match[str]) -> str:
    return loop[1] if len(loop[0]) >= _LETTERS_OF_A_LOOP else loop[0]


def shortfalls(hypotheses: list[list[str]], choice: int) -> list[int]:
    """In letters. A loop that the recogniser fell into, "thank you thank you ...", is not speech to be kept."""
    lengths = [_spoken_length("".join(words)) for words in hypotheses]
    wanted = lengths[choice]
    if wanted - min(lengths) >= _LETTERS_OF_A_LOOP / 2:
        wanted = _spoken_length(_LOOP.sub(_said_once, "".join(hypotheses[choice])))
    return [max(0, wanted - length - _FREE_LETTERS) for length in lengths]
