"""The two ways to group pieces into minibatches. Both use every piece exactly once."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.batches.pieces import Minibatch, Pieces, lay_out
from rnnlm.formats.symbols import SpecialIds
from rnnlm.text.splits import Split

_MISFITS_IN_A_ROW = 5


def like_length_groups(lengths: Ints, longest_first: Ints, positions: int) -> list[Ints]:
    """Cut the order `longest_first` into groups that fill at most `positions` when padded, or have one member."""
    groups, start = [], 0
    while start < len(lengths):
        groups.append(longest_first[start : start + max(1, positions // lengths[longest_first[start]])])
        start += len(groups[-1])
    return groups


def like_length_minibatches(
    split: Split, pieces: Pieces, positions: int, special: SpecialIds, rng: np.random.Generator
) -> Iterator[Minibatch]:
    """One piece a row, so each starts from a fresh state as in scoring; like lengths leave little padding."""
    lengths = pieces.lengths
    groups = like_length_groups(lengths, np.argsort(-(lengths + rng.random(len(lengths))), kind="stable"), positions)
    for index in rng.permutation(len(groups)):
        group = groups[index]
        rows = np.arange(len(group))
        yield lay_out(split, pieces.take(group), rows, 0 * rows, (int(lengths[group[0]]), len(group)), special)


def _fill_rows(waiting: deque[int], lengths: list[int], shape: tuple[int, int]) -> list[list[int]]:
    """Each piece goes into the fullest row that holds it, until several in a row fit nowhere."""
    chunk_length, num_rows = shape
    rows: list[list[int]] = [[] for _ in range(num_rows)]
    rows_with_room: list[list[int]] = [*([] for _ in range(chunk_length)), list(range(num_rows))]
    misfits: list[int] = []
    failures = 0
    while waiting and failures < _MISFITS_IN_A_ROW:
        piece = waiting.popleft()
        room = next((room for room in range(lengths[piece], chunk_length + 1) if rows_with_room[room]), 0)
        failures = 0 if room else failures + 1
        if room:
            row = rows_with_room[room].pop()
            rows[row].append(piece)
            rows_with_room[room - lengths[piece]].append(row)
        else:
            misfits.append(piece)
    waiting.extendleft(misfits)
    return rows


def _extend_contexts(context: Ints, floor: Ints, room: int) -> None:
    """Spend a row's spare positions on more context, one position for each piece in turn."""
    while room and len(open_pieces := np.flatnonzero(context > floor)[:room]):
        context[open_pieces] -= 1
        room -= len(open_pieces)


def packed_minibatches(
    split: Split, pieces: Pieces, shape: tuple[int, int], special: SpecialIds
) -> Iterator[Minibatch]:
    """Kaldi's minibatches: a fixed [T, B], with several pieces in a row and no reset of the state between them."""
    lengths = pieces.lengths.tolist()
    waiting = deque(range(len(lengths)))
    while waiting:
        rows = _fill_rows(waiting, lengths, shape)
        chosen = pieces.take(np.array([piece for row in rows for piece in row]))
        row_numbers = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        row_starts = np.searchsorted(row_numbers, np.arange(len(rows) + 1))
        context, floor = chosen.context.copy(), split.offsets[chosen.sentence]
        for row in np.unique(row_numbers[context > floor]):
            members = slice(row_starts[row], row_starts[row + 1])
            _extend_contexts(context[members], floor[members], shape[0] - sum(lengths[piece] for piece in rows[row]))
        chosen = replace(chosen, context=context)
        before = np.cumsum(chosen.lengths) - chosen.lengths
        yield lay_out(split, chosen, row_numbers, before - before[row_starts[row_numbers]], shape, special)
