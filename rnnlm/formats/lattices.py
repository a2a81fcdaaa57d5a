"""Kaldi's lattice archives, binary or text, compact or not."""

import io
import math
import re
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.openfst import MAGIC, Header, header_bytes, read_header, unpack
from rnnlm.formats.text_file import DAMAGE, open_bytes

MAX_STATES = 50_000_000
_MAX_KEY = 4096
_MAX_ALIGNMENT = 50_000_000
_WEIGHTS = {"compactlattice44": "<ffi", "compactlattice84": "<ddi", "lattice4": "<ff", "lattice8": "<dd"}
_END = -1
Arc = tuple[int, int, int, float, float, bytes]  # source, target, word, graph cost, acoustic cost, alignment


@dataclass(frozen=True)
class Lattice:
    """Arrays over arcs. A final weight is an arc with no word into the extra state `end`, the highest."""

    key: str
    start: int
    end: int
    sources: Ints
    targets: Ints
    words: Ints  # 0 for none
    graph: Floats
    acoustic: Floats
    alignments: np.ndarray  # of `bytes`: transition ids as int32

    @classmethod
    def of(cls, key: str, start: int, arcs: list[Arc]) -> "Lattice":
        """From arcs whose target is -1 for a final weight."""
        columns = [np.array(column, kind) for column, kind in zip(zip(*arcs) if arcs else [()] * 6, "qqqddO")]
        sources, targets, *rest = columns
        end = int(max(start, sources.max(initial=0), targets.max(initial=0))) + 1
        return cls(key, max(0, start), end, sources, np.where(targets == _END, end, targets), *rest)

    def take(self, arcs: Ints) -> "Lattice":
        key, start, end, *columns = vars(self).values()
        return Lattice(key, start, end, *(column[arcs] for column in columns))

    def arcs(self) -> Iterator[Arc]:
        return zip(*(column.tolist() for column in list(vars(self).values())[3:]))


def _read_binary(file: io.BufferedReader) -> tuple[int, list[Arc]]:
    header, read = read_header(file.read), file.read
    weight_layout = struct.Struct(_WEIGHTS[header.arc_type])
    is_compact = header.arc_type.startswith("compact")
    arcs: list[Arc] = []

    def weight() -> tuple[float, float, bytes]:
        graph, acoustic, *length = weight_layout.unpack(read(weight_layout.size))
        if length and not 0 <= length[0] <= _MAX_ALIGNMENT:
            raise ValueError("not an alignment")
        return graph, acoustic, read(4 * length[0]) if length else b""

    for state in range(header.num_states):
        if (final := weight())[0] != math.inf:
            arcs.append((state, _END, 0, *final))
        for _ in range(unpack(read, "<q")[0]):
            label, word = struct.unpack("<4si", read(8))
            graph, acoustic, alignment = weight()
            (target,) = struct.unpack("<i", read(4))
            if not 0 <= target < header.num_states:
                raise ValueError("no such state")
            arcs.append((state, target, word, graph, acoustic, alignment if is_compact or not any(label) else label))
    return header.start, arcs if header.start >= 0 else []


def _text_arc(fields: list[bytes]) -> Arc:
    graph, acoustic, *ids = fields.pop().split(b",") if b"," in fields[-1] else (b"0", b"0")
    alignment = [int(value) for value in b"".join(ids).split(b"_") if value]
    source, *rest = numbers = list(map(int, fields))
    if len(rest) == 3:  # not compact: a transition id comes before the word
        alignment += filter(None, [rest.pop(1)])
    if min(numbers) < 0 or max(numbers) >= 2**31 or max(numbers[:2]) >= MAX_STATES:
        raise ValueError("no such state")
    target, word = rest or (_END, 0)
    return source, target, word, float(graph), float(acoustic), array("i", alignment).tobytes()


def _read_text(file: io.BufferedReader) -> tuple[int, list[Arc]]:
    arcs = []
    while fields := (line := file.readline()).split():
        arcs.append(_text_arc(fields))
    if not line:
        raise ValueError("no blank line at the end")
    return arcs[0][0] if arcs else -1, arcs


def _read_key(file: io.BufferedReader) -> bytes:
    """With the white space that ends it."""
    key = b""
    while (character := file.read(1)) and len(key) < _MAX_KEY:
        key = (key + character).lstrip()
        if key and character.isspace():
            break
    return key.removeprefix(b"\xef\xbb\xbf")


def read_lattices(path: Path) -> Iterator[Lattice]:
    with open_bytes(path) as file:
        name = ""
        while True:
            where = f"after utterance {quoted(name, 80)}" if name else "before its first utterance"
            try:
                if not (key := _read_key(file)):
                    return
                name = key.strip().decode(errors="surrogateescape")
                where = f"in utterance {quoted(name, 80)}"
                if file.peek(1)[:1] == MAGIC[:1]:
                    start, arcs = _read_binary(file)
                elif key.endswith(b"\n") or re.fullmatch(rb"\s*\n", file.readline(_MAX_KEY)):
                    start, arcs = _read_text(file)
                else:
                    raise ValueError("not a lattice")
                lattice = Lattice.of(name, start, arcs)
                if (lattice.words < 0).any() or not (lattice.graph + lattice.acoustic > -math.inf).all():
                    raise ValueError("not a word or a cost")
            except (*DAMAGE, ValueError, KeyError, OverflowError, struct.error):
                raise RnnlmError(
                    f"{path}: the archive is cut short or damaged {where}; decode that job again."
                ) from None
            yield lattice


def _by_state(lattice: Lattice) -> list[tuple[list[Arc], Arc | None]]:
    """Each state's arcs and final weight."""
    arcs: list[list[Arc]] = [[] for _ in range(lattice.end if len(lattice.words) else 0)]
    finals: dict[int, Arc] = {}
    for arc in lattice.arcs():
        if arc[1] == lattice.end:
            finals[arc[0]] = arc
        else:
            arcs[arc[0]].append(arc)
    return [(outgoing, finals.get(state)) for state, outgoing in enumerate(arcs)]


def lattice_bytes(lattice: Lattice, binary: bool) -> bytes:
    """One entry of an archive, as a CompactLattice. The start must be state 0, and a state has one final weight."""
    states = _by_state(lattice)
    parts = [f"{lattice.key} ".encode(errors="surrogateescape")]
    if not binary:
        for outgoing, final in states:
            for source, target, word, graph, acoustic, alignment in [*outgoing, *filter(None, [final])]:
                head = source if target == lattice.end else f"{source}\t{target}\t{word}"
                parts.append(
                    f"\n{head}\t{graph:.7g},{acoustic:.7g},{'_'.join(map(str, array('i', alignment)))}".encode()
                )
        return b"".join(parts) + b"\n\n"
    parts.append(header_bytes(Header("compactlattice44", 0 if states else -1, len(states))))
    for outgoing, final in states:
        graph, acoustic, alignment = final[3:] if final else (math.inf, math.inf, b"")
        parts += struct.pack("<ffi", graph, acoustic, len(alignment) // 4), alignment, struct.pack("<q", len(outgoing))
        for _, target, word, graph, acoustic, alignment in outgoing:
            parts.append(struct.pack("<iiffi", word, word, graph, acoustic, len(alignment) // 4))
            parts += alignment, struct.pack("<i", target)
    return b"".join(parts)
