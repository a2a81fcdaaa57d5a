"""The one reader of text files, so that a word is the same word in every command and locale."""

import codecs
import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.compression import decompressed
from rnnlm.formats.files.encoding import KEEP_BAD_BYTES
from rnnlm.formats.files.kinds import FST, KALDI_BINARY, SENTENCEPIECE, SIGNATURE_BYTES, refuse_wrong_kind

STANDARD_INPUT = Path("-")
MAX_LINE_CHARACTERS = 100_000_000
BLOCK_CHARACTERS = 1 << 22

_BYTE_ORDER_MARK = "\ufeff"
# What `str.split` takes for white space, and Kaldi does not.
_ODD_SPACES = [letter for letter in map(chr, range(0x1C, 0x3001)) if letter.isspace() and letter != " "]
_ODD_ASCII_SPACES = [letter for letter in _ODD_SPACES if letter.isascii()]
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
        odd_spaces = _ODD_ASCII_SPACES if self.text.isascii() else _ODD_SPACES
        return split_words if any(space in self.text for space in odd_spaces) else str.split

    def place_of(self, position: int) -> str:
        """The file and the line of one character of the text."""
        return place(self.source, self.first_line + self.text.count("\n", 0, position))


def source_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def is_stream(path: Path) -> bool:
    """Whether this is `-`, a pipe or a terminal, which can be read only once."""
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device() or path.is_socket()


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """A file's content, decompressed if need be. Failures to read it, inside the block too, become our error."""
    source = source_name(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            content = stack.enter_context(decompressed(file, source))
            refuse_wrong_kind(source, content.peek(SIGNATURE_BYTES), FST, KALDI_BINARY, SENTENCEPIECE)
            yield content
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise RnnlmError(f"{source}: cannot be read ({error.strerror}); check the path.") from None
    except BrokenPipeError:  # which is no fault of this file
        raise
    except (OSError, UnicodeError) as error:
        raise RnnlmError(f"{source}: the file is damaged or cut short ({error}); get a whole copy.") from None


def _encoding_of(content: io.BufferedReader, source: str, named: str | None) -> str:
    """The one that a byte-order mark shows, or else the one that the user named, or else UTF-8."""
    start = content.peek(SIGNATURE_BYTES)
    if named is None or start[:1] != b"\0":  # big-endian UTF-16 with no mark can start as Kaldi's binary files do
        refuse_wrong_kind(source, start)
    # Its other answers are guesses about a file that has no mark.
    detected = json.detect_encoding(start)
    if detected in ("utf-8-sig", "utf-16", "utf-32"):
        return detected
    return named or "utf-8"


def _check_characters(block: Block, encoding: str | None, keep_bad_bytes: bool) -> None:
    how_to_decode = "name its encoding with --encoding" if encoding else "convert it first, for instance with iconv"
    # Bad bytes were let through, so that the error can name their line.
    if not keep_bad_bytes and not block.text.isascii():
        try:
            block.text.encode()
        except UnicodeEncodeError as error:
            expected = (encoding or "utf-8").upper()
            raise RnnlmError(f"{block.place_of(error.start)}: this is not {expected} text; {how_to_decode}.") from None
    if "\0" in block.text:
        where = block.place_of(block.text.index("\0"))
        raise RnnlmError(
            f"{where}: there is a NUL byte; remove those with tr -d '\\000', or if the file is UTF-16, {how_to_decode}."
        )


def _without_marks(text: str, keep_inner_marks: bool) -> str:
    """Joining files with `cat` or `paste` leaves their byte-order marks all through the result."""
    if keep_inner_marks:
        return text.removeprefix(_BYTE_ORDER_MARK).replace("\n" + _BYTE_ORDER_MARK, "\n")
    return text.replace(_BYTE_ORDER_MARK, "")


def _full_pieces(content: io.BufferedReader, encoding: str) -> Iterator[str]:
    file = io.TextIOWrapper(content, encoding=encoding, errors=KEEP_BAD_BYTES, newline=None)
    try:
        while text := file.read(BLOCK_CHARACTERS):
            yield text + file.readline(MAX_LINE_CHARACTERS)
    finally:
        if not content.closed:
            file.detach()  # or it would close standard input


def _arriving_pieces(content: io.BufferedReader, encoding: str) -> Iterator[str]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(KEEP_BAD_BYTES), translate=True)
    unfinished = ""
    while len(unfinished) < MAX_LINE_CHARACTERS and (data := content.read1(BLOCK_CHARACTERS)):
        whole_lines, newline, rest = decoder.decode(data).rpartition("\n")
        if newline:
            yield unfinished + whole_lines + newline
            unfinished = ""
        unfinished += rest
    unfinished += decoder.decode(b"", final=True)
    if unfinished:
        yield unfinished


def read_blocks(
    path: Path,
    encoding: str | None = None,
    *,
    as_lines_arrive: bool = False,
    keep_inner_marks: bool = False,
    keep_bad_bytes: bool = False,
) -> Iterator[Block]:
    """Stream a file, whatever its compression, byte-order mark and line ends. Give `encoding` if users can name it.

    `as_lines_arrive` does not wait for a pipe to fill a block, so that each line can be answered before the next.
    `keep_inner_marks` is for another program's words, which may differ by nothing but a byte-order mark.
    `keep_bad_bytes` is for files that hold the names of other files, which need not be UTF-8.
    """
    source, first_line = source_name(path), 1
    read_pieces = _arriving_pieces if as_lines_arrive else _full_pieces
    with open_bytes(path) as content:
        for text in read_pieces(content, _encoding_of(content, source, encoding)):
            last_line_start = text.rfind("\n") + 1
            if len(text) - last_line_start >= MAX_LINE_CHARACTERS:
                where = Block(source, first_line, text).place_of(last_line_start)
                raise RnnlmError(
                    f"{where}: the line is over {MAX_LINE_CHARACTERS:,} characters; put one sentence on a line."
                )
            text = _without_marks(text, keep_inner_marks)
            if text and not text.endswith("\n"):
                text += "\n"
            block = Block(source, first_line, text)
            _check_characters(block, encoding, keep_bad_bytes)
            first_line += text.count("\n")
            yield block


def read_lines(
    path: Path, *, keep_inner_marks: bool = False, keep_bad_bytes: bool = False
) -> Iterator[tuple[int, str]]:
    for block in read_blocks(path, keep_inner_marks=keep_inner_marks, keep_bad_bytes=keep_bad_bytes):
        yield from block.numbered_lines()


def read_rows(path: Path, *, keep_inner_marks: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    for number, line in read_lines(path, keep_inner_marks=keep_inner_marks):
        if fields := split_words(line):
            yield number, fields
