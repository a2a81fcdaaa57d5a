"""Vectors for words that a model never saw: a direction from their spelling, and a level from their frequency.

The model's own sentences stand in for its training text, which a Vosk model does not come with.
"""

import math
from collections import Counter
from itertools import islice

import numpy as np
import torch

from rnnlm.adapting.spelling_regression import predict_from_spelling
from rnnlm.arrays import Floats, SparseRows
from rnnlm.formats.symbols import is_ordinary
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import Model
from rnnlm.scoring.network.sampling import exponentiate, sampled_steps
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.text.features import Feature
from rnnlm.text.tokenizer import Tokenizer

_SAMPLED_TEXTS, _SAMPLED_LENGTH = 64, 32
_MAX_EXAMPLES = 50_000
_WORDS_AT_ONCE = 1024
# Levels cost words x contexts, so very many words get fewer contexts.
_MAX_SCORES, _MIN_CONTEXTS = 100_000_000, 256
_NEWTON_STEPS = 4
_LEAST_SLOPE = 0.5
_UNKNOWN_SHARE = 0.5
_LEAST_UNCOUNTED_MASS, _MOST_UNCOUNTED_MASS = 0.01, 0.1  # the upper limit keeps the model normalised
_RARE_FACTOR = 10  # a word is no longer rare at this many times a typical rare word's frequency
_LEAST_PROBABILITY = 1e-12


def _product(features: SparseRows, table: Floats) -> Floats:
    return Embedding(table, features, torch.device("cpu")).all_vectors().numpy()


class WordMaker:
    def __init__(self, model: Model, tokenizer: Tokenizer, definitions: list[Feature] | None) -> None:
        self._model, self._tokenizer, self._definitions = model, tokenizer, definitions
        self._scorer = Scorer(model, tokenizer.vocabulary.special)
        self._has_word_bias = Graph(model.nnet).has_word_bias
        self._outputs, self._frequencies = self._sample()
        self._log_normalizers = self._scorer.log_normalizers(self._outputs)
        words = tokenizer.vocabulary.words[: model.num_words]
        ordinary = np.flatnonzero([is_ordinary(word) and word != tokenizer.unknown for word in words])
        # New words are rare ones, so the rarer half shows what they are like.
        by_frequency = ordinary[np.argsort(self._frequencies[ordinary], kind="stable")]
        rarer = by_frequency[: max(1, len(ordinary) // 2)]
        self._examples = rarer[-_MAX_EXAMPLES:]
        self._rare_limit = _RARE_FACTOR * float(np.median(self._frequencies[rarer]))
        unknown = tokenizer.unknown_id
        self._unknown_frequency = 0.0 if unknown is None else float(self._frequencies[unknown])

    def _sample(self) -> tuple[Floats, Floats]:
        """The network's [N, D] outputs along text that it makes up, and the [V] mean probabilities there."""
        outputs, frequencies = [], np.zeros(self._model.num_words)
        for step in islice(sampled_steps(self._scorer, _SAMPLED_TEXTS, np.random.default_rng(0)), _SAMPLED_LENGTH):
            outputs.append(step.outputs)
            frequencies += step.mean_probabilities() / _SAMPLED_LENGTH
        # Text by text, so that the first few hundred are not all beginnings of sentences.
        return np.stack(outputs, axis=1).reshape(-1, outputs[0].shape[1]), frequencies

    def probabilities(self, words: list[str], counts: Counter[str]) -> Floats:
        """The words that the text lacks share the unknown word's probability, but stay rare."""
        total = max(1, counts.total())
        mass = np.clip(self._unknown_frequency, _LEAST_UNCOUNTED_MASS, _MOST_UNCOUNTED_MASS)
        of_uncounted = max(min(mass / len(words), self._rare_limit, 0.5 / total), _LEAST_PROBABILITY)
        return np.array([counts[word] / total if word in counts else of_uncounted for word in words])

    def own_rows(self, words: list[str], probs: Floats, defined: SparseRows) -> Floats:
        """[W, D] what to add to the vectors that the `defined` features give."""
        model, tokenizer = self._model, self._tokenizer
        targets = self._scorer.vectors[self._examples]
        mean_vector = targets.mean(axis=0)
        if self._definitions and model.features is not None:
            is_shared = np.array([feature.kind != "word" for feature in self._definitions])
            targets = targets - _product(model.features.take(self._examples), model.table * is_shared[:, None])
        rows = predict_from_spelling([tokenizer.vocabulary.words[index] for index in self._examples], targets, words)
        # If the unknown word was trained, it has been in just the places where these words belong.
        if self._unknown_frequency > self._rare_limit:
            rows += _UNKNOWN_SHARE * (self._scorer.vectors[tokenizer.unknown_id] - mean_vector)
        level, num_contexts = self._level(), max(_MIN_CONTEXTS, _MAX_SCORES // len(words))
        for first in range(0, len(words), _WORDS_AT_ONCE):
            some = np.arange(first, min(first + _WORDS_AT_ONCE, len(words)))
            vectors = rows[some]
            if self._definitions:
                vectors += _product(defined.take(some), model.table)
            rows[some] += self._shifts(vectors, probs[some], level, num_contexts)[:, None] * level
        return rows

    def _level(self) -> Floats:
        """[D] the change of a word's vector that raises its score by about 1 in every context."""
        identity = np.eye(self._outputs.shape[1], dtype=np.float32)
        if self._has_word_bias:
            return identity[-1]
        # The vector is also the network's input, so the ridge keeps the change short.
        outputs = self._outputs.astype(np.float64)
        gram = outputs.T @ outputs
        return np.linalg.solve(gram + gram.diagonal().mean() * identity, outputs.sum(axis=0)).astype(np.float32)

    def _shifts(self, vectors: Floats, probs: Floats, level: Floats, num_contexts: int) -> Floats:
        """[W] how many times `level` gives each word its probability. Newton's method, on the log of the mean."""
        outputs = self._outputs[:num_contexts]
        scores = vectors @ outputs.T - self._log_normalizers[:num_contexts]
        slopes = outputs @ level
        shifts = np.zeros(len(vectors), np.float32)
        for _ in range(1 if self._has_word_bias else _NEWTON_STEPS):  # with a bias the first step is exact
            shifted = scores + shifts[:, None] * slopes
            highest = shifted.max(axis=1)
            terms, sums = exponentiate(shifted)
            log_means = highest + np.log(sums) - math.log(len(outputs))
            shifts += (np.log(probs) - log_means) / np.maximum(terms @ slopes / sums, _LEAST_SLOPE)
        return shifts
