"""Units smaller than words: splitting a word into pieces or characters, and joining them again."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from rnnlm.errors import RnnlmError, needs_extra
from rnnlm.formats.symbols import EOS, USUAL_UNKNOWN_WORDS
from rnnlm.text.byte_units import BYTE_UNITS, has_byte_fallback, in_byte_letters, out_of_byte_letters
from rnnlm.text.token_table import WORD_START, TokenTable

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

# Learnt units spell any other character as the hexadecimal digits of its UTF-8. A unit for each of the 256 bytes would
# make a small model's output half as wide again.
HEX_UNITS = [f"<0x{digit:X}>" for digit in range(16)]
_HEX_OR_BYTE_UNIT = re.compile(r"<0x([0-9A-F]{1,2})>")
_SYMBOL = re.compile(rf"{WORD_START}?[<\[].+[>\]]")
_CJK = "\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff65-\uffdc\U00020000-\U0003ffff"
_CJK_CHARACTER = re.compile(f"[{_CJK}]")
_CJK_OR_OTHERS = re.compile(f"[{_CJK}]|[^{_CJK}]+")
_WORDS_REMEMBERED = 200_000


def is_cjk_character(unit: str) -> bool:
    return _CJK_CHARACTER.fullmatch(unit) is not None


def is_symbol(unit: str) -> bool:
    """Such as <blk>, <0x41> and [noise]."""
    return _SYMBOL.fullmatch(unit) is not None


def open_bpe_model(content: bytes) -> "SentencePieceProcessor":
    with needs_extra("units"):
        import sentencepiece

    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(content)
    except RuntimeError:
        raise RnnlmError("this is not a sentencepiece model; give the recogniser's bpe.model.") from None
    return processor


def pieces_of(processor: "SentencePieceProcessor") -> list[str]:
    """Those that it can split text into."""
    ids = range(processor.get_piece_size())
    special = (processor.is_control, processor.is_unknown, processor.is_unused)
    return [processor.id_to_piece(index) for index in ids if not any(is_special(index) for is_special in special)]


class Units:
    """With a BPE model, sentencepiece splits words. Without one, the longest units that fit are taken."""

    def __init__(
        self,
        names: Iterable[str],
        table: TokenTable | None = None,
        bpe_model: bytes | None = None,
        spells_bytes: bool = False,
        spaces_characters: bool = False,
    ) -> None:
        """The last two are for a table: whether its bytes are used, and whether each CJK character starts a word."""
        self.table, self.bpe_model = table, bpe_model
        self.spells_bytes, self.spaces_characters = spells_bytes, spaces_characters
        self.unknown = table.unknown if table else None
        self.names = frozenset(names) - {self.unknown}  # of those that spell something
        self._longest = max(map(len, self.names))
        self._marks_words = any(name.startswith(WORD_START) for name in self.names)
        self._has_fallback = spells_bytes and has_byte_fallback(self.names)
        self.is_byte_level = spells_bytes and not self._has_fallback
        self._remembered: dict[str, list[str]] = {}

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters of the units, apart from symbols."""
        if self.is_byte_level:  # It has every byte, but only its longer pieces show which letter case it is for.
            longer = [name for name in self.names if len(name.lstrip(WORD_START)) > 1 and not is_symbol(name)]
            return frozenset(out_of_byte_letters(" ".join(longer)))
        return frozenset("".join(name for name in self.names if not is_symbol(name)))

    @cached_property
    def _processor(self) -> "SentencePieceProcessor":
        assert self.bpe_model
        return open_bpe_model(self.bpe_model)

    @cached_property
    def _lone_characters(self) -> frozenset[str]:
        """The characters of Chinese and Japanese that a recogniser writes one by one, with no mark before them."""
        characters = frozenset(filter(is_cjk_character, self.names))
        if self.spaces_characters or not (self.table and characters):
            return frozenset()
        if any(name.startswith(WORD_START) and is_cjk_character(name[1:2]) for name in self.names):
            return frozenset()
        if self.bpe_model:
            return characters.difference(pieces_of(self._processor))
        has_longer_pieces = any(len(name) > 1 and is_cjk_character(name[0]) for name in self.names)
        return frozenset() if has_longer_pieces else characters

    def split(self, word: str) -> list[str]:
        """At least one unit. What a table has no unit for is left as it stands, for the caller to replace."""
        if word not in self._remembered:
            if len(self._remembered) >= _WORDS_REMEMBERED:
                self._remembered.clear()
            self._remembered[word] = self._split(self._in_own_form(word))
        return self._remembered[word]

    def _in_own_form(self, word: str) -> str:
        """Of Unicode's two, the one whose characters the units have."""
        if word.isascii():
            return word
        composed = unicodedata.normalize("NFC", word)
        if self.is_byte_level:
            return composed
        forms = [composed, word] if self._has_fallback else [word, composed, unicodedata.normalize("NFD", word)]
        return next((form for form in forms if self.alphabet.issuperset(form)), forms[0])

    def _split(self, word: str) -> list[str]:
        if self.unknown and word in USUAL_UNKNOWN_WORDS:
            return [WORD_START, self.unknown] if WORD_START in self.names else [self.unknown]
        if word and self._lone_characters.issuperset(word):  # most Chinese text, which is worth a quicker way
            return list(word)
        units: list[str] = []
        if self.spaces_characters:
            units = [unit for part in _CJK_OR_OTHERS.findall(word) for unit in self._pieces(part)]
        elif self._lone_characters:
            for is_cjk, characters in groupby(word, is_cjk_character):
                run = "".join(characters)
                units += list(run) if is_cjk else self._pieces(run)
        elif self.table:
            units = self._pieces(word)
        else:
            for piece in self._pieces(word):
                units += [piece] if piece in self.names else _in_hex(piece)
        if self._has_fallback:
            units = [part for unit in units for part in ([unit] if unit in self.names else self._in_bytes(unit))]
        # A BPE model may drop every character of a word.
        return units or [word]

    def _in_bytes(self, piece: str) -> list[str]:
        spelling = piece.removeprefix(WORD_START)
        return [WORD_START] * (spelling != piece) + [BYTE_UNITS[byte] for byte in spelling.encode(errors="replace")]

    def _pieces(self, text: str) -> list[str]:
        if self.is_byte_level:
            text = in_byte_letters(text)
        if self.bpe_model:
            return self._processor.encode(text, out_type=str)
        return self._longest_pieces(WORD_START + text if self._marks_words else text)

    def _longest_pieces(self, text: str) -> list[str]:
        """The longest first, unless that would leave more of the text without a unit."""
        num_uncovered = [0] * (len(text) + 1)  # from each position on
        piece_end = [0] * len(text)
        for start in reversed(range(len(text))):
            num_uncovered[start], piece_end[start] = num_uncovered[start + 1] + 1, start + 1
            for end in range(start + 1, min(len(text), start + self._longest) + 1):
                if text[start:end] in self.names and num_uncovered[end] <= num_uncovered[start]:
                    num_uncovered[start], piece_end[start] = num_uncovered[end], end
        pieces, start = [], 0
        while start < len(text):
            pieces.append(text[start : piece_end[start]])
            start = piece_end[start]
        return pieces

    def starts_word(self, unit: str) -> bool:
        """Where nothing marks words, each unit counts as one."""
        if unit == self.unknown:
            return WORD_START not in self.names
        return unit == EOS or unit.startswith(WORD_START) or unit in self._lone_characters or not self._marks_words

    def join(self, units: Iterable[str]) -> list[str]:
        """The words that the units spell."""
        words: list[list[str]] = []
        for unit in units:
            if self.starts_word(unit) or not words or words[-1] == [EOS]:
                words.append([])
            words[-1].append(unit)
        spellings = ("".join(_out_of_hex(word)).replace(WORD_START, "") for word in words)
        if self.is_byte_level:
            spellings = ("".join(out_of_byte_letters(spelling).split()) for spelling in spellings)
        return [spelling for spelling in spellings if spelling]


def _in_hex(text: str) -> list[str]:
    return [HEX_UNITS[int(digit, 16)] for digit in text.encode(errors="replace").hex()]


def _out_of_hex(units: list[str]) -> Iterator[str]:
    for is_hex, run in groupby(units, lambda unit: _HEX_OR_BYTE_UNIT.fullmatch(unit) is not None):
        if is_hex:
            digits = _HEX_OR_BYTE_UNIT.sub(r"\1", "".join(run))
            whole_bytes = digits[: len(digits) // 2 * 2]
            # Sampled text may hold digits that spell no character, or one that is not to be printed.
            text = bytes.fromhex(whole_bytes).decode(errors="replace")
            yield re.sub(r"[\0- ]", "\N{REPLACEMENT CHARACTER}", text)
        else:
            yield from run
