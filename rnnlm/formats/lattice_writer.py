"""Writing Kaldi's CompactLattice archives."""

import math
import struct
from array import array
from dataclasses import dataclass, field

from rnnlm.formats.encoding import to_bytes
from rnnlm.formats.lattices import Arc, Lattice
from rnnlm.formats.openfst import Header, header_bytes


@dataclass
class _LatticeState:
    arcs: list[Arc] = field(default_factory=list)
    final: Arc | None = None


def _states(lattice: Lattice) -> list[_LatticeState]:
    if lattice.num_arcs == 0:
        return []
    states = [_LatticeState() for _ in range(lattice.end)]
    for arc in lattice.arcs():
        if arc.target == lattice.end:
            states[arc.source].final = arc
        else:
            states[arc.source].arcs.append(arc)
    return states


def _text_weight(arc: Arc) -> str:
    alignment = "_".join(map(str, array("i", arc.alignment)))
    return f"{arc.graph:.7g},{arc.acoustic:.7g},{alignment}"


def _as_text(states: list[_LatticeState]) -> bytes:
    lines = []
    for state in states:
        lines += [f"{arc.source}\t{arc.target}\t{arc.word}\t{_text_weight(arc)}\n" for arc in state.arcs]
        if state.final is not None:
            lines.append(f"{state.final.source}\t{_text_weight(state.final)}\n")
    return f"\n{''.join(lines)}\n".encode()


def _binary_weight(arc: Arc) -> bytes:
    return struct.pack("<ffi", arc.graph, arc.acoustic, len(arc.alignment) // 4) + arc.alignment


def _as_binary(states: list[_LatticeState]) -> bytes:
    start = 0 if states else -1
    not_final = struct.pack("<ffi", math.inf, math.inf, 0)
    parts = [header_bytes(Header("compactlattice44", start, len(states)))]
    for state in states:
        parts.append(not_final if state.final is None else _binary_weight(state.final))
        parts.append(struct.pack("<q", len(state.arcs)))
        for arc in state.arcs:
            parts += [struct.pack("<ii", arc.word, arc.word), _binary_weight(arc), struct.pack("<i", arc.target)]
    return b"".join(parts)


def lattice_bytes(lattice: Lattice, binary: bool) -> bytes:
    """One entry of an archive. The start must be state 0, and a state has at most one final weight."""
    states = _states(lattice)
    body = _as_binary(states) if binary else _as_text(states)
    return to_bytes(f"{lattice.key} ") + body
