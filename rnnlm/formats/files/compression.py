"""Compressed files, through xopen. It is imported only when it has work, so that plain text is read without it."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal

from rnnlm.errors import RnnlmError

COMPRESSED_SUFFIXES = (".gz", ".xz", ".bz2", ".zst")
_BUFFER_BYTES = 1 << 16
_SAMPLE_BYTES = 512  # in which every compressed file has a byte that text has not


class _View(io.RawIOBase):
    """Another stream's bytes without its name, since xopen would believe a suffix before the content.

    Closing a view leaves the stream open. Each decompressor has errors of its own, which become `OSError` here.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read1(len(buffer))
        except MemoryError:
            raise
        except Exception as error:
            raise OSError(str(error)) from error
        buffer[: len(data)] = data
        return len(data)


def _buffered_view(stream: BinaryIO) -> io.BufferedReader:
    view: Any = _View(stream)
    return io.BufferedReader(view, _BUFFER_BYTES)


def _is_plain_text(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)  # which lets the last character be cut
    except UnicodeDecodeError:
        return False
    return b"\0" not in start


def _xopen(file: BinaryIO, mode: Literal["rb", "wb"], source: object, compression: str | None = None) -> BinaryIO:
    try:
        from xopen import xopen
    except ModuleNotFoundError:
        raise RnnlmError(
            f"{source}: any file but plain UTF-8 text needs the Python package xopen; install it with pip."
        ) from None
    return xopen(file, mode, threads=0, format=compression)


@contextmanager
def decompressed(file: BinaryIO, source: object) -> Iterator[io.BufferedReader]:
    """The content of a file that may be compressed, whatever its name says."""
    stream = _buffered_view(file)
    if _is_plain_text(stream.peek()[:_SAMPLE_BYTES]):
        yield stream
    else:
        with _xopen(stream, "rb", source) as content:
            yield _buffered_view(content)


def compressing(file: BinaryIO, suffix: str, source: object) -> BinaryIO:
    """A writer into `file`, for one of `COMPRESSED_SUFFIXES`. Closing it leaves `file` open."""
    return _xopen(file, "wb", source, suffix.removeprefix("."))
