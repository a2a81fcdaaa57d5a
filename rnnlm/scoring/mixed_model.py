"""A model as `score`, `perplexity` and `rnnlm.load` offer it: perhaps mixed with an n-gram or with other models."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from rnnlm.arrays import Bools, Floats
from rnnlm.formats.symbols import EOS, USUAL_UNKNOWN_WORDS, is_ordinary
from rnnlm.ngram.model import NgramModel
from rnnlm.options.scoring import ScoreOptions
from rnnlm.scoring.mixture import load_ngram, mix, ngram_word_scores
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Encoded


def _in_equal_shares(scores: list[Floats]) -> Floats:
    """The log of the mean probability."""
    return np.logaddexp.reduce(scores) - np.log(len(scores))


def by_line(scores: WordScores, lines: Sequence[list[Encoded]]) -> list[Floats]:
    sentences_so_far = np.cumsum([len(line) for line in lines], dtype=np.int64)
    return np.split(scores.scores, scores.offsets[sentences_so_far])[:-1]


@dataclass(frozen=True)
class MixedModel:
    """Without `spell_unknown`, the words outside the vocabulary of `model` are one class.

    The n-gram then adds to the class only what it gives to the word itself, or to its own unknown word. That is less
    than it gives to the whole class, so a mixture's perplexity is never flattered beside the model's own.
    """

    model: TextScorer
    ngram: NgramModel | None
    ngram_weight: float
    spell_unknown: bool
    others: Sequence[TextScorer] = ()  # which only whole sentences are scored with

    @classmethod
    def of(cls, model: TextScorer, options: ScoreOptions, others: Sequence[TextScorer] = ()) -> "MixedModel":
        ngram = load_ngram(options.ngram, model.tokenizer) if options.ngram else None
        return cls(model, ngram, options.ngram_weight, options.spell_unknown is not False, others)

    def words(self) -> list[str]:
        """`</s>`, and every word that either of the two has, the model's unknown word among them."""
        tokenizer = self.model.tokenizer
        symbols = {tokenizer.vocabulary.words[index] for index in astuple(tokenizer.vocabulary.special)}
        words = [word for word in tokenizer.known_words if word not in symbols]
        if tokenizer.unknown and tokenizer.has_word_units:
            words.append(tokenizer.unknown)
        if self.ngram is not None:
            theirs = [word for word in self.ngram.words if word not in USUAL_UNKNOWN_WORDS]
            words += theirs if tokenizer.unknown else filter(tokenizer.knows, theirs)
        return [EOS, *dict.fromkeys(filter(is_ordinary, words))]

    def _of_other(self, other: TextScorer, text: list[list[str]], is_priced: Bools, normalize: bool) -> Floats:
        tokenizer = other.tokenizer
        sentences = [tokenizer.encode(list(map(tokenizer.match_case, words)), "the text") for words in text]
        unpriced = other.word_scores(sentences, normalize)
        return np.where(is_priced, other.priced(sentences, unpriced).scores, unpriced.scores)

    def _of_ngram(self, ngram: NgramModel, text: list[list[str]], is_priced: Bools) -> Floats:
        priced = ngram_word_scores(ngram, self.model.tokenizer, text).scores
        if is_priced.all():
            return priced
        return np.where(is_priced, priced, ngram_word_scores(ngram, self.model.tokenizer, text, unk_penalty=0).scores)

    def mixed(self, sentences: Sequence[Encoded], of_model: WordScores, normalize: bool) -> WordScores:
        """From the scores of `model`, in which unknown words are not yet priced."""
        if self.spell_unknown:
            of_model = self.model.priced(sentences, of_model)
        text, is_priced = [sentence.words for sentence in sentences], of_model.is_known | self.spell_unknown
        same_way = [of_model.scores]
        other_way: list[Floats] = []
        for other in self.others:
            group = same_way if other.tokenizer.reverse == self.model.tokenizer.reverse else other_way
            group.append(self._of_other(other, text, is_priced, normalize))
        scores = _in_equal_shares(same_way)
        if self.ngram is not None:
            scores = mix(scores, self._of_ngram(self.ngram, text, is_priced), self.ngram_weight)
        if other_way:
            # The two directions predict a word from different words, so only their log scores can be averaged.
            scores = np.mean([scores, _in_equal_shares(other_way)], axis=0)
        return replace(of_model, scores=scores)

    def scores_of_lines(self, lines: Sequence[list[Encoded]], normalize: bool) -> list[Floats]:
        """For each line, the score of every word and `</s>` of its sentences."""
        sentences = [sentence for line in lines for sentence in line]
        return by_line(self.mixed(sentences, self.model.word_scores(sentences, normalize), normalize), lines)

    def evaluate_sentences(self, sentences: Sequence[Encoded]) -> tuple[WordScores, Evaluation]:
        """The scores of `model` alone, and the evaluation of the whole."""
        of_model, evaluation = self.model.evaluate_sentences(sentences)
        log_prob = float(self.mixed(sentences, of_model, normalize=True).scores.sum())
        return of_model, replace(evaluation, log_prob=log_prob)
