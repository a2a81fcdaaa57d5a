"""Comparing a model with an n-gram on the words that both know, and finding their best mixture there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, mixture_weights
from rnnlm.errors import RnnlmError
from rnnlm.formats.job_log import perplexity_of
from rnnlm.formats.symbols import EOS
from rnnlm.ngram.model import ABSENT, NgramModel
from rnnlm.scoring.mixture import load_ngram, mix
from rnnlm.scoring.word_scores import WordScores
from rnnlm.text.tokenizer import Encoded, Tokenizer


@dataclass(frozen=True)
class ComparisonFigures:
    common_words: int  # with every `</s>`
    common_perplexity: float  # the model's
    ngram_perplexity: float
    interpolated_perplexity: float
    interpolation_weight: float  # the model's


def _was_trained_on(ngram: NgramModel, index: int) -> bool:
    """Toolkits list an unknown word even if the text had none. It then has the share of just one unseen word."""
    if index == ABSENT:
        return False
    return ngram.order == 1 or index in ngram.last_words[ngram.nodes_of_order(2)]


class NgramComparison:
    """A word that either lacks is left out: one would give the probability of a class, and the other of one word.

    Where a text itself has the unknown word, as Penn Treebank does, it counts if the n-gram was trained on it.
    """

    def __init__(self, arpa: Path, tokenizer: Tokenizer) -> None:
        self._arpa, self._unknown = arpa, tokenizer.unknown
        self._ngram = load_ngram(arpa, tokenizer)
        self._counts_unknown_word = _was_trained_on(self._ngram, self._ngram.unknown_id(self._unknown))
        self._pairs: list[Floats] = []  # each [2, words]: the model's scores, and the n-gram's

    def _ngram_knows(self, word: str) -> bool:
        return self._counts_unknown_word if word == self._unknown else word in self._ngram.ids

    def add(self, sentences: Sequence[Encoded], of_model: WordScores) -> None:
        text = [sentence.words for sentence in sentences]
        of_ngram = self._ngram.score_sentences(text, self._unknown)
        ngram_knows = np.array([self._ngram_knows(word) for words in text for word in (*words, EOS)])
        self._pairs.append(np.stack([of_model.scores, of_ngram])[:, of_model.is_known & ngram_knows])

    def figures(self, num_sentences: int) -> ComparisonFigures:
        pairs = np.concatenate(self._pairs, axis=1)
        of_model, of_ngram = pairs
        if len(of_model) <= num_sentences:  # which leaves only their ends
            raise RnnlmError(
                f"{self._arpa}: no word of the text is known both to it and to the model; "
                "check that all three have the same language and letter case."
            )
        model_weight, ngram_weight = mixture_weights(np.exp(pairs)).tolist()
        return ComparisonFigures(
            common_words=len(of_model),
            common_perplexity=perplexity_of(of_model.mean()),
            ngram_perplexity=perplexity_of(of_ngram.mean()),
            interpolated_perplexity=perplexity_of(mix(of_model, of_ngram, ngram_weight).mean()),
            interpolation_weight=model_weight,
        )
