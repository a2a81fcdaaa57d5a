"""Mixing a model with an n-gram, word by word.

Each of the two gives a word that it lacks a share of its own unknown word, by spelling. So both score the same event,
whichever of them knows the word.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import EOS, is_ordinary
from rnnlm.ngram.arpa import read_arpa
from rnnlm.ngram.model import NgramModel
from rnnlm.scoring.ngram_stepper import NgramStepper
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.unknown_words import PricedStepper, UnknownWordCosts, unknown_word_costs
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
_MIN_SHARED_WORDS = 0.2  # of the smaller vocabulary


def load_ngram(path: Path, tokenizer: Tokenizer) -> NgramModel:
    """Read an ARPA file that is to be mixed with the tokenizer's model, and warn if the two do not belong together."""
    require_forward(tokenizer)
    ngram = read_arpa(path)
    warn_of_other_words(path, ngram, tokenizer)
    return ngram


def require_forward(tokenizer: Tokenizer) -> None:
    if tokenizer.reverse:
        raise RnnlmError("a backward model cannot be mixed word by word with an n-gram; leave the n-gram out.")


def warn_of_other_words(path: Path, ngram: NgramModel, tokenizer: Tokenizer) -> None:
    ours = set(filter(is_ordinary, tokenizer.known_words))
    theirs = set(filter(is_ordinary, ngram.words))
    shared, smaller = len(ours & theirs), min(len(ours), len(theirs))
    if shared >= _MIN_SHARED_WORDS * smaller:
        return
    our_cases = {word.casefold() for word in ours}
    in_other_case = [word for word in theirs - ours if word.casefold() in our_cases]
    if len(in_other_case) > shared:
        _log.warning(
            "%s: words such as %s differ in case from the model's, so the n-gram cannot score the same text; "
            "convert it to the model's case.",
            path,
            quoted(min(in_other_case)),
        )
    else:
        _log.warning("%s: it shares only %d words with the model; check that it is meant for this text.", path, shared)


def mix(model_scores: Floats, ngram_scores: Floats, ngram_weight: float) -> Floats:
    with np.errstate(divide="ignore"):  # a weight may be 0
        return np.logaddexp(model_scores + np.log1p(-ngram_weight), ngram_scores + np.log(ngram_weight))


def mix_one(model_score: float, ngram_score: float, ngram_weight: float) -> float:
    """`mix` without the cost of NumPy's calls, for decoders that ask word by word."""
    if ngram_weight == 0:
        return model_score
    if ngram_weight == 1:
        return ngram_score
    high = max(model_score, ngram_score)
    return high + math.log(
        (1 - ngram_weight) * math.exp(model_score - high) + ngram_weight * math.exp(ngram_score - high)
    )


def ngram_lacks(ngram: NgramModel, tokenizer: Tokenizer, word: str) -> bool:
    """The model's unknown word, where a text has it, is the n-gram's under whatever spelling."""
    return word not in ngram.ids and word != tokenizer.unknown and is_ordinary(word)


def ngram_word_scores(
    ngram: NgramModel, tokenizer: Tokenizer, sentences: Sequence[list[str]], unk_penalty: float | None = None
) -> WordScores:
    """As `TextScorer.score_words` for the model. An n-gram with no unknown word gives -inf to words that it lacks."""
    words = [word for sentence in sentences for word in (*sentence, EOS)]
    is_lacking = np.array([ngram_lacks(ngram, tokenizer, word) for word in words], bool)
    scores = ngram.score_sentences(sentences, tokenizer.unknown).astype(np.float64)
    lacking = [words[position] for position in np.flatnonzero(is_lacking)]
    scores[is_lacking] -= unknown_word_costs(lacking, tokenizer, unk_penalty)
    return WordScores(scores, ~is_lacking, offsets_of([len(sentence) + 1 for sentence in sentences]))


def ngram_word_stepper(ngram: NgramModel, tokenizer: Tokenizer, words: list[str], unk_penalty: float | None) -> Stepper:
    """Over a recogniser's word ids, which are positions in `words`."""
    words = [tokenizer.normalize_word(word) for word in words]
    is_lacking = [ngram_lacks(ngram, tokenizer, word) for word in words]
    costs = UnknownWordCosts(words, is_lacking, tokenizer, unk_penalty)
    return PricedStepper(NgramStepper(ngram, words, tokenizer.unknown), costs)


@dataclass(frozen=True)
class MixtureStepper:
    """Of two steppers over the same ids. A state is the model's arrays, and then the n-gram's one."""

    model: Stepper
    ngram: Stepper
    ngram_weight: float

    @property
    def end_id(self) -> int:
        return self.model.end_id

    def start(self) -> States:
        return _paired(self.model.start(), self.ngram.start())

    def advance(self, states: States, ids: Ints) -> States:
        of_model, of_ngram = _unpaired(states)
        return _paired(self.model.advance(of_model, ids), self.ngram.advance(of_ngram, ids))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        of_model, of_ngram = _unpaired(states)
        return mix(self.model.scores(of_model, rows, ids), self.ngram.scores(of_ngram, rows, ids), self.ngram_weight)


def _paired(of_model: States, of_ngram: States) -> States:
    return States(of_model.arrays + of_ngram.arrays)


def _unpaired(states: States) -> tuple[States, States]:
    return States(states.arrays[:-1]), States(states.arrays[-1:])
