"""A back-off n-gram from an ARPA file, as a word model."""

import logging
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import quoted
from rnnlm.formats.symbols import (
    BOS,
    BRK,
    END,
    EOS,
    EPS,
    USUAL_UNKNOWN_WORDS,
    Vocabulary,
    is_ordinary,
    usual_unknown_word,
)
from rnnlm.ngram.model import ABSENT, NgramModel
from rnnlm.ngram.usage import expected_usage
from rnnlm.scoring.memo import ByWord
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores
from rnnlm.text.tokenizer import Tokenizer

_log = logging.getLogger(__name__)
_MIN_SHARED_WORDS = 0.2  # of the smaller vocabulary
_LEAST_PROBABILITY = 1e-12


def tokenizer_of_words(words: list[str]) -> Tokenizer:
    """For an n-gram that has no network beside it."""
    ordinary = list(filter(is_ordinary, words))
    return Tokenizer(Vocabulary([EPS, BOS, EOS, BRK, *ordinary]), usual_unknown_word(ordinary))


def warn_of_other_words(path: Path, words: list[str], tokenizer: Tokenizer) -> None:
    ours, theirs = set(filter(is_ordinary, tokenizer.known_words)), set(filter(is_ordinary, words))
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


class BackoffModel(WordModel):
    """What n-grams share, whatever their file. The tokenizer's unknown word is theirs, under whatever spelling."""

    def __init__(self, words: list[str], tokenizer: Tokenizer) -> None:
        self.tokenizer, self._own_words = tokenizer, dict.fromkeys(words)

    @property
    def words(self) -> list[str]:
        return [EOS, *(word for word in self._own_words if is_ordinary(word) and word not in USUAL_UNKNOWN_WORDS)]

    def spelling(self, word: str) -> str:
        return word if word in self._own_words else self.tokenizer.word(word)

    def knows(self, word: str) -> bool:
        return word == self.tokenizer.unknown or self.spelling(word) in self._own_words

    def _as_word_scores(self, sentences: Sentences, scores: Floats) -> WordScores:
        is_known = [self.knows(word) for words in sentences for word in (*words, EOS)]
        return WordScores.of(sentences, scores.astype(np.float64), np.array(is_known))

    @property
    def has_learnt_unknown_word(self) -> bool:
        """Toolkits list one even if the text had none. It then has the share of just one unseen word."""
        return False


class Ngram(BackoffModel):
    """A word that it lacks gets the score of its unknown word, or is impossible if it has none."""

    def __init__(self, ngram: NgramModel, tokenizer: Tokenizer) -> None:
        super().__init__(ngram.words, tokenizer)
        self._ngram, self._ids = ngram, ByWord(self._id_of)

    @cached_property
    def fingerprint(self) -> str:
        return f"{zlib.crc32(np.ascontiguousarray(self._ngram.keys).data):08x}"

    @property
    def has_learnt_unknown_word(self) -> bool:
        ngram, index = self._ngram, self._ngram.unknown_id(self.tokenizer.unknown)
        return index != ABSENT and (ngram.order == 1 or index in ngram.last_words[ngram.nodes_of_order(2)])

    def _ids_of(self, words: list[str]) -> Ints:
        return self._ngram.ids_of(map(self.spelling, words), self.tokenizer.unknown)

    def _id_of(self, word: str) -> int:
        return self._ids_of([word]).item()

    @cached_property
    def _unigram(self) -> Floats:
        """Kneser-Ney's 1-grams will not do, since they count a word's contexts and not its uses."""
        ngram = self._ngram
        uses = np.bincount(ngram.last_words[1:], expected_usage(ngram).uses[1:], len(ngram.words))  # node 0 has no word
        return np.log(np.maximum(uses, _LEAST_PROBABILITY))

    def unigram(self, words: list[str]) -> Floats:
        ids = self._ids_of(words)
        return np.where(ids == ABSENT, 0.0, self._unigram[ids])

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        spelt = [list(map(self.spelling, words)) for words in sentences]
        return self._as_word_scores(spelt, self._ngram.score_sentences(spelt, self.tokenizer.unknown))

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return NgramStepper(self._ngram, self._ids_of(words))

    def start(self) -> int:
        return self._ngram.start

    def step(self, state: int, word: str, normalize: bool) -> tuple[float, int]:
        return self._ngram.step_one(state, self._ids[word])

    def for_stepper(self, state: int, normalize: bool) -> States:
        return States((np.array([state]),))


class NgramStepper:
    end_id = END

    def __init__(self, ngram: NgramModel, ids: Ints) -> None:
        """`ids` are the n-gram's, by the caller's."""
        self._ngram, self._ids = ngram, np.append(ids, ngram.eos)  # END, which is -1, finds the last

    def start(self) -> States:
        return States((np.array([self._ngram.start]),))

    def advance(self, states: States, ids: Ints) -> States:
        return States((self._ngram.step(states.arrays[0], self._ids[ids])[1],))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        return self._ngram.look_up(states.arrays[0][rows], self._ids[ids])[0]
