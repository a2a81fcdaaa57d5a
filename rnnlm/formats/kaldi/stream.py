"""Kaldi's serialisation of tokens, numbers, vectors and matrices, in binary and in text."""

import mmap
import re
import struct
from pathlib import Path
from typing import BinaryIO, NoReturn

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.kinds import KALDI_BINARY, SIGNATURE_BYTES, refuse_wrong_kind

BINARY_MARK = b"\0B"
_TOKEN = re.compile(rb"\s*(\S{1,1000})(?:\s|\Z)")
_BRACKETS = re.compile(rb"\s*\[([^\]]*)\]")
_INTEGERS_BY_SIZE = {b"\x04": "<i", b"\x08": "<q"}
_REALS_BY_SIZE = {b"\x04": "<f", b"\x08": "<d"}
_REAL_TYPES = {"F": "<f4", "D": "<f8"}


class Reader:
    """Reads the items of one object. Declared sizes are checked against the data before anything is allocated."""

    def __init__(self, data: bytes | mmap.mmap, source: object) -> None:
        refuse_wrong_kind(source, data[:SIGNATURE_BYTES], KALDI_BINARY)
        self.data = data
        self.source = source
        self.binary = data[:2] == BINARY_MARK
        self.position = len(BINARY_MARK) if self.binary else 0

    @classmethod
    def open(cls, path: Path) -> "Reader":
        try:
            data = path.read_bytes()
        except OSError as error:
            raise RnnlmError(f"{path}: cannot be read ({error.strerror}); check the path.") from None
        return cls(data, path)

    def fail(self, problem: str) -> NoReturn:
        raise RnnlmError(
            f"{self.source}: {problem} at byte {self.position}, so the file is cut short, damaged or of another kind; "
            "restore it or make it again."
        )

    def peek_token(self) -> str:
        match = _TOKEN.match(self.data, self.position)
        return match[1].decode(errors="replace") if match else ""

    def token(self) -> str:
        match = _TOKEN.match(self.data, self.position)
        if not match:
            self.fail("expected a token")
        self.position = match.end()
        return match[1].decode(errors="replace")

    def fail_to_find(self, token: str) -> NoReturn:
        found = self.peek_token()
        self.fail(f"expected {token} but found {quoted(found, 20) if found else 'nothing'}")

    def expect(self, token: str) -> None:
        if self.peek_token() != token:
            self.fail_to_find(token)
        self.token()

    def line(self) -> str:
        end = self.data.find(b"\n", self.position)
        if end < 0:
            self.fail("expected a line")
        text, self.position = self.data[self.position : end], end + 1
        return text.decode(errors="replace").strip()

    def bare(self, dtype: str, count: int) -> np.ndarray:
        """A read-only view of `count` binary values that have no size byte."""
        size = count * np.dtype(dtype).itemsize
        if not 0 <= size <= len(self.data) - self.position:
            self.fail(f"expected {count} values")
        values = np.frombuffer(self.data, dtype, count, self.position)
        self.position += size
        return values

    def _sized(self, layouts: dict[bytes, str]) -> int | float:
        """A binary number, which follows one byte that gives its size."""
        layout = layouts.get(self.data[self.position : self.position + 1])
        if layout is None or self.position + 1 + struct.calcsize(layout) > len(self.data):
            self.fail("expected a number")
        (value,) = struct.unpack_from(layout, self.data, self.position + 1)
        self.position += 1 + struct.calcsize(layout)
        return value

    def integer(self) -> int:
        if self.binary:
            return int(self._sized(_INTEGERS_BY_SIZE))
        try:
            return int(self.token())
        except ValueError:
            self.fail("expected a whole number")

    def integer_pair(self) -> tuple[int, int]:
        return self.integer(), self.integer()

    def real(self) -> float:
        if self.binary:
            return self._sized(_REALS_BY_SIZE)
        try:
            return float(self.token())
        except ValueError:
            self.fail("expected a number")

    def boolean(self) -> bool:
        value = chr(self.bare("u1", 1)[0]) if self.binary else self.token()
        if value not in ("T", "F"):
            self.fail("expected T or F")
        return value == "T"

    def _bracketed(self) -> bytes:
        match = _BRACKETS.match(self.data, self.position)
        if not match:
            self.fail("expected numbers in [ ]")
        self.position = match.end()
        return match[1]

    def _parsed(self, text: bytes, dtype: str) -> np.ndarray:
        try:
            with np.errstate(over="ignore"):
                return np.array(text.split(), dtype=dtype)
        except (ValueError, OverflowError):
            self.fail("expected only numbers in [ ]")

    def integers(self) -> Ints:
        if not self.binary:
            return self._parsed(self._bracketed(), "i8")
        return self.bare("<i4", self.integer()).astype(np.int64)

    def vector(self) -> Floats:
        if not self.binary:
            return self._parsed(self._bracketed(), "f4")
        kind = self.token()
        if kind not in ("FV", "DV"):
            self.fail("expected a vector")
        return self._reals(kind, self.integer())

    def _reals(self, kind: str, count: int) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.bare(_REAL_TYPES[kind[0]], count).astype(np.float32)

    def matrix(self) -> Floats:
        if not self.binary:
            rows = [self._parsed(row, "f4") for row in re.split(rb"[\n\r;]", self._bracketed()) if row.strip()]
            if len({len(row) for row in rows}) > 1:
                self.fail("the rows of a matrix differ in length")
            return np.stack(rows) if rows else np.zeros((0, 0), np.float32)
        kind = self.token()
        if kind in ("CM", "CM2", "CM3"):
            with np.errstate(over="ignore", invalid="ignore"):
                return self._compressed_matrix(kind).astype(np.float32, order="C")
        if kind not in ("FM", "DM"):
            self.fail("expected a matrix")
        num_rows, num_columns = self._shape(*self.integer_pair())
        return self._reals(kind, num_rows * num_columns).reshape(num_rows, num_columns)

    def _shape(self, rows: int, columns: int) -> tuple[int, int]:
        is_empty = rows == 0 and columns == 0
        if not is_empty and min(rows, columns) <= 0:
            self.fail(f"a matrix cannot be {rows} x {columns}")
        return rows, columns

    def _compressed_matrix(self, kind: str) -> Floats:
        """CM2 and CM3 spread 16 or 8 bits evenly over one range. CM has a byte on a scale for each column."""
        low, span = self.bare("<f4", 2)
        rows, columns = self._shape(*self.bare("<i4", 2).tolist())
        if kind != "CM":
            codes = self.bare("<u2" if kind == "CM2" else "u1", rows * columns).reshape(rows, columns)
            return low + span / np.iinfo(codes.dtype).max * codes
        # A column's scale is linear between its least value, its two quartiles and its greatest.
        knots = low + span / 65535 * self.bare("<u2", 4 * columns).reshape(columns, 4)
        codes = self.bare("u1", rows * columns).reshape(columns, rows)
        decoded = [np.interp(column, [0, 64, 192, 255], values) for column, values in zip(codes, knots)]
        return np.reshape(decoded, (columns, rows)).T


class Writer:
    """Writes the items of one object, starting with the binary mark if it is binary."""

    def __init__(self, file: BinaryIO, binary: bool = True) -> None:
        self.file = file
        self.binary = binary
        if binary:
            file.write(BINARY_MARK)

    def token(self, token: str) -> None:
        self.file.write(f"{token} ".encode())

    def line(self, text: str = "") -> None:
        self.file.write(f"{text}\n".encode())

    def integer(self, value: int) -> None:
        self.file.write(struct.pack("<bi", 4, value) if self.binary else f"{value} ".encode())

    def integer_pair(self, values: tuple[int, int]) -> None:
        for value in values:
            self.integer(value)

    def real(self, value: float) -> None:
        self.file.write(struct.pack("<bf", 4, value) if self.binary else f"{value:.9g} ".encode())

    def boolean(self, value: bool) -> None:
        letter = "T" if value else "F"
        if self.binary:
            self.file.write(letter.encode())
        else:
            self.token(letter)

    def integers(self, values: Ints) -> None:
        if self.binary:
            self.integer(len(values))
            self.file.write(values.astype("<i4").tobytes())
        else:
            self.line(f"[ {' '.join(map(str, values.tolist()))} ]")

    def vector(self, values: Floats) -> None:
        if self.binary:
            self._binary_reals("FV", values)
        else:
            self.line(f" [ {_as_text(values)} ]")

    def matrix(self, values: Floats) -> None:
        if self.binary:
            self._binary_reals("FM", values)
        else:
            self.line(" [\n" + "\n".join(f"  {_as_text(row)}" for row in values) + " ]")

    def _binary_reals(self, kind: str, values: Floats) -> None:
        self.token(kind)
        for size in values.shape:
            self.integer(size)
        self.file.write(np.ascontiguousarray(values, "<f4").reshape(-1).data)


def _as_text(values: Floats) -> str:
    # Nine digits give back the same float32.
    return " ".join(f"{value:.9g}" for value in values.tolist())
