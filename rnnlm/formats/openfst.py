"""OpenFst's binary vector FST: the header that lattices and `G.fst` share, and the arcs of `G.fst`."""

import mmap
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnnlm.errors import RnnlmError

MAGIC = struct.pack("<i", 2125659606)
_MAX_STRING = 10_000
_STATE = struct.Struct("<fq")
_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])
Read = Callable[[int], bytes]


@dataclass(frozen=True)
class Header:
    arc_type: str
    start: int
    num_states: int


def unpack(read: Read, layout: str) -> tuple[Any, ...]:
    """Like all readers here, raises `ValueError` or `struct.error` for damaged data."""
    return struct.unpack(layout, read(struct.calcsize(layout)))


def _string(read: Read) -> str:
    (size,) = unpack(read, "<i")
    if not 0 <= size <= _MAX_STRING:
        raise ValueError("not a string")
    return read(size).decode(errors="replace")


def read_header(read: Read) -> Header:
    if read(4) != MAGIC or _string(read) != "vector":
        raise ValueError("not a vector FST")
    arc_type = _string(read)
    _, flags, _, start, num_states, _ = unpack(read, "<iiQqqq")
    for _ in range((flags & 3).bit_count()):  # symbol tables
        read(4), _string(read)
        for _ in range(unpack(read, "<qq")[1]):
            _string(read), read(8)
    if not -1 <= start < max(num_states, 0):
        raise ValueError("no such start state")
    return Header(arc_type, start, num_states)


def header_bytes(header: Header) -> bytes:
    strings = b"".join(struct.pack("<i", len(text)) + text.encode() for text in ("vector", header.arc_type))
    # Kaldi trusts the properties, and 3 claims nothing about the graph.
    return MAGIC + strings + struct.pack("<iiQqqq", 2, 0, 3, header.start, header.num_states, 0)


def mapped(path: Path) -> mmap.mmap:
    """An n-gram LM may be many gigabytes, of which rescoring reads little."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class Grammar:
    """`G.fst`."""

    def __init__(self, path: Path) -> None:
        self._offsets = []
        try:
            self._data = data = mapped(path)
            header = read_header(data.read)
            position = data.tell()
            for _ in range(header.num_states):
                self._offsets.append(position)
                position += _STATE.size + _ARC.itemsize * max(0, _STATE.unpack_from(data, position)[1])
            is_valid = header.arc_type == "standard" and header.start >= 0 and position <= len(data)
        except (ValueError, OverflowError, struct.error):
            is_valid = False
        if not is_valid:
            raise RnnlmError(
                f"{path}: this is not a whole vector FST; restore it, or run fstconvert --fst_type=vector."
            )
        self.start = header.start

    def state(self, state: int) -> tuple[float, dict[int, tuple[float, int]]]:
        """The final cost, and the cost and target of each output label's arc. Label 0 is the backoff arc."""
        final, count = _STATE.unpack_from(self._data, self._offsets[state])
        arcs = np.frombuffer(self._data, _ARC, max(0, count), self._offsets[state] + _STATE.size)
        arcs = arcs[(arcs["target"] >= 0) & (arcs["target"] < len(self._offsets))]
        return final, {label: (cost, target) for _, label, cost, target in arcs.tolist()}
