"""The embedding that training starts from."""

import math

import numpy as np

from rnnlm.arrays import Floats, SparseRows
from rnnlm.text.features import Feature

_NEVER_PREDICTED_BIAS = -20.0
_NOISE = 0.02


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
