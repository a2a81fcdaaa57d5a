"""What a report needs of the training text, at a cost that stays small beside the training's."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import offsets_of
from rnnlm.formats.files.text import read_blocks
from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.counts import read_data_weights
from rnnlm.text.splits import Split, read_split
from rnnlm.workdir.inputs import load_split_counts, read_cached
from rnnlm.workdir.layout import WorkDir

_WORDS_SAMPLED = 10_000_000

OnProgress = Callable[[int], None]  # is given a number of words


@dataclass(frozen=True)
class TextSample:
    text: Split
    share: float  # of the splits


def _split_files(work: WorkDir) -> list[Path]:
    num_splits, _ = load_split_counts(work)
    return [work.splits.split(number) for number in range(1, num_splits + 1)]


def sample_training_text(work: WorkDir, vocabulary: Vocabulary, on_progress: OnProgress) -> TextSample:
    """All of it, or of a very large text the first splits, which are like the rest."""
    paths, splits, num_words = _split_files(work), [], 0
    for path in paths:
        splits.append(read_cached(read_split, path, vocabulary))
        num_words += len(splits[-1].targets)
        on_progress(num_words)
        if num_words >= _WORDS_SAMPLED:
            break
    text = Split(
        weights=np.concatenate([split.weights for split in splits]),
        offsets=offsets_of(np.concatenate([split.lengths for split in splits])),
        targets=np.concatenate([split.targets for split in splits]),
    )
    if _repeats_a_corpus(work):  # Kneser-Ney goes by how many n-grams occur once, so copies would spoil it.
        text = _distinct_sentences(text)
    return TextSample(text, len(splits) / len(paths))


def _repeats_a_corpus(work: WorkDir) -> bool:
    path = work.config.data_weights
    return path.exists() and any(weight.repeats > 1 for weight in read_data_weights(path).values())


def _distinct_sentences(text: Split) -> Split:
    sentences = np.split(text.targets, text.offsets[1:-1])
    numbers = {ids.tobytes(): number for number, ids in enumerate(sentences)}
    return text.take(np.array(list(numbers.values())))


def count_in_training_text(work: WorkDir, sentences: list[list[int]], eos: int, on_progress: OnProgress) -> int:
    """How many of these sentences of ids it has. Lines are compared as text, since parsing them all would take long."""
    lines = [" ".join(map(str, ids)) for ids in sentences]
    unseen = set(lines)
    for path in _split_files(work):
        for block in read_blocks(path):
            without_weights = (line.partition(" ")[2].strip() for line in block.text.split("\n"))
            unseen.difference_update(sentence for line in without_weights for sentence in line.split(f" {eos} "))
        on_progress(sum(map(len, sentences)))
    return sum(line not in unseen for line in lines)
