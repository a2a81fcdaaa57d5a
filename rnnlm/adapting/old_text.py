"""Some of the text that a model was trained on, to be read again while it learns from new text."""

from collections.abc import Iterator

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.text.splits import read_split
from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir


def check_has_text(old: WorkDir) -> None:
    if not (old.splits.num_splits.exists() and old.splits.split(1).exists()):
        raise RnnlmError(
            f"{old.path}: it has no training text for --old-share; put text like it into the text folder instead."
        )


def old_sentences(old: WorkDir, num_words: int, seed: int) -> Iterator[str]:
    """At random, and at most all of them. Any one split is an even sample of the whole."""
    tokenizer, rng = load_tokenizer(old.config), np.random.default_rng(seed)
    num_splits, _ = load_split_counts(old)
    for number in range(1, num_splits + 1):
        split = read_split(old.splits.split(number), tokenizer.vocabulary)
        for sentence in rng.permutation(len(split)):
            words = tokenizer.decode(split.targets[split.offsets[sentence] : split.offsets[sentence + 1] - 1])
            yield " ".join(words)
            num_words -= len(words) + 1
            if num_words <= 0:
                return
