"""ARPA files of back-off n-gram models. The file has base-10 logarithms; the arrays have natural ones."""

import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import BinaryIO

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import Block, read_blocks, source_name
from rnnlm.formats.symbols import BOS

LN_10 = math.log(10)
LOG_ZERO = -99 * LN_10  # how the format writes a probability of zero
MAX_ORDER = 20

_log = logging.getLogger(__name__)
_HEADING = re.compile(r"\n[ \t]*(\\data\\|\\end\\|\\[0-9]{1,3}-grams:)[ \t]*(?=\n)")
_COUNT = re.compile(r"ngram[ \t]+([0-9]{1,3})[ \t]*=[ \t]*([0-9]{1,18})")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_LARGEST_VALUE = 1e30  # so that sums of values stay finite in float32
_DATA, _END = "\\data\\", "\\end\\"
_UNLISTED = -1
_CHARACTERS_AT_ONCE = 1 << 16  # as separate strings they take ten times the room, and should stay in the cache


@dataclass(frozen=True)
class Ngrams:
    """N n-grams of one order."""

    ids: Ints  # [N, order], oldest word first
    log_probs: Floats  # [N] of the last word, after the others
    backoffs: Floats  # [N] log back-off weight of the whole n-gram as a history

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> "Ngrams":
        return Ngrams(self.ids[rows], self.log_probs[rows], self.backoffs[rows])

    @staticmethod
    def joined(parts: Sequence["Ngrams"], order: int) -> "Ngrams":
        return Ngrams(
            np.concatenate([np.zeros((0, order), np.int32), *(part.ids for part in parts)]),
            np.concatenate([np.zeros(0, np.float32), *(part.log_probs for part in parts)]),
            np.concatenate([np.zeros(0, np.float32), *(part.backoffs for part in parts)]),
        )


@dataclass(frozen=True)
class _Heading:
    text: str
    where: str


def _headings_and_bodies(path: Path) -> Iterator[_Heading | Block]:
    for block in read_blocks(path, keep_inner_marks=True):
        if block.first_line == 1 and block.text.split(maxsplit=1)[:1] == ["iARPA"]:
            raise RnnlmError(
                f"{block.source}: this is IRSTLM's iARPA format, whose numbers are not final probabilities; "
                "turn it into ARPA with compile-lm --text=yes."
            )
        start, line = 0, block.first_line
        # The added newline lets the first line match, and makes a match start where its line does in the block.
        for match in _HEADING.finditer("\n" + block.text):
            body = block.text[start : match.start()]
            yield Block(block.source, line, body)
            line += body.count("\n")
            yield _Heading(match[1], place(block.source, line))
            start, line = match.end(), line + 1
        yield Block(block.source, line, block.text[start:])


def _in_pieces(block: Block) -> Iterator[Block]:
    start, line = 0, block.first_line
    while start < len(block.text):
        end = block.text.index("\n", min(start + _CHARACTERS_AT_ONCE, len(block.text) - 1)) + 1
        yield Block(block.source, line, block.text[start:end])
        line += block.text.count("\n", start, end)
        start = end


def _fields(block: Block) -> tuple[np.ndarray, Ints, Ints]:
    """All the fields; and for each line, the position of its first and how many it has. Only blanks and tabs split."""
    pieces = block.text.replace("\t", " ").replace("\n", " \n ").split(" ")
    fields = np.fromiter(filter(None, pieces), object)
    ends = np.flatnonzero(fields == "\n")
    starts = np.append(0, ends + 1)[:-1]
    return fields, starts, ends - starts


def _logarithms(texts: list[str], lines: Ints, source: str) -> Floats:
    """From the file's numbers, which stand on these lines, to natural logarithms."""
    try:
        values = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        values = np.full(len(texts), np.nan)
    # `float` also takes nan, inf, 1_000 and the digits of other scripts.
    joined = "".join(texts)
    if not (np.abs(values) <= _LARGEST_VALUE).all() or "_" in joined or not joined.isascii():
        row = next(row for row, text in enumerate(texts) if not _is_weight(text))
        raise RnnlmError(
            f"{place(source, lines[row])}: {quoted(texts[row])} stands where a finite number belongs; "
            "make the model again, or write -99 for a probability of zero."
        )
    return (values * LN_10).astype(np.float32)


def _is_weight(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip())) and abs(float(text)) <= _LARGEST_VALUE


class _ArpaReader:
    def __init__(self) -> None:
        self.ids: dict[str, int] = {}
        self.declared: list[int] = []  # by the header, for each order
        self.orders: list[Ngrams] = []  # those that have been read whole
        self._order = 0  # of the section that is being read; 0 in the header
        self._parts: list[Ngrams] = []

    def read_body(self, block: Block) -> None:
        if self._order:
            self._parts += map(self._read_ngrams, _in_pieces(block))
        else:
            self._read_counts(block)

    def _read_counts(self, block: Block) -> None:
        for number, line in block.numbered_lines():
            if not line.strip():
                continue
            match = _COUNT.fullmatch(line.strip())
            order = len(self.declared) + 1
            if not match or int(match[1]) != order:
                raise RnnlmError(
                    f"{place(block.source, number)}: expected 'ngram {order}=COUNT' or \\1-grams:; restore the file."
                )
            if order > MAX_ORDER:
                raise RnnlmError(f"{block.source}: orders over {MAX_ORDER} are not supported; use a lower order.")
            self.declared.append(int(match[2]))

    def _read_ngrams(self, block: Block) -> Ngrams:
        fields, starts, sizes = _fields(block)
        rows = np.flatnonzero(sizes)
        starts, sizes, lines = starts[rows], sizes[rows], block.first_line + rows
        has_backoff = sizes == self._order + 2
        is_malformed = ~has_backoff & (sizes != self._order + 1)
        if is_malformed.any():
            raise RnnlmError(
                f"{place(block.source, lines[is_malformed.argmax()])}: expected a log-probability, "
                f"a {self._order}-gram and perhaps a back-off weight (a carriage return also ends a line); "
                "get a whole copy, or mend the line."
            )
        words = fields[starts[:, None] + np.arange(1, self._order + 1)]
        probabilities = fields[starts]
        probabilities[(words[:, -1] == BOS) & (probabilities == "-inf")] = "-99"  # it is never predicted
        backoffs = np.zeros(len(starts), np.float32)
        weights = fields[starts[has_backoff] + self._order + 1]
        backoffs[has_backoff] = _logarithms(weights.tolist(), lines[has_backoff], block.source)
        return Ngrams(self._ids_of(words), _logarithms(probabilities.tolist(), lines, block.source), backoffs)

    def _ids_of(self, words: np.ndarray) -> Ints:
        spellings = words.ravel().tolist()
        if self._order == 1:
            for word in spellings:
                self.ids.setdefault(word, len(self.ids))
        return np.fromiter(map(self.ids.get, spellings, repeat(_UNLISTED)), np.int32).reshape(words.shape)

    def read_heading(self, heading: _Heading) -> None:
        if self._order:
            self._close_section(heading)
        self._order += 1
        is_declared = self._order <= len(self.declared)
        expected = f"\\{self._order}-grams:" if is_declared else _END
        if heading.text == _END:
            # A file may leave out the sections of orders that it declares empty.
            while self._order <= len(self.declared):
                self._close_section(heading)
                self._order += 1
        elif heading.text != expected:
            raise RnnlmError(f"{heading.where}: by the header, {expected} belongs here; restore the file.")

    def _close_section(self, heading: _Heading) -> None:
        ngrams = Ngrams.joined(self._parts, self._order)
        self._parts = []
        declared = self.declared[self._order - 1]
        if len(ngrams) != declared:
            found = f"there are {len(ngrams):,}" if len(ngrams) else "they are missing"
            raise RnnlmError(
                f"{heading.where}: the header declares {declared:,} {self._order}-grams but {found}; "
                "get a whole copy, or correct the header if lines were removed on purpose."
            )
        is_reachable = (ngrams.ids != _UNLISTED).all(1)
        if not is_reachable.all():
            _log.warning(
                "%s: %d of the %d-grams above have a word that is not among the 1-grams, and are left out.",
                heading.where,
                np.count_nonzero(~is_reachable),
                self._order,
            )
            ngrams = ngrams.take(is_reachable)
        self.orders.append(ngrams)


def read_ngrams(path: Path) -> tuple[list[str], list[Ngrams]]:
    """The words in the order of the 1-grams, and the n-grams of each order as the file lists them."""
    pieces, reader = _headings_and_bodies(path), _ArpaReader()
    # All that comes before it is comment, however like the format it looks.
    if not any(isinstance(piece, _Heading) and piece.text == _DATA for piece in pieces):
        raise RnnlmError(f"{source_name(path)}: there is no {_DATA} line, so this is not an ARPA file; give one.")
    for piece in pieces:
        if isinstance(piece, Block):
            reader.read_body(piece)
            continue
        reader.read_heading(piece)
        if piece.text == _END:
            return list(reader.ids), reader.orders
    raise RnnlmError(
        f"{source_name(path)}: there is no {_END} line, so this is not a whole ARPA file; get a whole copy."
    )


def _lines(spellings: np.ndarray, ngrams: Ngrams) -> str:
    """A back-off of 0 is left out, but not from 1-grams: pyctcdecode knows only the words whose lines have one."""
    are_words = ngrams.ids.shape[1] == 1
    texts = map(" ".join, spellings[ngrams.ids].tolist())
    log_probs, backoffs = (np.maximum(values, LOG_ZERO) / LN_10 for values in (ngrams.log_probs, ngrams.backoffs))
    return "".join(
        f"{log_prob:.7g}\t{text}\t{backoff:.7g}\n" if backoff or are_words else f"{log_prob:.7g}\t{text}\n"
        for log_prob, text, backoff in zip(log_probs.tolist(), texts, backoffs.tolist())
    )


def write_ngrams(file: BinaryIO, words: list[str], counts: list[int], orders: Iterable[Iterable[Ngrams]]) -> None:
    """Each order comes in parts, so that only one part is text at a time."""
    spellings = np.array(words, object)
    file.write(f"{_DATA}\n".encode())
    file.writelines(f"ngram {order}={count}\n".encode() for order, count in enumerate(counts, 1))
    for order, parts in enumerate(orders, 1):
        file.write(f"\n\\{order}-grams:\n".encode())
        file.writelines(_lines(spellings, part).encode() for part in parts)
    file.write(f"\n{_END}\n".encode())
