"""Measuring what the presets need to know of a text, beside its size."""

from collections.abc import Iterable

import numpy as np

from rnnlm.options.presets import TextProfile
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Tokenizer

_IDS_LOOKED_AT = 1_000_000
_WORDS_OF_A_PHRASE = 3
_MOST_IDS_IN_A_WORD = 7  # Beyond that, its words are whole phrases.
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def profile_of(splits: Iterable[Split], tokenizer: Tokenizer, repeats: int) -> TextProfile:
    """`repeats` is how often the data weights copy a corpus, which says nothing of how people speak."""
    rest = iter(splits)
    text = next(rest)
    while len(text.targets) < _IDS_LOOKED_AT and (more := next(rest, None)) is not None:
        text = text.joined(more)
    usual_length = int(np.percentile(text.lengths, 90))
    ids = text.targets[:_IDS_LOOKED_AT]
    phrases, starts = np.zeros(len(ids), np.uint64), text.offsets[text.offsets < len(ids)]
    ids_in_a_word = min(_MOST_IDS_IN_A_WORD, len(ids) / max(1, tokenizer.count_words(ids)))
    for _ in range(round(_WORDS_OF_A_PHRASE * ids_in_a_word)):
        phrases = np.roll(phrases, 1) * _HASH_FACTOR + ids.astype(np.uint64)
        phrases[starts] = ids[starts]
    _, counts = np.unique(phrases, return_counts=True)
    return TextProfile(float(counts[counts <= repeats].sum() / len(ids)), usual_length)
