"""Other sentences of an old model's text in each pass over a split. The same ones would be learnt by heart."""

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.splits import Split, read_split
from rnnlm.workdir.inputs import load_split_counts, read_count
from rnnlm.workdir.layout import WorkDir


def with_fresh_old_text(
    work: WorkDir, vocabulary: Vocabulary, split_number: int, split: Split, passes: dict[int, Ints]
) -> tuple[Split, dict[int, Ints]]:
    """The split with the pool after it, and the passes with lines of the pool in place of the split's old text.

    `passes` has the lines that each pass reads, by its number. A split's old text is at its end.
    """
    pool, num_old_lines = read_split(work.old_pool, vocabulary), read_count(work.old_lines_per_split)
    num_splits, _ = load_split_counts(work)
    first_old_line = len(split) - num_old_lines
    fresh = {}
    for number, lines in passes.items():
        used_before = (number * num_splits + split_number - 1) * num_old_lines
        in_pool = (used_before + lines - first_old_line) % len(pool)
        fresh[number] = np.where(lines < first_old_line, lines, len(split) + in_pool)
    return split.joined(pool), fresh
