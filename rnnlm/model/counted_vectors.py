"""Word vectors from counts, which training would take much of an epoch to learn.

A word's profile counts the words just before and after it, which tell its grammar, and the content words around it,
which tell its topic. The figures in the comments are of dev perplexity, for `tiny` on the Penn Treebank.
Words are numbered by falling frequency here.
"""

import math
from collections.abc import Iterable

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.symbols import SpecialIds
from rnnlm.text.splits import Split, word_events

_RMS = 0.1
_MAX_WORDS = 20_000
_NUM_NEIGHBOUR_WORDS = 400
_NUM_FUNCTION_WORDS = 50  # which have no topic
_NUM_TOPIC_WORDS = 800
_TOPIC_WORDS_ON_EACH_SIDE = 6
_NUM_ITERATIONS, _SPARE_AXES = 4, 16


def counted_vectors(
    texts: Iterable[Split], unigram: list[float], dim: int, special: SpecialIds, rng: np.random.Generator
) -> Floats:
    """[V, dim], with the strongest columns first. A word that is not in the text, or past the limit, gets zeros."""
    frequencies = np.array(unigram)
    frequencies[special.bos] = frequencies[special.eos]
    by_frequency = np.argsort(-frequencies, kind="stable")
    rank = np.argsort(by_frequency)
    events = word_events(texts, special.bos)
    left, right = rank[events.previous], rank[events.targets]
    counts = np.maximum(np.bincount(left, minlength=len(rank)), np.bincount(right, minlength=len(rank)))
    counts = np.trim_zeros(counts[:_MAX_WORDS], "b")  # A decoder's list may have many words that the text lacks.

    profiles = np.hstack([_neighbours(left, right, len(counts)), _topics(right, len(counts))])
    _to_unit_rows(profiles)
    is_seen = counts > 0
    profiles -= is_seen.astype(np.float32) @ profiles / np.count_nonzero(is_seen)
    # The axes should follow the words that have been seen often enough to know: 2 points.
    profiles *= counts[:, None].astype(np.float32) ** 0.25
    variances, axes = _principal_components(profiles, dim, rng)
    # Half way to whitening, so that the strongest directions do not drown the rest.
    reduced = _to_unit_rows(profiles @ (axes / np.maximum(variances, 1e-3 * variances[0] + 1e-12) ** 0.25))
    vectors = np.zeros((len(rank), dim), np.float32)
    vectors[by_frequency[: len(counts)], : len(variances)] = reduced * (_RMS * math.sqrt(dim))
    return vectors


def _neighbours(left: Ints, right: Ints, num_words: int) -> Floats:
    """[words, contexts] from the pairs of adjacent words. The rarer neighbours on each side share one column."""
    columns = min(num_words, _NUM_NEIGHBOUR_WORDS)
    pairs = (left, np.minimum(right, columns - 1)), (right, columns + np.minimum(left, columns - 1))
    return _profiles(pairs, (num_words, 2 * columns))


def _topics(text: Ints, num_words: int) -> Floats:
    """[words, contexts] from the nearest topic words, in the same line or not: 5 points."""
    is_content = text >= _NUM_FUNCTION_WORDS
    words = text[is_content]
    is_topic_word = words < _NUM_FUNCTION_WORDS + _NUM_TOPIC_WORDS
    columns = words[is_topic_word] - _NUM_FUNCTION_WORDS
    if not len(columns):
        return np.zeros((num_words, 0), np.float32)
    next_one = np.cumsum(is_topic_word)
    last_one = next_one - is_topic_word - 1
    pairs = (
        (words, columns.take(places, mode="wrap"))
        for distance in range(_TOPIC_WORDS_ON_EACH_SIDE)
        for places in (last_one - distance, next_one + distance)
    )
    return _profiles(pairs, (num_words, int(columns.max()) + 1))


def _profiles(pairs: Iterable[tuple[Ints, Ints]], shape: tuple[int, int]) -> Floats:
    """Of pairs of a word and a column. Words past the last row are left out.

    The scaling is that of Stratos et al. (2015), which is 2 points better than pointwise mutual information.
    """
    num_words, num_columns = shape
    counts = np.zeros((num_words + 1, num_columns), np.float32)
    for words, columns in pairs:
        np.add.at(counts.ravel(), np.minimum(words, num_words) * num_columns + columns, np.float32(1))
    roots = np.sqrt(counts[:-1], out=counts[:-1])
    roots /= np.sqrt(roots.sum(0) + 1)
    return _to_unit_rows(roots)


def _to_unit_rows(matrix: Floats) -> Floats:
    """In place."""
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None] + 1e-6
    return matrix


def _principal_components(rows: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """[N, C] -> the [count] largest variances and their [C, count] axes, or fewer if C is less.

    By subspace iteration, which takes a fraction of the time of finding all C.
    """
    gram = rows.T @ rows
    axes = rng.standard_normal((len(gram), count + _SPARE_AXES), np.float32)
    for _ in range(_NUM_ITERATIONS):
        axes, _ = np.linalg.qr(gram @ (gram @ axes))
    variances, rotation = np.linalg.eigh(axes.T @ gram @ axes)
    return variances[::-1][:count], axes @ rotation[:, ::-1][:, :count]
