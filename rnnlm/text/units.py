"""Units smaller than words: splitting a word into pieces or characters, and joining them again."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from rnnlm.errors import RnnlmError, needs_extra
from rnnlm.formats.symbols import EOS, USUAL_UNKNOWN_WORDS
from rnnlm.text.token_table import WORD_START, TokenTable

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor

# Learnt units spell any other character as the hexadecimal digits of its UTF-8. A unit for each of the 256 bytes would
# make a small model's output half as wide again.
HEX_UNITS = [f"<0x{digit:X}>" for digit in range(16)]
_HEX_OR_BYTE_UNIT = re.compile(r"<0x([0-9A-F]{1,2})>")
_SYMBOL = re.compile(rf"{WORD_START}?[<\[].+[>\]]")
_CJK_CHARACTER = re.compile("[\u2e80-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff65-\uffdc\U00020000-\U0003ffff]")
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

    def __init__(self, names: Iterable[str], table: TokenTable | None = None, bpe_model: bytes | None = None) -> None:
        self.table, self.bpe_model = table, bpe_model
        self.unknown = table.unknown if table else None
        self.names = frozenset(names) - {self.unknown}  # of those that spell something
        self._longest = max(map(len, self.names))
        self._marks_words = any(name.startswith(WORD_START) for name in self.names)
        self._remembered: dict[str, list[str]] = {}

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """The characters of the units, apart from symbols."""
        return frozenset("".join(name for name in self.names if not is_symbol(name)))

    @cached_property
    def _processor(self) -> "SentencePieceProcessor":
        assert self.bpe_model
        return open_bpe_model(self.bpe_model)

    @cached_property
    def _lone_characters(self) -> frozenset[str]:
        """The characters of Chinese and Japanese that a recogniser writes one by one, with no mark before them."""
        characters = frozenset(filter(is_cjk_character, self.names))
        if not (self.table and characters):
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
            self._remembered[word] = self._split(word)
        return self._remembered[word]

    def _split(self, word: str) -> list[str]:
        if self.unknown and word in USUAL_UNKNOWN_WORDS:
            return [WORD_START, self.unknown] if WORD_START in self.names else [self.unknown]
        if word and self._lone_characters.issuperset(word):  # most Chinese text, which is worth a quicker way
            return list(word)
        units: list[str] = []
        if self._lone_characters:
            for is_cjk, characters in groupby(word, is_cjk_character):
                run = "".join(characters)
                units += list(run) if is_cjk else self._pieces(run)
        elif self.table:
            units = self._pieces(word)
        else:
            for piece in self._pieces(word):
                units += [piece] if piece in self.names else _in_hex(piece)
        # A BPE model may drop every character of a word.
        return units or [word]

    def _pieces(self, text: str) -> list[str]:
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
