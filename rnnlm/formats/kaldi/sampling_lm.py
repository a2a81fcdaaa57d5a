"""Kaldi's `sampling.lm`: the small additive n-gram model that proposes which words to sample.

P(w | h) = q(w | h) + backoff(h) P(w | h without its oldest word), and a history with no state passes to the shorter.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.kaldi.stream import Reader, Writer

# In a binary file every number has its size byte in front.
_SIZE = 4
_ENTRY = np.dtype([("word_size", "u1"), ("word", "<i4"), ("q_size", "u1"), ("q", "<f4")])


@dataclass(frozen=True)
class HistoryStates:
    """The S states of one n-gram order."""

    histories: Ints  # [S, order - 1], oldest word first
    backoffs: Floats  # [S]
    entries: SparseRows  # row s: the words of state s, rising, and their q


@dataclass(frozen=True)
class SamplingLm:
    unigram: Floats  # [V]
    states: list[HistoryStates]  # orders 2, 3, ...


def _read_entries(reader: Reader) -> np.ndarray:
    count = reader.integer()
    if reader.binary:
        return reader.bare("u1", count * _ENTRY.itemsize).view(_ENTRY)
    try:
        return np.array([(_SIZE, reader.integer(), _SIZE, reader.real()) for _ in range(count)], _ENTRY)
    except OverflowError:
        reader.fail("a word id is too large")


def _read_states(reader: Reader, order: int, vocab_size: int) -> HistoryStates:
    reader.expect("<StatesOfOrder>")
    reader.integer()
    reader.expect("<NumStates>")
    histories, backoffs, entries = [], [], []
    for _ in range(reader.integer()):
        histories.append(reader.integers())
        if len(histories[-1]) != order - 1:
            reader.fail(f"expected a history of {order - 1} words")
        backoffs.append(reader.real())
        entries.append(_read_entries(reader))
    joined = np.frombuffer(b"".join(state.tobytes() for state in entries), _ENTRY)
    rows = SparseRows(offsets_of([len(state) for state in entries]), joined["word"].astype(int), joined["q"].copy())
    states = HistoryStates(np.array(histories, int).reshape(-1, order - 1), np.array(backoffs), rows)
    if any(((ids <= 0) | (ids >= vocab_size)).any() for ids in (states.histories, rows.columns)):
        reader.fail("a word id is outside the vocabulary")
    if not ((rows.values >= 0).all() and (states.backoffs >= 0).all()):
        reader.fail("a probability is negative")
    return states


def read_sampling_lm(path: Path, with_states: bool = True) -> SamplingLm:
    """The states take nearly all of the time."""
    reader = Reader.open(path)
    reader.expect("<SamplingLm>")
    reader.expect("<Order>")
    highest_order = reader.integer()
    reader.expect("<VocabSize>")
    vocab_size, unigram = reader.integer(), reader.vector()
    is_distribution = (unigram >= 0).all() and abs(unigram.sum(dtype=np.float64) - 1) < 0.01
    if len(unigram) != vocab_size or not is_distribution:
        reader.fail(f"expected {vocab_size} unigram probabilities that sum to 1")
    if not with_states:
        return SamplingLm(unigram, [])
    states = [_read_states(reader, order, vocab_size) for order in range(2, highest_order + 1)]
    reader.expect("</SamplingLm>")
    return SamplingLm(unigram, states)


def write_sampling_lm(path: Path, lm: SamplingLm) -> None:
    with atomic_file(path) as file:
        writer = Writer(file)
        writer.token("<SamplingLm> <Order>")
        writer.integer(len(lm.states) + 1)
        writer.token("<VocabSize>")
        writer.integer(len(lm.unigram))
        writer.vector(lm.unigram)
        for order, states in enumerate(lm.states, 2):
            writer.token("<StatesOfOrder>")
            writer.integer(order)
            writer.token("<NumStates>")
            writer.integer(len(states.histories))
            entries = np.full(len(states.entries.columns), _SIZE, _ENTRY)
            entries["word"], entries["q"] = states.entries.columns, states.entries.values
            offsets = states.entries.offsets.tolist()
            for history, backoff, start, end in zip(states.histories, states.backoffs.tolist(), offsets, offsets[1:]):
                writer.integers(history)
                writer.real(backoff)
                writer.integer(end - start)
                file.write(entries[start:end].tobytes())
        writer.token("</SamplingLm>")
