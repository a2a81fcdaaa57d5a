"""The one reader of text files, so that a word is the same word in every command and locale."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from rnnlm.errors import RnnlmError, place

STANDARD_INPUT = Path("-")
COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2")
MAX_LINE_CHARACTERS = 100_000_000
BLOCK_CHARACTERS = 1 << 22
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)  # what reading a damaged compressed file raises

_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"\xfd7zXZ\x00": lzma.open, rb"BZh[1-9]1AY&SY": bz2.open}
# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# What Python splits on besides ASCII's white space.
_ODD_SPACES = [letter for letter in map(chr, range(0x1C, 0x3001)) if letter.isspace() and letter != " "]
_WORD = re.compile(r"[^ \t\n\r\f\v]+")


def split_words(line: str) -> list[str]:
    """Split on ASCII white space only: a no-break space is part of a word, as it is for Kaldi's programs."""
    # The only white space in a printable line is the blank, so the quicker `split` is safe.
    return line.split() if line.isprintable() else _WORD.findall(line)


@dataclass(frozen=True)
class Block:
    """Whole lines of a file, each ended by a newline."""

    source: str
    first_line: int
    text: str

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.text.split("\n")[:-1], self.first_line)

    def splitter(self) -> Callable[[str], list[str]]:
        """`split_words`, or the quicker `str.split` if that does the same on this text."""
        odd_spaces = _ODD_SPACES[:4] if self.text.isascii() else _ODD_SPACES
        return split_words if any(space in self.text for space in odd_spaces) else str.split


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """A file's content, decompressed if need be. Failures to read it, inside the block too, become our error."""
    source = source_name(path)
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            if not hasattr(raw, "peek"):
                raw = io.BufferedReader(raw)
            for magic, decompress in _DECOMPRESSORS.items():
                if re.match(magic, raw.peek(10)):
                    raw = io.BufferedReader(stack.enter_context(decompress(raw)))
                    break
            yield raw
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise RnnlmError(f"{source}: cannot be read ({error.strerror}); check the path.") from None
    except (*DAMAGE, UnicodeError) as error:
        raise RnnlmError(f"{source}: the file is damaged or cut short ({error}); get a whole copy.") from None


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    with open_bytes(path) as raw:
        start = raw.peek(4)
        encoding = next((name for marks, name in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), encoding)
        # Bad bytes are let through as surrogates, so that the error can name their line.
        text = io.TextIOWrapper(raw, encoding=encoding, errors="surrogateescape", newline=None)
        try:
            yield text
        finally:
            text.detach()


def _checked(source: str, first_line: int, text: str, encoding: str | None) -> Block:
    bad = text.find("\0")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            bad = error.start
    if bad >= 0:
        where = place(source, first_line + text.count("\n", 0, bad))
        remedy = "name its encoding with --encoding" if encoding else "convert it first, for instance with iconv"
        raise RnnlmError(f"{where}: this is not {(encoding or 'utf-8').upper()} text; {remedy}.")
    # Joining files leaves byte-order marks at the start of later lines too.
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
    return Block(source, first_line, text if text.endswith("\n") or not text else text + "\n")


def read_blocks(path: Path, encoding: str | None = None) -> Iterator[Block]:
    """Stream a file, whatever its compression, byte-order mark and line ends. Give `encoding` if users can name it."""
    source, line = source_name(path), 1
    with _open_text(path, encoding or "utf-8") as file:
        while text := file.read(BLOCK_CHARACTERS):
            rest = file.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                where = place(source, line + text.count("\n"))
                raise RnnlmError(
                    f"{where}: the line is over {MAX_LINE_CHARACTERS:,} characters; put one sentence on a line."
                )
            block = _checked(source, line, text + rest, encoding)
            line += block.text.count("\n")
            yield block


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    for block in read_blocks(path):
        yield from block.numbered_lines()


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    for number, line in read_lines(path):
        if fields := split_words(line):
            yield number, fields
