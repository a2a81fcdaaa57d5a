"""Writing Kaldi's `G.carpa`, a back-off model as one array of 32-bit cells.

An n-gram's record is its log-probability, its back-off weight, its number of extensions, and two cells for each of
those: the word, and then an odd number that points to its record, or an even one that is its log-probability.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.kaldi.stream import Writer

_HEAD_CELLS = 3
_MAX_CELLS = 2**30  # beyond which a pointer would not fit in a cell
_NO_UNKNOWN_WORD = -1


@dataclass(frozen=True)
class NgramTree:
    """N n-grams, each after its context. Values are natural logarithms."""

    contexts: Ints  # [N] the position of the n-gram without its last word; -1 for a 1-gram
    labels: Ints  # [N] of the last word
    log_probs: Floats  # [N]
    backoffs: Floats  # [N]


def _cells(tree: NgramTree) -> tuple[Ints, Ints]:
    """Also returns where each n-gram's record starts."""
    longer = np.flatnonzero(tree.contexts >= 0)
    longer = longer[np.lexsort((tree.labels[longer], tree.contexts[longer]))]
    contexts = tree.contexts[longer]
    extensions = np.bincount(contexts, minlength=len(tree.labels))
    has_record = (tree.contexts < 0) | (extensions > 0) | (tree.backoffs != 0)
    starts = offsets_of(np.where(has_record, _HEAD_CELLS + 2 * extensions, 0))
    if starts[-1] > _MAX_CELLS:
        raise RnnlmError(f"{len(tree.labels):,} n-grams are too many for G.carpa; make the grammar smaller.")

    cells = np.zeros(starts[-1], "<i4")
    log_probs, backoffs = tree.log_probs.astype("<f4").view("<i4"), tree.backoffs.astype("<f4").view("<i4")
    for column, values in enumerate((log_probs, backoffs, extensions)):
        cells[starts[:-1][has_record] + column] = values[has_record]
    ranks = np.arange(len(longer)) - offsets_of(extensions)[contexts]
    entries = starts[contexts] + _HEAD_CELLS + 2 * ranks
    pointers = 2 * (starts[longer] - starts[contexts]) + 1
    cells[entries] = tree.labels[longer]
    cells[entries + 1] = np.where(has_record[longer], pointers, log_probs[longer] & ~1)
    return cells, starts[:-1]


def write_carpa(path: Path, tree: NgramTree, order: int, bos: int, eos: int) -> None:
    cells, starts = _cells(tree)
    is_unigram = tree.contexts < 0
    unigrams = np.zeros(tree.labels.max() + 1, "<i8")  # by label, one more than its record's start, or 0
    unigrams[tree.labels[is_unigram]] = starts[is_unigram] + 1
    with atomic_file(path) as file:
        writer = Writer(file)
        writer.token("<ConstArpaLm> <LmInfo>")
        for number in (bos, eos, _NO_UNKNOWN_WORD, order):
            writer.integer(number)
        writer.token("</LmInfo> <LmStates>")
        file.write(struct.pack("<bq", 8, len(cells)))
        file.write(cells.tobytes())
        writer.token("</LmStates> <LmUnigram>")
        writer.integer(len(unigrams))
        file.write(unigrams.tobytes())
        writer.token("</LmUnigram> <LmOverflow>")
        writer.integer(0)
        writer.token("</LmOverflow> </ConstArpaLm>")
