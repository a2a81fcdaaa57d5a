"""Comparing a model with an n-gram on the words that both know, and finding their best mixture there."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, mixture_weights
from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.job_log import perplexity_of
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.opening import open_ngram
from rnnlm.scoring.word_model import Request, Sentences, WordScores
from rnnlm.scoring.wrappers.mixture import mix
from rnnlm.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class ComparisonFigures:
    common_words: int  # with every `</s>`
    common_perplexity: float  # the model's
    ngram_perplexity: float
    interpolated_perplexity: float
    interpolation_weight: float  # the model's


class NgramComparison:
    """A word that either lacks is left out: one would give the probability of a class, and the other of one word.

    Where a text itself has the unknown word, as Penn Treebank does, it counts if the n-gram was trained on it.
    """

    def __init__(self, arpa: Path, tokenizer: Tokenizer) -> None:
        self._arpa, self._unknown = arpa, tokenizer.unknown
        if tokenizer.reverse:
            raise RnnlmError("a backward model cannot be compared word by word with an n-gram; leave the n-gram out.")
        self._ngram = open_ngram(arpa, tokenizer if tokenizer.known_words else None)
        self._pairs: list[Floats] = []  # each [2, words]: the model's scores, and the n-gram's

    def add(self, sentences: Sentences, of_model: WordScores) -> None:
        of_ngram = self._ngram.score(sentences, Request())
        is_common = of_model.is_known & of_ngram.is_known
        if not self._ngram.has_learnt_unknown_word:
            is_common &= [word != self._unknown for words in sentences for word in (*words, EOS)]
        self._pairs.append(np.stack([of_model.scores, of_ngram.scores])[:, is_common])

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
