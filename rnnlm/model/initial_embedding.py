"""The embedding that training starts from."""

import math
from collections.abc import Iterable

import numpy as np

from rnnlm.arrays import Floats, SparseRows
from rnnlm.formats.symbols import SpecialIds
from rnnlm.text.features import Feature
from rnnlm.text.splits import Split, word_events

_NEVER_PREDICTED_BIAS = -20.0
_NOISE = 0.02
# Vectors from counts.
_COUNTED_RMS = 0.1
_MAX_COUNTED_WORDS = 20_000
_NUM_CONTEXT_WORDS = 400
_SMOOTHING = 0.3


def kaldi_embedding(vocab_size: int, dim: int, features: list[Feature] | None, rng: np.random.Generator) -> Floats:
    """Kaldi's distribution, without the rounding that turns its feature embedding into zeros."""
    if features is None:
        table = rng.standard_normal((vocab_size, dim), np.float32) / np.float32(math.sqrt(dim))
        table[:, 0] = 1
        return table
    table = rng.standard_normal((len(features), dim), np.float32) * np.float32(0.001)
    if features[0].kind == "constant":
        table[0, 0] = 1
    return table


def _association(words: np.ndarray, contexts: np.ndarray, shape: tuple[int, int]) -> Floats:
    """[words, contexts] smoothed pointwise mutual information of pairs, which are given as ranks by frequency.

    Words that are too rare for `shape` are left out, and contexts that are too rare share its last column.
    """
    kept = words < shape[0]
    cells = words[kept] * shape[1] + np.minimum(contexts[kept], shape[1] - 1)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape).astype(np.float32)
    expected = counts.sum(1, keepdims=True) * (counts.sum(0) / counts.sum())
    return np.log((counts + _SMOOTHING) / (expected + _SMOOTHING))


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + 1e-6)


def counted_vectors(texts: Iterable[Split], unigram: list[float], dim: int, special: SpecialIds) -> Floats:
    """[V, dim]. Words with like neighbours start out alike, which training would take much of an epoch to learn."""
    frequencies = np.array(unigram)
    frequencies[special.bos] = frequencies[special.eos]
    by_frequency = np.argsort(-frequencies, kind="stable")
    rank = np.argsort(by_frequency)
    _, previous, words, _ = word_events(texts, special.bos)
    left, right = rank[previous], rank[words]
    shape = min(len(rank), _MAX_COUNTED_WORDS), min(len(rank), _NUM_CONTEXT_WORDS)
    profiles = _unit_rows(np.hstack([_association(left, right, shape), _association(right, left, shape)]))
    is_seen = profiles.any(1)
    profiles = profiles[is_seen] - profiles[is_seen].mean(0)
    variances, axes = np.linalg.eigh(profiles.T @ profiles)
    variances, axes = variances[::-1][:dim], axes[:, ::-1][:, :dim]  # the principal components
    # Half way to whitening, so that the strongest directions do not drown the rest.
    reduced = _unit_rows(profiles @ (axes / np.maximum(variances, 1e-3 * variances[0] + 1e-12) ** 0.25))
    vectors = np.zeros((len(rank), dim), np.float32)
    counted_words = by_frequency[: shape[0]][is_seen]
    vectors[counted_words, : len(variances)] = reduced * (_COUNTED_RMS * math.sqrt(dim))
    return vectors


def with_noise(vectors: Floats, rng: np.random.Generator) -> Floats:
    """So that no two are equal, and none is zero."""
    return vectors + _NOISE * rng.standard_normal(vectors.shape, np.float32)


def embedding_with_biases(
    vectors: Floats,
    unigram: list[float],
    features: tuple[list[Feature], SparseRows] | None,
    rng: np.random.Generator,
) -> Floats:
    """[V or F, dim + 1] from [V, dim] vectors. The last column is the log unigram, so the model starts as one."""
    with np.errstate(divide="ignore"):
        biases = np.maximum(np.log(unigram), _NEVER_PREDICTED_BIAS).astype(np.float32)
    wanted = np.column_stack([with_noise(vectors, rng), biases])
    if features is None:
        return wanted

    definitions, of_words = features
    table = np.zeros((len(definitions), wanted.shape[1]), np.float32)
    rows = {feature.kind: row for row, feature in enumerate(definitions)}
    if "unigram" in rows and "constant" in rows:
        # These two give the bias of the words that have no feature of their own.
        slope, constant = definitions[rows["unigram"]], definitions[rows["constant"]]
        table[rows["unigram"], -1] = 1 / slope.scale
        table[rows["constant"], -1] = -float(slope.argument) / slope.scale / constant.scale
    # A word's own feature makes up the difference between the others' sum and the vector that is wanted.
    words, columns = of_words.row_of_entries(), of_words.columns
    wanted[:, -1] -= np.bincount(words, of_words.values * table[columns, -1], len(wanted))
    is_own_feature = np.array([feature.kind in ("word", "special") for feature in definitions])
    entries = np.flatnonzero(is_own_feature[columns])
    # `#0` borrows the feature of `<s>`. The less likely of the two is written last, and so decides its value.
    entries = entries[np.argsort(-biases[words[entries]], kind="stable")]
    table[columns[entries]] = wanted[words[entries]] / of_words.values[entries, None]
    return table
