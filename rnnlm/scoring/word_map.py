"""Matching a recogniser's words with a model's, by spelling."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import is_ordinary
from rnnlm.text.vocabulary import Encoder

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordMap:
    """By the recogniser's word id. One more entry, at index -1, is the end of the sentence."""

    ids: Ints  # the model's
    penalties: Floats  # added to the word's cost


def map_words(words: list[str], encoder: Encoder, unk_penalty: float | None) -> WordMap:
    """By default, the words that the model lacks get equal shares of the unknown word's probability."""
    known, eos = encoder.vocabulary.ids, encoder.vocabulary.special.eos
    words = list(map(encoder.spelling, words))
    is_lacking = np.array([word not in known and is_ordinary(word) for word in words] + [False])
    count = int(is_lacking.sum())
    if count and encoder.unknown is None:
        raise RnnlmError(
            f"the model lacks {quoted(words[is_lacking.argmax()])} and has no word for unknown words; "
            "name one in its oov.txt."
        )
    penalty = math.log(max(1, count)) if unk_penalty is None else unk_penalty
    if count:
        _log.info("The model lacks %d of the words; each is scored as %s, less %.2f.", count, encoder.unknown, penalty)
    stand_in = known.get(encoder.unknown or "", eos)
    return WordMap(np.array([known.get(word, stand_in) for word in words] + [eos]), is_lacking * penalty)
