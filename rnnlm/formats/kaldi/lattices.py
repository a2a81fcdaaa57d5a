"""Kaldi's lattice archives, binary or text, compact or not."""

import io
import math
import struct
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.encoding import from_bytes
from rnnlm.formats.files.text import open_bytes
from rnnlm.formats.fst.openfst import MAGIC, read_header, unpack

FINAL = -1  # the target of an arc that stands for a final weight
_NO_START = -1
_MAX_ID = 2**31 - 1
_MAX_KEY_BYTES = 4096
_MAX_FRAMES = 10_000_000
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_COST_LAYOUTS = {"compactlattice44": "ff", "compactlattice84": "dd", "lattice4": "ff", "lattice8": "dd"}
_INT, _COUNT = struct.Struct("<i"), struct.Struct("<q")


class Arc(NamedTuple):
    source: int
    target: int
    word: int = 0  # 0 for none
    graph: float = 0.0
    acoustic: float = 0.0
    alignment: bytes = b""  # transition ids, as int32


@dataclass(frozen=True)
class Lattice:
    """Arrays over arcs. A final weight is an arc with no word into the extra state `end`, the highest."""

    key: str
    start: int
    end: int
    sources: Ints
    targets: Ints
    words: Ints
    graph: Floats
    acoustic: Floats
    alignments: np.ndarray  # of `bytes`

    @classmethod
    def of(cls, key: str, start: int, arcs: list[Arc]) -> "Lattice":
        """States are numbered again without gaps, so that memory never depends on how high their numbers were."""
        columns = list(zip(*arcs)) or [()] * len(Arc._fields)
        sources, targets, words = np.array(columns[:3], np.int64)
        graph, acoustic = np.array(columns[3:5], np.float64)
        is_final = targets == FINAL
        states = np.unique(np.concatenate([[start], sources, targets[~is_final]]))
        return cls(
            key,
            start=int(np.searchsorted(states, start)),
            end=len(states),
            sources=np.searchsorted(states, sources),
            targets=np.where(is_final, len(states), np.searchsorted(states, targets)),
            words=words,
            graph=graph,
            acoustic=acoustic,
            alignments=np.array(columns[5], object),
        )

    @property
    def num_states(self) -> int:
        return self.end + 1

    @property
    def num_arcs(self) -> int:
        return len(self.sources)

    def costs(self, acoustic_scale: float) -> Floats:
        return self.graph + acoustic_scale * self.acoustic

    def take(self, arcs: Ints) -> "Lattice":
        return replace(
            self,
            sources=self.sources[arcs],
            targets=self.targets[arcs],
            words=self.words[arcs],
            graph=self.graph[arcs],
            acoustic=self.acoustic[arcs],
            alignments=self.alignments[arcs],
        )

    def arcs(self) -> Iterator[Arc]:
        columns = (self.sources, self.targets, self.words, self.graph, self.acoustic, self.alignments)
        return map(Arc._make, zip(*(column.tolist() for column in columns)))


def _read_alignment(file: io.BufferedReader, frames: int) -> bytes:
    if not 0 <= frames <= _MAX_FRAMES:
        raise ValueError("not an alignment")
    return file.read(_INT.size * frames)


def _read_compact_arcs(file: io.BufferedReader, num_states: int, costs: str) -> Iterator[Arc]:
    """Each weight has an alignment in it. `costs` is the layout of its two costs."""
    final_weight, arc_start = struct.Struct(f"<{costs}i"), struct.Struct(f"<ii{costs}i")
    for state in range(num_states):
        graph, acoustic, frames = final_weight.unpack(file.read(final_weight.size))
        alignment = _read_alignment(file, frames)
        if graph != math.inf:
            yield Arc(state, FINAL, 0, graph, acoustic, alignment)
        (num_arcs,) = _COUNT.unpack(file.read(_COUNT.size))
        for _ in range(num_arcs):
            _, word, graph, acoustic, frames = arc_start.unpack(file.read(arc_start.size))
            alignment = _read_alignment(file, frames)
            (target,) = _INT.unpack(file.read(_INT.size))
            if not 0 <= target < num_states:
                raise ValueError("no such state")
            yield Arc(state, target, word, graph, acoustic, alignment)


def _read_plain_arcs(file: io.BufferedReader, num_states: int, costs: str) -> Iterator[Arc]:
    """An arc's input label is one transition id, or 0."""
    for state in range(num_states):
        graph, acoustic, num_arcs = unpack(file.read, f"<{costs}q")
        if graph != math.inf:
            yield Arc(state, FINAL, 0, graph, acoustic)
        for _ in range(num_arcs):
            transition_id, word, graph, acoustic, target = unpack(file.read, f"<ii{costs}i")
            if not 0 <= target < num_states:
                raise ValueError("no such state")
            alignment = b"" if transition_id == 0 else _INT.pack(transition_id)
            yield Arc(state, target, word, graph, acoustic, alignment)


def _read_binary(file: io.BufferedReader, key: str) -> Lattice:
    header = read_header(file.read)
    read_arcs = _read_compact_arcs if header.arc_type.startswith("compact") else _read_plain_arcs
    arcs = list(read_arcs(file, header.num_states, _COST_LAYOUTS[header.arc_type]))
    if header.start == _NO_START:
        return Lattice.of(key, 0, [])
    return Lattice.of(key, header.start, arcs)


def _parse_weight(field: bytes) -> tuple[float, float, list[int]]:
    """`GRAPH,ACOUSTIC`, and in a compact lattice then `,ID_ID_ID`."""
    graph, _, rest = field.partition(b",")
    acoustic, _, ids = rest.partition(b",")
    return float(graph), float(acoustic), [int(index) for index in ids.split(b"_") if index]


def _parse_arc(fields: list[bytes]) -> Arc:
    """`STATE` if it is final, `SOURCE TARGET WORD`, or `SOURCE TARGET TRANSITION_ID WORD`; then the weight, if any."""
    if b"," in fields[-1]:
        labels, weight = fields[:-1], fields[-1]
    else:
        labels, weight = fields, b"0,0"
    graph, acoustic, alignment = _parse_weight(weight)
    numbers = [int(label) for label in labels]
    if not all(0 <= number <= _MAX_ID for number in numbers):
        raise ValueError("not a state or a label")
    if len(numbers) == 1:
        source, target, word = numbers[0], FINAL, 0
    elif len(numbers) == 3:
        source, target, word = numbers
    else:
        source, target, transition_id, word = numbers
        if transition_id != 0:
            alignment.append(transition_id)
    return Arc(source, target, word, graph, acoustic, array("i", alignment).tobytes())


def _has_no_loose_end(arcs: list[Arc]) -> bool:
    """Whether every arc leads to a state that is final or has arcs, as it would not if lines had been lost."""
    described = {arc.source for arc in arcs}
    return bool(arcs) and all(arc.target == FINAL or arc.target in described for arc in arcs)


def _read_text(file: io.BufferedReader, key: str) -> Lattice:
    """A blank line ends it. Some tools leave out the last one of an archive."""
    arcs = []
    for line in file:
        if line.isspace():
            break
        if not line.endswith(b"\n"):
            raise ValueError("it ends in the middle of a line")
        arcs.append(_parse_arc(line.split()))
    else:
        if not _has_no_loose_end(arcs):
            raise ValueError("it ends in the middle of a lattice")
    start = arcs[0].source if arcs else 0
    return Lattice.of(key, start, arcs)


def _read_key(file: io.BufferedReader) -> bytes:
    """With the one character of white space that ends it. At the end of the archive it is empty."""
    key = b""
    while not key[-1:].isspace():
        character = file.read(1)
        if not character:
            break
        key = (key + character).removeprefix(_BYTE_ORDER_MARK).lstrip()
        if len(key) > _MAX_KEY_BYTES:
            raise ValueError("not an utterance id")
    return key


def _read_lattice(file: io.BufferedReader, key: str, key_ends_line: bool) -> Lattice:
    if file.peek(1).startswith(MAGIC[:1]):
        lattice = _read_binary(file, key)
    elif key_ends_line or file.readline(_MAX_KEY_BYTES).isspace():
        lattice = _read_text(file, key)
    else:
        raise ValueError("not a lattice")
    # An infinite cost only closes its arc. NaN fails the comparison too.
    if not (np.all(lattice.words >= 0) and np.all(lattice.graph > -math.inf) and np.all(lattice.acoustic > -math.inf)):
        raise ValueError("not a word or a cost")
    return lattice


def read_lattices(path: Path) -> Iterator[Lattice]:
    with open_bytes(path) as file:
        where = "before its first utterance"
        try:
            while raw_key := _read_key(file):
                key = from_bytes(raw_key.strip())
                where = f"in utterance {quoted(key, 80)}"
                yield _read_lattice(file, key, key_ends_line=raw_key.endswith(b"\n"))
                where = f"after utterance {quoted(key, 80)}"
        except (OSError, ValueError, KeyError, OverflowError, struct.error):
            raise RnnlmError(f"{path}: the archive is cut short or damaged {where}; decode that job again.") from None
