"""A whole FST in arrays, from and to OpenFst's `vector` and `const` types."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.formats.fst.openfst import ARC, STANDARD_ARCS, VECTOR_STATE, Header, header_bytes, vector_state_positions

PLAIN_TYPES = ("vector", "const")
_ALIGNMENT = 16
_CELL = np.dtype("<i4")  # the records of a vector FST are whole numbers of these
_VECTOR_STATE = np.dtype([("final", "<f4"), ("arcs", "<i8")])
_CONST_STATE = np.dtype(
    [("final", "<f4"), ("first_arc", "<u4"), ("arcs", "<u4"), ("input_epsilons", "<u4"), ("output_epsilons", "<u4")]
)


@dataclass(frozen=True)
class PlainFst:
    start: int
    final_costs: Floats  # [S], infinite where a state is not final
    sources: Ints  # [A] the state that each arc leaves, rising
    arcs: np.ndarray  # [A] of `ARC`

    def arc_counts(self, chosen: Bools | slice = slice(None)) -> Ints:
        """[S] how many arcs each state has, or how many of those chosen."""
        return np.bincount(self.sources[chosen], minlength=len(self.final_costs))


def _is_state_cell(arc_counts: Ints) -> Bools:
    """A vector FST has each state's record and then its arcs. This says which cells are the states'."""
    state_cells, arc_cells = VECTOR_STATE.size // _CELL.itemsize, ARC.itemsize // _CELL.itemsize
    starts = offsets_of(state_cells + arc_cells * arc_counts)
    is_state = np.zeros(starts[-1], bool)
    is_state[starts[:-1, None] + np.arange(state_cells)] = True
    return is_state


def _read_vector(header: Header, data: bytes, position: int) -> tuple[np.ndarray, np.ndarray]:
    positions = vector_state_positions(data, position, header.num_states)
    is_state = _is_state_cell((np.diff(positions) - VECTOR_STATE.size) // ARC.itemsize)
    cells = np.frombuffer(data, _CELL, len(is_state), position)
    return cells[is_state].view(_VECTOR_STATE), cells[~is_state].view(ARC)


def _read_const(header: Header, data: bytes, position: int) -> tuple[np.ndarray, np.ndarray]:
    tables = []
    for dtype, count in ((_CONST_STATE, header.num_states), (ARC, header.num_arcs)):
        if header.is_aligned:
            position += -position % _ALIGNMENT
        if not 0 <= count * dtype.itemsize <= len(data) - position:
            raise ValueError("cut short")
        tables.append(np.frombuffer(data, dtype, count, position))
        position += count * dtype.itemsize
    states, arcs = tables
    firsts, counts = states["first_arc"].astype(np.int64), states["arcs"].astype(np.int64)
    if counts.sum() != len(arcs) or (firsts + counts > len(arcs)).any():
        raise ValueError("the states' arcs are not the file's")
    return states, arcs[concatenated_ranges(firsts, counts)]


def read_plain_fst(header: Header, data: bytes, position: int) -> PlainFst:
    """The header ends at `position` in the file's `data`. Raises `ValueError` or `struct.error` if that is damaged."""
    read = _read_vector if header.fst_type == "vector" else _read_const
    states, arcs = read(header, data, position)
    if not 0 <= header.start < len(states) or ((arcs["target"] < 0) | (arcs["target"] >= len(states))).any():
        raise ValueError("no such state")
    return PlainFst(header.start, states["final"], np.repeat(np.arange(len(states)), states["arcs"]), arcs)


def _vector_body(fst: PlainFst) -> list[np.ndarray]:
    states = np.zeros(len(fst.final_costs), _VECTOR_STATE)
    states["final"], states["arcs"] = fst.final_costs, fst.arc_counts()
    is_state = _is_state_cell(states["arcs"])
    cells = np.zeros(len(is_state), _CELL)
    cells[is_state], cells[~is_state] = states.view(_CELL), fst.arcs.view(_CELL)
    return [cells]


def _const_body(fst: PlainFst) -> list[np.ndarray]:
    states = np.zeros(len(fst.final_costs), _CONST_STATE)
    states["final"], states["arcs"] = fst.final_costs, fst.arc_counts()
    states["first_arc"] = offsets_of(states["arcs"])[:-1]
    states["input_epsilons"] = fst.arc_counts(fst.arcs["input"] == 0)
    states["output_epsilons"] = fst.arc_counts(fst.arcs["output"] == 0)
    return [states, fst.arcs]


def write_plain_fst(file: BinaryIO, fst: PlainFst, fst_type: str, symbols: dict[str, int] | None) -> None:
    header = Header(STANDARD_ARCS, fst.start, len(fst.final_costs), len(fst.arcs), fst_type, symbols)
    file.write(header_bytes(header))
    for table in _vector_body(fst) if fst_type == "vector" else _const_body(fst):
        file.write(table.tobytes())
