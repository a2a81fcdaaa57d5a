"""Writing Kaldi's CompactLattice archives."""

import math
import struct
from array import array

import numpy as np

from rnnlm.arrays import offsets_of
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.formats.fst.openfst import Header, header_bytes
from rnnlm.formats.kaldi.lattices import Arc, Lattice

_ARC_TYPE = "compactlattice44"
_ARC_START, _TARGET = struct.Struct("<iiffi"), struct.Struct("<i")
_WEIGHT_START, _NUM_ARCS = struct.Struct("<ffi"), struct.Struct("<q")
_NOT_FINAL = _WEIGHT_START.pack(math.inf, math.inf, 0)
_FRAME_BYTES = 4


def _text_line(arc: Arc, end: int) -> str:
    alignment = "_".join(map(str, array("i", arc.alignment)))
    weight = f"{arc.graph:.7g},{arc.acoustic:.7g},{alignment}"
    if arc.target == end:
        return f"{arc.source}\t{weight}\n"
    return f"{arc.source}\t{arc.target}\t{arc.word}\t{weight}\n"


def _as_text(lattice: Lattice) -> bytes:
    in_order = lattice.take(np.lexsort([lattice.targets == lattice.end, lattice.sources]))
    lines = [_text_line(arc, lattice.end) for arc in in_order.arcs()]
    return f"\n{''.join(lines)}\n".encode()


def _binary_final_weights(lattice: Lattice) -> list[bytes]:
    """By state."""
    weights = [_NOT_FINAL] * lattice.end
    for arc in lattice.take(np.flatnonzero(lattice.targets == lattice.end)).arcs():
        frames = len(arc.alignment) // _FRAME_BYTES
        weights[arc.source] = _WEIGHT_START.pack(arc.graph, arc.acoustic, frames) + arc.alignment
    return weights


def _binary_arcs(lattice: Lattice) -> list[bytes]:
    # Making an `Arc` of each would double the time.
    columns = (lattice.words, lattice.graph, lattice.acoustic, lattice.alignments, lattice.targets)
    return [
        _ARC_START.pack(word, word, graph, acoustic, len(alignment) // _FRAME_BYTES) + alignment + _TARGET.pack(target)
        for word, graph, acoustic, alignment, target in zip(*(column.tolist() for column in columns))
    ]


def _as_binary(lattice: Lattice) -> bytes:
    if lattice.num_arcs == 0:
        return header_bytes(Header(_ARC_TYPE, start=-1, num_states=0))
    by_source = np.argsort(lattice.sources, kind="stable")
    without_finals = lattice.take(by_source[lattice.targets[by_source] != lattice.end])
    arcs = _binary_arcs(without_finals)
    offsets = offsets_of(np.bincount(without_finals.sources, minlength=lattice.end)).tolist()
    parts = [header_bytes(Header(_ARC_TYPE, start=0, num_states=lattice.end))]
    for final_weight, first, end in zip(_binary_final_weights(lattice), offsets, offsets[1:]):
        parts += [final_weight, _NUM_ARCS.pack(end - first), *arcs[first:end]]
    return b"".join(parts)


def lattice_bytes(lattice: Lattice, binary: bool) -> bytes:
    """One entry of an archive. The start must be state 0, and a state has at most one final weight."""
    body = _as_binary(lattice) if binary else _as_text(lattice)
    return to_bytes(f"{lattice.key} ") + body
