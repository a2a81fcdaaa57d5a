"""OpenFst's binary files: the header that every type of FST has, and the arcs of a `G.fst` that stays on disk."""

import mmap
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.encoding import from_bytes, to_bytes
from rnnlm.formats.files.kinds import FST, check_file_kind
from rnnlm.formats.symbols import MAX_WORDS

MAGIC = struct.pack("<i", 2125659606)
STANDARD_ARCS = "standard"
ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])
VECTOR_STATE = struct.Struct("<fq")  # its final cost, and how many arcs follow
Read = Callable[[int], bytes]

_TABLE_MAGIC = struct.pack("<i", 2125658996)
_MAX_STRING = 10_000
_NUMBERS = "<iiQqqq"  # version, flags, properties, start, states, arcs
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _IS_ALIGNED = 1, 2, 4
# Readers trust an FST's properties. These say what its type can do, and claim nothing about its arcs.
_EXPANDED, _MUTABLE = 1, 2
_VERSION_AND_PROPERTIES = {"vector": (2, _EXPANDED | _MUTABLE), "const": (2, _EXPANDED), "ngram": (4, _EXPANDED)}


@dataclass(frozen=True)
class Header:
    arc_type: str
    start: int
    num_states: int
    num_arcs: int = 0  # only the const type fills this in
    fst_type: str = "vector"
    output_symbols: dict[str, int] | None = None
    is_aligned: bool = False


def unpack(read: Read, layout: str) -> tuple[Any, ...]:
    """Like all readers here, raises `ValueError` or `struct.error` for damaged data."""
    return struct.unpack(layout, read(struct.calcsize(layout)))


def _read_string(read: Read) -> str:
    (size,) = unpack(read, "<i")
    if not 0 <= size <= _MAX_STRING:
        raise ValueError("not a string")
    return from_bytes(read(size))


def _read_symbol_table(read: Read) -> dict[str, int]:
    if read(4) != _TABLE_MAGIC:
        raise ValueError("not a symbol table")
    _read_string(read)  # its name
    _, size = unpack(read, "<qq")
    ids: dict[str, int] = {}
    for _ in range(size):
        word = _read_string(read)
        (index,) = unpack(read, "<q")
        if not 0 <= index <= MAX_WORDS:
            raise ValueError("not an id")
        ids.setdefault(word, index)
    return ids


def read_any_header(read: Read) -> Header:
    if read(4) != MAGIC:
        raise ValueError("not an FST")
    fst_type, arc_type = _read_string(read), _read_string(read)
    version, flags, _, start, num_states, num_arcs = unpack(read, _NUMBERS)
    if flags & _HAS_INPUT_SYMBOLS:
        _read_symbol_table(read)
    output_symbols = _read_symbol_table(read) if flags & _HAS_OUTPUT_SYMBOLS else None
    is_aligned = bool(flags & _IS_ALIGNED) or (fst_type == "const" and version == 1)
    return Header(arc_type, start, num_states, num_arcs, fst_type, output_symbols, is_aligned)


def read_header(read: Read) -> Header:
    """That of a vector FST, as a lattice is."""
    header = read_any_header(read)
    if header.fst_type != "vector":
        raise ValueError("not a vector FST")
    if not -1 <= header.start < max(header.num_states, 0):
        raise ValueError("no such start state")
    return header


def _string_bytes(text: str) -> bytes:
    data = to_bytes(text)
    return struct.pack("<i", len(data)) + data


def _symbol_table_bytes(ids: Mapping[str, int]) -> bytes:
    next_free_id = max(ids.values(), default=-1) + 1
    entries = b"".join(_string_bytes(word) + struct.pack("<q", index) for word, index in ids.items())
    return _TABLE_MAGIC + _string_bytes("words") + struct.pack("<qq", next_free_id, len(ids)) + entries


def header_bytes(header: Header) -> bytes:
    version, properties = _VERSION_AND_PROPERTIES[header.fst_type]
    flags, table = 0, b""
    if header.output_symbols is not None:
        flags, table = _HAS_OUTPUT_SYMBOLS, _symbol_table_bytes(header.output_symbols)
    numbers = struct.pack(_NUMBERS, version, flags, properties, header.start, header.num_states, header.num_arcs)
    return MAGIC + _string_bytes(header.fst_type) + _string_bytes(header.arc_type) + numbers + table


def mapped(path: Path) -> mmap.mmap:
    """An n-gram LM may be many gigabytes, of which rescoring reads little."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@contextmanager
def reading_fst(path: Path) -> Iterator[None]:
    """Put this round the reading of an FST file, so that whatever is wrong with it becomes our error."""
    check_file_kind(path, FST)
    try:
        yield
    except (ValueError, OverflowError, struct.error):
        raise RnnlmError(f"{path}: this is not a whole FST; restore it, or unpack its model again.") from None


def read_output_symbols(path: Path) -> dict[str, int] | None:
    with reading_fst(path), path.open("rb") as file:
        return read_any_header(file.read).output_symbols


def vector_state_positions(data: bytes | mmap.mmap, position: int, num_states: int) -> list[int]:
    """Where the record of each state of a vector FST starts, given the first; and then where the last one ends."""
    positions = [position]
    for _ in range(num_states):
        _, num_arcs = VECTOR_STATE.unpack_from(data, position)
        position += VECTOR_STATE.size + ARC.itemsize * num_arcs
        if num_arcs < 0 or position > len(data):
            raise ValueError("cut short")
        positions.append(position)
    return positions
