"""Kaldi's `G.fst`, which stays on disk. It may be many gigabytes, of which rescoring reads little."""

import math
import struct
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, keys_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.files.kinds import FST, check_file_kind
from rnnlm.formats.fst.openfst import ARC, STANDARD_ARCS, VECTOR_STATE, mapped, read_header, vector_state_positions
from rnnlm.formats.symbols import END

BACKOFF_LABEL = 0
_UNREAD = -1


class IndexedFst:
    """Arcs are found by their output label, and a final cost counts as an arc with the label END."""

    def __init__(self, path: Path) -> None:
        check_file_kind(path, FST)
        try:
            self._data = mapped(path)
            header = read_header(self._data.read)
            if header.arc_type != STANDARD_ARCS or header.start < 0:
                raise ValueError("not a grammar")
            self._positions = np.array(vector_state_positions(self._data, self._data.tell(), header.num_states))
        except (ValueError, OverflowError, struct.error):
            raise RnnlmError(
                f"{path}: this is not a whole vector FST; restore it, or run fstconvert --fst_type=vector."
            ) from None
        self.start, self._num_states = header.start, header.num_states

        # States are numbered as they are read, so adding their arcs to the end of the table keeps its keys sorted.
        self._numbers = np.full(self._num_states, _UNREAD)
        self._states_read = self._arcs_read = 0
        room = len(self._data) // ARC.itemsize + self._num_states  # which takes no memory until it is written to
        self._keys = np.empty(room, np.int64)
        self._costs, self._targets = np.empty(room, np.float32), np.empty(room, np.int32)

    def _read_arcs(self, states: Ints) -> tuple[Ints, np.ndarray]:
        """For each of their arcs, the position of its state in `states`, and its `ARC` record."""
        starts, ends = self._positions[states].tolist(), self._positions[states + 1].tolist()
        final_costs, counts = zip(*(VECTOR_STATE.unpack_from(self._data, start) for start in starts))
        finals = np.zeros(len(states), ARC)
        finals["output"], finals["cost"] = END, final_costs
        records = [self._data[start + VECTOR_STATE.size : end] for start, end in zip(starts, ends)]
        arcs = np.frombuffer(b"".join([finals.tobytes(), *records]), ARC)
        rows = np.arange(len(states))
        owners = np.append(rows, np.repeat(rows, counts))
        is_sound = (arcs["target"] >= 0) & (arcs["target"] < self._num_states) & np.isfinite(arcs["cost"])
        return owners[is_sound], arcs[is_sound]

    def arcs_by_label(self, state: int) -> dict[int, tuple[float, int]]:
        """The cost and the target of each arc."""
        _, arcs = self._read_arcs(np.array([state]))
        return {label: (cost, target) for _, label, cost, target in arcs.tolist()}

    def _add_to_table(self, states: Ints) -> None:
        owners, arcs = self._read_arcs(states)
        self._numbers[states] = self._states_read + np.arange(len(states))
        keys = keys_of(self._states_read + owners, arcs["output"])
        order, rows = np.argsort(keys), slice(self._arcs_read, self._arcs_read + len(arcs))
        self._keys[rows], self._costs[rows], self._targets[rows] = (
            keys[order],
            arcs["cost"][order],
            arcs["target"][order],
        )
        self._states_read += len(states)
        self._arcs_read += len(arcs)

    def follow(self, states: Ints, labels: Ints) -> tuple[Floats, Ints]:
        """For N states and a label for each, the cost and target of that arc. A missing arc has an infinite cost."""
        unread = states[self._numbers[states] == _UNREAD]
        if len(unread):
            self._add_to_table(np.unique(unread))
        costs, targets = np.full(len(states), math.inf), np.zeros(len(states), np.int64)
        table, keys = self._keys[: self._arcs_read], keys_of(self._numbers[states], labels)
        rows = np.searchsorted(table, keys)
        is_found = rows < len(table)
        is_found[is_found] = table[rows[is_found]] == keys[is_found]
        costs[is_found], targets[is_found] = self._costs[rows[is_found]], self._targets[rows[is_found]]
        return costs, targets
