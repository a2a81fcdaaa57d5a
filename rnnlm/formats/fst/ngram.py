"""OpenFst's `ngram` type: a back-off acceptor whose shape is held in three bit strings."""

import struct
from typing import BinaryIO

import numpy as np

from rnnlm.arrays import Bools, Ints, SparseRows, offsets_of
from rnnlm.formats.fst.backoff import BOS_LABEL, EMPTY_HISTORY, NO_LABEL, SENTENCE_START, BackoffFst
from rnnlm.formats.fst.openfst import STANDARD_ARCS, Header, header_bytes

NGRAM_TYPE = "ngram"
_COUNTS = struct.Struct("<QQQ")  # of states, arcs and final states


def _bytes_for(num_bits: int) -> int:
    """Bits are stored in whole words of 64."""
    return (num_bits + 63) // 64 * 8


def _owners(bits: Bools, count: int) -> Ints:
    """The bits have a 1 for each item, and a 0 before each state's items. Returns the state of each."""
    ones = np.flatnonzero(bits)
    if len(ones) != count or bits[-1]:
        raise ValueError("the bits do not fit the counts")
    return ones - np.arange(count) - 1


def _bits_of(owners: Ints, num_states: int) -> Bools:
    bits = np.zeros(len(owners) + num_states + 1, bool)
    bits[owners + np.arange(len(owners)) + 1] = True
    return bits


def read_ngram_fst(data: bytes, position: int) -> BackoffFst:
    """The header ends at `position` in the file's `data`. Raises `ValueError` or `struct.error` if that is damaged."""

    def take(dtype: str, count: int) -> np.ndarray:
        nonlocal position
        size = count * np.dtype(dtype).itemsize
        if size > len(data) - position:
            raise ValueError("cut short")
        position += size
        return np.frombuffer(data, dtype, count, position - size)

    def take_bits(count: int) -> Bools:
        return np.unpackbits(take("u1", _bytes_for(count)), count=count, bitorder="little").astype(bool)

    num_states, num_arcs, num_finals = _COUNTS.unpack(take("u1", _COUNTS.size).tobytes())
    parents = _owners(take_bits(2 * num_states + 1), num_states)
    sources = _owners(take_bits(num_arcs + num_states + 1), num_arcs)
    is_final = take_bits(num_states)
    if num_states <= SENTENCE_START or np.count_nonzero(is_final) != num_finals:
        raise ValueError("the bits do not fit the counts")
    # Three of the tables have a spare entry at their end.
    oldest_labels, labels = take("<i4", num_states + 1)[:-1].copy(), take("<i4", num_arcs)
    oldest_labels[EMPTY_HISTORY] = BOS_LABEL
    backoff_costs, final_costs = take("<f4", num_states + 1)[:-1], np.full(num_states, np.inf, np.float32)
    final_costs[is_final] = take("<f4", num_finals)
    arcs = SparseRows(offsets_of(np.bincount(sources, minlength=num_states)), labels, take("<f4", num_arcs + 1)[:-1])
    return BackoffFst(parents, oldest_labels, backoff_costs, final_costs, arcs)


def write_ngram_fst(file: BinaryIO, fst: BackoffFst, symbols: dict[str, int] | None) -> None:
    is_final, sources = fst.final_costs != np.inf, fst.arcs.row_of_entries()
    file.write(header_bytes(Header(STANDARD_ARCS, SENTENCE_START, len(fst), 0, NGRAM_TYPE, symbols)))
    file.write(_COUNTS.pack(len(fst), len(sources), np.count_nonzero(is_final)))
    for bits in (_bits_of(fst.parents, len(fst)), _bits_of(sources, len(fst)), is_final):
        file.write(np.packbits(bits, bitorder="little").tobytes().ljust(_bytes_for(len(bits)), b"\0"))
    labels = np.concatenate([[NO_LABEL], fst.oldest_labels[SENTENCE_START:], [0], fst.arcs.columns])
    costs = np.concatenate([fst.backoff_costs, [0], fst.final_costs[is_final], fst.arcs.values, [0]])
    file.write(labels.astype("<i4").tobytes())
    file.write(costs.astype("<f4").tobytes())
