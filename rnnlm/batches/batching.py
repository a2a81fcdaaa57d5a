"""The two ways to group pieces into minibatches. Both use every piece exactly once."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnnlm.arrays import Ints, offsets_of
from rnnlm.batches.groups import like_length_groups
from rnnlm.batches.pieces import Minibatch, Pieces, lay_out
from rnnlm.formats.symbols import SpecialIds
from rnnlm.text.splits import Split

_MAX_CONSECUTIVE_MISFITS = 5


def like_length_minibatches(
    split: Split,
    pieces: Pieces,
    positions: int,
    special: SpecialIds,
    rng: np.random.Generator,
    length_step: int | None = None,
    mixed_length: int = 0,
) -> Iterator[Minibatch]:
    """One piece a row, so each starts from a fresh state as in scoring; like lengths leave little padding.

    Pieces up to `mixed_length` count as equally long, and so are mixed at random.
    With a `length_step`, lengths are padded to its multiples and no minibatch lacks rows, so there are few shapes.
    """
    lengths = np.maximum(pieces.lengths, min(mixed_length, pieces.lengths.max()))
    if length_step:
        lengths = np.ceil(lengths / length_step).astype(np.int64) * length_step
    tie_breaks = rng.random(len(lengths))
    longest_first = np.argsort(-(lengths + tie_breaks), kind="stable")
    groups = like_length_groups(lengths, longest_first, positions)
    for index in rng.permutation(len(groups)):
        group = groups[index]
        rows, starts = np.arange(len(group)), np.zeros(len(group), np.int64)
        length = int(lengths[group[0]])
        num_rows = max(1, positions // length) if length_step else len(group)
        yield lay_out(split, pieces.take(group), rows, starts, (length, num_rows), special)


def _fill_rows(waiting: deque[int], lengths: list[int], shape: tuple[int, int]) -> list[list[int]]:
    """Each piece goes into the fullest row that holds it, until several consecutive pieces fit nowhere."""
    chunk_length, num_rows = shape
    rows: list[list[int]] = [[] for _ in range(num_rows)]
    rows_with_room: list[list[int]] = [[] for _ in range(chunk_length + 1)]  # by how many positions are free
    rows_with_room[chunk_length] = list(range(num_rows))
    misfits: list[int] = []
    consecutive_misfits = 0
    while waiting and consecutive_misfits < _MAX_CONSECUTIVE_MISFITS:
        piece = waiting.popleft()
        room = next((room for room in range(lengths[piece], chunk_length + 1) if rows_with_room[room]), None)
        if room is None:
            misfits.append(piece)
            consecutive_misfits += 1
        else:
            row = rows_with_room[room].pop()
            rows[row].append(piece)
            rows_with_room[room - lengths[piece]].append(row)
            consecutive_misfits = 0
    waiting.extendleft(misfits)
    return rows


def _extend_contexts(context: Ints, sentence_starts: Ints, room: int) -> None:
    """Spend a row's spare positions on more context, one position for each piece in turn. Changes `context`."""
    while room:
        extendable = np.flatnonzero(context > sentence_starts)[:room]
        if not len(extendable):
            return
        context[extendable] -= 1
        room -= len(extendable)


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
        first_pieces = offsets_of([len(row) for row in rows])

        context, sentence_starts = chosen.context.copy(), split.offsets[chosen.sentence]
        for row in np.unique(row_numbers[context > sentence_starts]):
            members = slice(first_pieces[row], first_pieces[row + 1])
            room = shape[0] - sum(lengths[piece] for piece in rows[row])
            _extend_contexts(context[members], sentence_starts[members], room)
        chosen = replace(chosen, context=context)

        offsets = offsets_of(chosen.lengths)[:-1]
        starts_in_row = offsets - offsets[first_pieces[row_numbers]]
        yield lay_out(split, chosen, row_numbers, starts_in_row, shape, special)
