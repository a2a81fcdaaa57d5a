"""A model as `score`, `perplexity` and `rnnlm.load` offer it: perhaps with an n-gram, and with spelt unknown words."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.symbols import EOS, USUAL_UNKNOWN_WORDS, is_ordinary
from rnnlm.ngram.model import NgramModel
from rnnlm.options.scoring import ScoreOptions
from rnnlm.scoring.mixture import load_ngram, mix, ngram_word_scores
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Encoded


@dataclass(frozen=True)
class MixedModel:
    """Without `spell_unknown`, the words outside the neural model's vocabulary are one class.

    The n-gram then adds to the class only what it gives to the word itself, or to its own unknown word. That is less
    than it gives to the whole class, so a mixture's perplexity is never flattered beside the model's own.
    """

    model: TextScorer
    ngram: NgramModel | None
    ngram_weight: float
    spell_unknown: bool

    @classmethod
    def of(cls, model: TextScorer, options: ScoreOptions) -> "MixedModel":
        ngram = load_ngram(options.ngram, model.tokenizer) if options.ngram else None
        return cls(model, ngram, options.ngram_weight, options.spell_unknown)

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

    def _mixed(self, sentences: Sequence[Encoded], of_model: WordScores) -> WordScores:
        if self.spell_unknown:
            of_model = self.model.priced(sentences, of_model)
        if self.ngram is None:
            return of_model
        tokenizer, words = self.model.tokenizer, [sentence.words for sentence in sentences]
        of_ngram = ngram_word_scores(self.ngram, tokenizer, words).scores
        if not self.spell_unknown:
            unpriced = ngram_word_scores(self.ngram, tokenizer, words, unk_penalty=0).scores
            of_ngram = np.where(of_model.is_known, of_ngram, unpriced)
        return replace(of_model, scores=mix(of_model.scores, of_ngram, self.ngram_weight))

    def scores_of_lines(self, lines: Sequence[list[Encoded]], normalize: bool) -> list[Floats]:
        """For each line, the score of every word and `</s>` of its sentences."""
        sentences = [sentence for line in lines for sentence in line]
        scores = self._mixed(sentences, self.model.word_scores(sentences, normalize))
        sentences_so_far = np.cumsum([len(line) for line in lines], dtype=np.int64)
        return np.split(scores.scores, scores.offsets[sentences_so_far])[:-1]

    def evaluate_sentences(self, sentences: Sequence[Encoded]) -> tuple[WordScores, Evaluation]:
        """The scores of the neural model alone, and the evaluation of the whole."""
        of_model, evaluation = self.model.evaluate_sentences(sentences)
        return of_model, replace(evaluation, log_prob=float(self._mixed(sentences, of_model).scores.sum()))
