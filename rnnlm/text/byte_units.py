"""The two ways in which a recogniser's table spells the bytes of UTF-8."""

from collections.abc import Collection

from rnnlm.text.token_table import WORD_START

# Byte fallback: a unit for each byte, for what the other units cannot spell.
BYTE_UNITS = [f"<0x{byte:02X}>" for byte in range(256)]

# icefall's byte-level BPE: all text is first written with a letter for each byte. Printable ASCII stands for itself,
# and the other bytes take the letters from U+0100 on, less those that Unicode's compatibility forms would change.
_STAND_INS = (chr(code) for code in range(0x100, 0x1A7) if code not in (0x132, 0x133, 0x13F, 0x140, 0x149, 0x17F))
_LETTERS = [chr(byte) if 32 <= byte < 127 else next(_STAND_INS) for byte in range(256)]
_BYTE_OF_LETTER = {letter: byte for byte, letter in enumerate(_LETTERS)} | {WORD_START: ord(" ")}
_CONTINUATIONS = frozenset(_LETTERS[0x80:0xC0])


def has_byte_fallback(units: Collection[str]) -> bool:
    return all(unit in units for unit in BYTE_UNITS)


def is_byte_level(alphabet: Collection[str]) -> bool:
    """No language has half of those letters, and no others."""
    is_within = all(letter in _BYTE_OF_LETTER for letter in alphabet)
    return is_within and len(_CONTINUATIONS.intersection(alphabet)) > len(_CONTINUATIONS) / 2


def in_byte_letters(text: str) -> str:
    return "".join(_LETTERS[byte] for byte in text.encode(errors="replace"))


def out_of_byte_letters(letters: str) -> str:
    """The mark of a word's start becomes a blank."""
    return bytes(_BYTE_OF_LETTER.get(letter, ord("?")) for letter in letters).decode(errors="replace")
