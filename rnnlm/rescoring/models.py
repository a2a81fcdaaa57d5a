"""The language models that rescore: neural ones, forward or backward, and n-grams, mixed in or on their own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, is_ordinary, usual_unknown_word
from rnnlm.ngram.arpa import read_arpa
from rnnlm.ngram.model import ABSENT, NgramModel
from rnnlm.options.rescoring import RescoringOptions
from rnnlm.rescoring.unigram import (
    contexts_for_spelt_words,
    unigram_of_network,
    unigram_of_ngram,
    unigram_of_spelt_words,
)
from rnnlm.scoring.cache import CacheCounts
from rnnlm.scoring.context import ContextScorer, ScoresInContext
from rnnlm.scoring.hotwords import Hotwords, load_hotwords
from rnnlm.scoring.mixture import mix, ngram_lacks, ngram_word_scores, ngram_word_stepper, warn_of_other_words
from rnnlm.scoring.stepper import Stepper
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.scoring.unknown_words import unknown_word_costs
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Tokenizer

_IMPOSSIBLE_WORD_SCORE = -200.0


def made_finite(scores: Floats) -> Floats:
    """An n-gram with no unknown word gives -inf to a word that it lacks, but even then some hypothesis has to win.

    Finite scores stay, however low: a phrase of Chinese is one word, and so is a recogniser's "hahaha...".
    """
    return np.where(np.isneginf(scores), _IMPOSSIBLE_WORD_SCORE, scores)


@dataclass(frozen=True)
class SentenceScores:
    """Under one model, apart from those of the n-gram that is mixed into it, whose weight can so be tuned."""

    model: WordScores
    ngram: WordScores | None = None
    cache: CacheCounts | None = None
    cache_weight: float = 0.0

    def totals(self, ngram_weight: float | None) -> Floats:
        scores = self.model.scores
        if self.ngram is not None and ngram_weight is not None:
            scores = mix(scores, self.ngram.scores, ngram_weight)
        if self.cache is not None:
            scores = self.cache.mixed(scores, self.cache_weight)
        return np.add.reduceat(made_finite(scores), self.model.offsets[:-1], dtype=np.float64)


class Utterance(NamedTuple):
    rows: range  # of its hypotheses, among all the sentences
    first_pass: int  # the one of those that the recogniser chose, counted from their start


class RescoringModel(Protocol):
    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def is_backward(self) -> bool: ...

    @property
    def spells_words(self) -> bool:
        """Whether it has only units that are smaller than words."""

    def knows(self, word: str) -> bool:
        """Whether a vocabulary of whole words has this one, which is in the tokenizer's form."""

    def has_seen(self, word: str) -> bool:
        """The same, or beside smaller units whether the training text had the word, as far as that is recorded."""

    def score(self, sentences: list[list[str]]) -> SentenceScores:
        """Of sentences in the tokenizer's form."""

    def score_in_context(
        self, sentences: list[list[str]], recordings: list[list[Utterance]], cache_weight: float
    ) -> SentenceScores:
        """The same, after the recogniser's choices for the earlier utterances of each recording."""

    def stepper(self, words: list[str]) -> Stepper:
        """Over a recogniser's word ids, which are positions in `words`."""

    def unigram_scores(self, words: list[str]) -> Floats:
        """Of words in the tokenizer's form, without any context."""


def _with_prices(
    scores: Floats, words: list[str], knows: Callable[[str], bool], tokenizer: Tokenizer, unk_penalty: float | None
) -> Floats:
    """From the score of the unknown word to that of each word that it stands for."""
    unknown = [position for position, word in enumerate(words) if not knows(word)]
    costs = np.zeros(len(words))
    costs[unknown] = unknown_word_costs([words[position] for position in unknown], tokenizer, unk_penalty)
    return scores - costs


@dataclass(frozen=True)
class _NeuralModel:
    scorer: TextScorer
    ngram: NgramModel | None
    options: RescoringOptions

    @property
    def tokenizer(self) -> Tokenizer:
        return self.scorer.tokenizer

    @property
    def is_backward(self) -> bool:
        return self.tokenizer.reverse

    @property
    def spells_words(self) -> bool:
        return not self.tokenizer.has_word_units and self.ngram is None

    def knows(self, word: str) -> bool:
        if self.ngram is not None and word in self.ngram.ids:
            return True
        return self.tokenizer.has_word_units and self.tokenizer.knows(word)

    @cached_property
    def _frequent_words(self) -> set[str]:
        return set(self.tokenizer.frequent_words)

    def has_seen(self, word: str) -> bool:
        if self._unigram_contexts:
            return self.knows(word) or word in self._frequent_words
        return self.knows(word) or self.tokenizer.knows(word)

    def score(self, sentences: list[list[str]]) -> SentenceScores:
        scores = self.scorer.score_words(sentences, self.options.normalize, self.options.unk_penalty)
        return SentenceScores(scores, self._ngram_scores(sentences))

    def score_in_context(
        self, sentences: list[list[str]], recordings: list[list[Utterance]], cache_weight: float
    ) -> SentenceScores:
        encoded = [self.tokenizer.encode(words, "a hypothesis") for words in sentences]
        scorer, by_first_row = ContextScorer(self.scorer.on_cpu(), self.options.normalize, spell_unknown=True), {}
        for utterances in recordings:
            context = scorer.start
            for rows, first_pass in utterances:
                by_first_row[rows.start], context = scorer.score(context, encoded[rows.start : rows.stop], first_pass)
        scores = ScoresInContext.joined([by_first_row[row] for row in sorted(by_first_row)])
        priced = self.scorer.priced(encoded, scores.by_word, self.options.unk_penalty)
        return SentenceScores(priced, self._ngram_scores(sentences), scores.cache_counts, cache_weight)

    def _ngram_scores(self, sentences: list[list[str]]) -> WordScores | None:
        if self.ngram is None:
            return None
        return ngram_word_scores(self.ngram, self.tokenizer, sentences, self.options.unk_penalty)

    def stepper(self, words: list[str]) -> Stepper:
        options = self.options
        return self.scorer.word_stepper(words, options.normalize, options.unk_penalty, self.ngram, options.ngram_weight)

    @cached_property
    def _unigram(self) -> Floats:
        return unigram_of_network(self.scorer.scorer)

    @cached_property
    def _unigram_contexts(self) -> list[str]:
        return contexts_for_spelt_words(self.tokenizer)

    def unigram_scores(self, words: list[str]) -> Floats:
        if self._unigram_contexts:
            return unigram_of_spelt_words(self.scorer, words, self._unigram_contexts, self.options.unk_penalty)
        scores = np.array([self._unigram[self.tokenizer.word_ids(word, "a hypothesis")].sum() for word in words])
        return _with_prices(scores, words, self.tokenizer.knows, self.tokenizer, self.options.unk_penalty)


@dataclass(frozen=True)
class _NgramOnItsOwn:
    ngram: NgramModel
    tokenizer: Tokenizer  # for the form of text and the spelling of unknown words
    unk_penalty: float | None
    is_backward: bool = False
    spells_words: bool = False

    def knows(self, word: str) -> bool:
        return not ngram_lacks(self.ngram, self.tokenizer, word)

    def has_seen(self, word: str) -> bool:
        return self.knows(word)

    def score(self, sentences: list[list[str]]) -> SentenceScores:
        return SentenceScores(ngram_word_scores(self.ngram, self.tokenizer, sentences, self.unk_penalty))

    def score_in_context(
        self, sentences: list[list[str]], recordings: list[list[Utterance]], cache_weight: float
    ) -> SentenceScores:
        """An n-gram remembers nothing."""
        return self.score(sentences)

    def stepper(self, words: list[str]) -> Stepper:
        return ngram_word_stepper(self.ngram, self.tokenizer, words, self.unk_penalty)

    @cached_property
    def _unigram(self) -> Floats:
        return unigram_of_ngram(self.ngram)

    def unigram_scores(self, words: list[str]) -> Floats:
        ids = self.ngram.ids_of(words, self.tokenizer.unknown)
        scores = _with_prices(self._unigram[ids], words, self.knows, self.tokenizer, self.unk_penalty)
        return np.where(ids == ABSENT, 0.0, scores)  # an impossible word has no frequency to take out


def _is_arpa(path: Path) -> bool:
    return ".arpa" in [suffix.lower() for suffix in path.suffixes] and not path.is_dir()


def _is_same_path(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _tokenizer_of(ngram: NgramModel) -> Tokenizer:
    words = [word for word in ngram.words if is_ordinary(word)]
    return Tokenizer(Vocabulary([EPS, BOS, EOS, BRK, *words]), usual_unknown_word(words))


def _ngram_to_mix(path: Path | None, scorers: list[TextScorer]) -> NgramModel | None:
    if path is None:
        return None
    forward = [scorer for scorer in scorers if not scorer.tokenizer.reverse]
    if not forward:
        raise RnnlmError(
            "--ngram is mixed word by word into a forward neural model, and there is none; "
            "give the ARPA file as one more model instead."
        )
    ngram = read_arpa(path)
    for scorer in forward:
        warn_of_other_words(path, ngram, scorer.tokenizer)
    return ngram


def load_models(paths: Sequence[Path], options: RescoringOptions) -> list[RescoringModel]:
    """An ARPA file among them shares the first neural model's form of text, and its price for unknown words."""
    if options.reverse is not None and len(paths) > 1:
        raise RnnlmError("--reverse is for one model; leave it out, and each reads as it was prepared.")
    for path in paths:
        if path.is_file() and not _is_arpa(path):
            raise RnnlmError(
                f"{path}: this is a file; give the folder that holds the model, or an n-gram named *.arpa."
            )
    scorers = {path: TextScorer(path, options.use_gpu, options.reverse) for path in paths if not _is_arpa(path)}
    neural = list(scorers.values())
    ngram_to_mix = _ngram_to_mix(options.ngram, neural)

    def model_at(path: Path) -> RescoringModel:
        if path in scorers:
            scorer = scorers[path]
            return _NeuralModel(scorer, None if scorer.tokenizer.reverse else ngram_to_mix, options)
        if ngram_to_mix is not None and _is_same_path(path, options.ngram):
            ngram = ngram_to_mix
        else:
            ngram = read_arpa(path)
            if neural:
                warn_of_other_words(path, ngram, neural[0].tokenizer)
        return _NgramOnItsOwn(ngram, neural[0].tokenizer if neural else _tokenizer_of(ngram), options.unk_penalty)

    return [model_at(path) for path in paths]


def hotwords_for(models: Sequence[RescoringModel], options: RescoringOptions) -> Hotwords | None:
    """In the first model's form of text, and raised from where that model has them."""
    if options.hotwords is None:
        return None
    model = models[0]

    def word_scores(sentences: list[list[str]]) -> list[Floats]:
        return [made_finite(scores) for scores in model.score(sentences).model.by_sentence()]

    return load_hotwords(options.hotwords, model.tokenizer.normalize, word_scores)


def is_unknown_to_all(models: Sequence[RescoringModel], word: str) -> bool:
    """Sub-word models do not count, as they can spell any word without having seen it."""
    word_models = [model for model in models if not model.spells_words]
    if not word_models or not is_ordinary(word):
        return False
    return not any(model.knows(model.tokenizer.match_case(word)) for model in word_models)
