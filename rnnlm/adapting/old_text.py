"""Some of the text that a model was trained on, to be read again while it learns from new text."""

from collections.abc import Iterator

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.model.final_model import load_tokenizer
from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir


def check_has_text(old: WorkDir) -> None:
    if not (old.splits.num_splits.exists() and old.splits.split(1).exists()):
        raise RnnlmError(
            f"{old.path}: it has no training text for --old-share; put text like it into the text folder instead."
        )


def old_sentences(old: WorkDir, num_words: int, seed: int) -> Iterator[str]:
    """At random, and at most all of them. Any one split is an even sample of the whole."""
    tokenizer, rng = load_tokenizer(old), np.random.default_rng(seed)
    for number in range(load_split_counts(old)[0]):
        split = read_split(old.splits.split(number + 1), tokenizer.vocabulary)
        for sentence in rng.permutation(len(split)):
            ids = split.targets[split.offsets[sentence] : split.offsets[sentence + 1] - 1]
            yield " ".join(tokenizer.decode(ids))
            if (num_words := num_words - len(ids) - 1) <= 0:
                return
