"""Vectors for words that a model never saw: a direction from their spelling, and a level from their frequency.

The model's own sentences stand in for its training text, which a Vosk model does not come with.
"""

import math
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.formats.symbols import is_ordinary
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import Model
from rnnlm.scoring.scorer import NetworkStepper, Scorer
from rnnlm.scoring.stepper import States
from rnnlm.text.features import Feature
from rnnlm.text.tokenizer import Tokenizer

_CPU = torch.device("cpu")
_SENTENCES, _POSITIONS = 64, 32
_WORDS_AT_ONCE = 4096
_MAX_TEACHERS = 50_000
_NGRAM_ORDERS = (2, 3, 4)
_RIDGE = 40
_UNKNOWN_SHARE = 0.5
_SOLVER_STEPS = 30
_UNCOUNTED_MASS = 0.01, 0.1  # the upper limit keeps the model normalised


def _letter_groups(word: str) -> list[str]:
    marked = f" {word} "
    return [marked[start : start + n] for n in _NGRAM_ORDERS for start in range(len(marked) + 1 - n)]


def _spelling_regression(teachers: list[str], targets: Tensor, words: list[str]) -> Tensor:
    """Ridge regression from letter groups to [N, D] `targets`, by conjugate gradients. Returns [W, D] for `words`."""
    counts = Counter(group for word in teachers for group in set(_letter_groups(word)))
    columns = {group: index for index, group in enumerate(sorted(group for group in counts if counts[group] > 1))}
    if not columns:
        return targets.new_zeros(len(words), targets.shape[1])
    rows = [{columns[group]: 1.0 for group in _letter_groups(word) if group in columns} for word in teachers + words]
    solution = Embedding(np.zeros((len(columns), targets.shape[1]), np.float32), SparseRows.of(rows), _CPU)
    lookup = solution.lookup(np.arange(len(teachers)))
    assert lookup.features_of_words
    scales = 1 / (torch.tensor([counts[group] for group in columns]) + _RIDGE)[:, None]
    residual = lookup.row_gradient(targets)
    direction = residual * scales
    size = (residual * direction).sum(0)
    for _ in range(_SOLVER_STEPS):
        image = lookup.row_gradient(lookup.features_of_words.times(direction)).add_(direction, alpha=_RIDGE)
        step = size / (direction * image).sum(0).clamp_min(1e-30)
        solution.table += step * direction
        residual -= step * image
        earlier, size = size, (residual.square() * scales).sum(0)
        direction = residual * scales + size / earlier.clamp_min(1e-30) * direction
    return solution.all_vectors()[len(teachers) :]


class WordMaker:
    def __init__(self, model: Model, tokenizer: Tokenizer, definitions: list[Feature] | None) -> None:
        self._model, self._tokenizer, self._definitions = model, tokenizer, definitions
        self._scorer = Scorer(model, tokenizer.vocabulary.special, _CPU)
        self._contexts, self._frequencies = self._listen()
        words = tokenizer.vocabulary.words[: model.num_words]
        ordinary = np.flatnonzero([is_ordinary(word) and word != tokenizer.unknown for word in words])
        # New words are rare ones, so the rarer half teaches what they are like.
        rarer = ordinary[np.argsort(self._frequencies[ordinary], kind="stable")][: max(1, len(ordinary) // 2)]
        self._teachers: Ints = rarer[-_MAX_TEACHERS:]
        self._rare_frequency = float(np.median(self._frequencies[rarer]))
        self._unknown = tokenizer.unknown_id or 0
        self._unknown_frequency = float(self._frequencies[self._unknown])

    def _listen(self) -> tuple[Tensor, Floats]:
        """[N, D + 1] outputs with their ln Z, along sentences that the model makes up; and [V] mean probabilities."""
        stepper, rng = NetworkStepper(self._scorer, normalize=True), np.random.default_rng(0)
        start = stepper.start()
        states, contexts, frequencies = start.take(np.zeros(_SENTENCES, np.int64)), [], np.zeros(self._model.num_words)
        for _ in range(_POSITIONS):
            contexts.append(np.column_stack(stepper.outputs(states)))
            probs = np.exp(stepper.distributions(states))
            frequencies += probs.mean(0) / _POSITIONS
            cumulative = probs.cumsum(1)
            words = (cumulative < rng.random((_SENTENCES, 1)) * cumulative[:, -1:]).sum(1)
            following = States.joined([stepper.advance(states, words), start])
            states = following.take(np.where(words == stepper.end_id, _SENTENCES, np.arange(_SENTENCES)))
        return torch.tensor(np.concatenate(contexts)), frequencies

    def probabilities(self, words: list[str], counts: Counter[str]) -> Floats:
        """The words that the text lacks share the unknown word's probability, but stay rare."""
        total = max(1, counts.total())
        mass = min(max(self._unknown_frequency, _UNCOUNTED_MASS[0]), _UNCOUNTED_MASS[1])
        uncounted = min(mass / len(words), 10 * self._rare_frequency, 0.5 / total)
        return np.array([counts[word] / total or max(uncounted, 1e-12) for word in words])

    def _level(self) -> Tensor:
        """[D] the change of a word's vector that raises its score by about 1 in every context."""
        outputs = self._contexts[:, :-1].double()
        if Graph(self._model.nnet).has_word_bias:
            return torch.eye(outputs.shape[1])[-1]
        # The vector is also the network's input, so the ridge keeps the change short.
        gram = outputs.T @ outputs
        return torch.linalg.solve(gram + gram.diagonal().mean() * torch.eye(len(gram)), outputs.sum(0)).float()

    def _levelled(self, vectors: Tensor, probs: Tensor, level: Tensor) -> Tensor:
        """Newton's method on the log of each word's mean probability."""
        outputs, log_normalizers = self._contexts[:, :-1], self._contexts[:, -1]
        scores, slopes = vectors @ outputs.T - log_normalizers, outputs @ level
        shifts = torch.zeros(len(vectors), 1)
        for _ in range(4):
            shifted = torch.addcmul(scores, shifts, slopes)
            gaps = probs.log() - shifted.logsumexp(1) + math.log(len(outputs))
            shifts += (gaps / (shifted.softmax(1) @ slopes).clamp_min(0.5))[:, None]
        return vectors + shifts * level

    def own_rows(self, words: list[str], probs: Floats, defined: SparseRows) -> Floats:
        """[W, D] what to add to the vectors that the `defined` features give."""
        model, tokenizer = self._model, self._tokenizer
        vectors = Embedding(model.table, model.features, _CPU).all_vectors()
        targets = vectors[self._teachers]
        shared = torch.zeros(len(words), vectors.shape[1])
        mean = targets.mean(0)
        if self._definitions and model.features:
            is_shared = np.array([feature.kind != "word" for feature in self._definitions])[:, None]
            of_teachers = model.features.take(self._teachers)
            targets = targets - Embedding(model.table * is_shared, of_teachers, _CPU).all_vectors()
            shared = Embedding(model.table, defined, _CPU).all_vectors()
        spellings = [tokenizer.vocabulary.words[index] for index in self._teachers]
        guesses = shared + targets.mean(0) + _spelling_regression(spellings, targets - targets.mean(0), words)
        # If the unknown word was trained, it has been in just the places where these words belong.
        if self._unknown_frequency > 10 * self._rare_frequency:
            guesses += _UNKNOWN_SHARE * (vectors[self._unknown] - mean)
        level = self._level()
        parts = zip(guesses.split(_WORDS_AT_ONCE), torch.tensor(probs).float().split(_WORDS_AT_ONCE))
        return (torch.cat([self._levelled(*part, level) for part in parts]) - shared).numpy()
