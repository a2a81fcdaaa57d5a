"""Matching a recogniser's words with a model's, by spelling."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.ngrams import END
from rnnlm.formats.symbols import is_ordinary
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordMap:
    """By the recogniser's word id. One more entry, at index -1, is the end of the sentence."""

    ids: Ints  # the model's
    penalties: Floats  # added to the word's cost


def map_words(words: list[str], tokenizer: Tokenizer, unk_penalty: float | None) -> WordMap:
    """By default, the words that the model lacks get equal shares of the unknown word's probability."""
    known, eos = tokenizer.vocabulary.ids, tokenizer.vocabulary.special.eos
    words = list(map(tokenizer.normalize_word, words))
    is_lacking = np.array([word not in known and is_ordinary(word) for word in words] + [False])
    count = int(is_lacking.sum())
    if count and tokenizer.unknown is None:
        raise RnnlmError(
            f"the model lacks {quoted(words[is_lacking.argmax()])} and has no word for unknown words; "
            "name one in its oov.txt."
        )
    penalty = math.log(max(1, count)) if unk_penalty is None else unk_penalty
    if count:
        _log.info(
            "The model lacks %d of the words; each is scored as %s, less %.2f.", count, tokenizer.unknown, penalty
        )
    stand_in = tokenizer.unknown_id or eos
    return WordMap(np.array([known.get(word, stand_in) for word in words] + [eos]), is_lacking * penalty)


@dataclass(frozen=True)
class WordStepper:
    """A model's stepper, over a recogniser's word ids."""

    model: Stepper
    word_map: WordMap
    end_id: int = END

    def start(self) -> States:
        return self.model.start()

    def advance(self, states: States, ids: Ints) -> States:
        return self.model.advance(states, self.word_map.ids[ids])

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        return self.model.scores(states, rows, self.word_map.ids[ids]) - self.word_map.penalties[ids]
