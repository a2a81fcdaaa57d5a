"""The `Backend` of a CPU."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.kernels import library
from rnnlm.model.numpy_network import NumpyNetwork

_ROWS_WORTH_SHARING_WORDS = 32
# A block of scores stays in the cache between its product and its sum. Smaller ones keep threads at Python's lock.
_ROWS_AT_ONCE = 256
_SCORES_AT_ONCE = 256 * 1024
_BYTES_OF_WORD_TERMS_KEPT = 32 << 20


def _exp_sums(scores: Floats, bounded: bool) -> Floats:
    """[N, K], which it overwrites -> a row of the N sums of exp(score), and if asked a row of Kaldi's bounded sums."""
    terms = np.exp(scores, out=scores)
    sums = np.einsum("nk->n", terms)[None]  # which is three times as quick as `sum`
    if bounded:
        sums, differs = sums.repeat(2, 0), sums[0] > 1  # elsewhere no term is over 1
        large = terms[differs]
        sums[1, differs] = (np.minimum(large, 1) + np.log(np.maximum(large, 1))).sum(axis=1)
    return sums


def _exp_sums_by_kernel(scores: Floats, bounded: bool) -> Floats:
    """The same. NumPy's `exp` can take as long as the product before it."""
    sums = library.new_matrix(2, len(scores))
    library.call("exp_sums", scores, *sums)
    return sums[: 1 + bounded]


class NumpyBackend:
    def __init__(self, nnet: Nnet, vectors: Floats) -> None:
        self._nnet, self._network, self._vectors = nnet, NumpyNetwork(nnet), vectors
        self._exp_sums = _exp_sums_by_kernel if library.load(may_compile=False) else _exp_sums
        # A step on one row takes as long as reading the weights does, and these spare it half of them.
        size = sum(term.nbytes for term in self._word_terms(0))
        self._kept_word_terms = functools.lru_cache(_BYTES_OF_WORD_TERMS_KEPT // max(1, size))(self._word_terms)

    def __reduce__(self) -> tuple[type["NumpyBackend"], tuple[Nnet, Floats]]:
        """Neither a cache nor a compiled network can be pickled, so a copy makes its own."""
        return NumpyBackend, (self._nnet, self._vectors)

    def _word_terms(self, index: int) -> list[Floats]:
        return self._network.word_terms(self._vectors[index : index + 1])

    def map(self, function: Callable[[Ints], int], groups: Sequence[Ints]) -> Iterator[int]:
        if len(groups) <= 1:
            return map(function, groups)
        from rnnlm.threads import map_on_threads  # late, so that one sentence does not wait for it

        return map_on_threads(function, groups)

    def initial_state(self, rows: int) -> Floats:
        return self._network.initial_state(rows)

    def advance(self, ids: Ints, state: Floats) -> tuple[Floats, Floats]:
        if len(ids) > 1 or ids.size < _ROWS_WORTH_SHARING_WORDS:
            return self._network.advance(self._vectors.take(ids, axis=0), state)
        # In a search, many histories end in the same word.
        words, places = np.unique(ids[0], return_inverse=True)
        terms = self._network.word_terms(self._vectors.take(words, axis=0))
        outputs, state = self._network.step([term.take(places, axis=0) for term in terms], state)
        return outputs[None], state

    def step(self, index: int, state: Floats) -> tuple[Floats, Floats]:
        outputs, following = self._network.step(self._kept_word_terms(index), state)
        return outputs[0], following

    def all_scores(self, outputs: Floats) -> Floats:
        return outputs @ self._vectors.T

    def _blocks(self, outputs: Floats) -> Iterator[tuple[slice, Floats]]:
        """Some n rows of the outputs, and the [n, k] scores of some words there, which the next block overwrites."""
        buffer = np.empty(_SCORES_AT_ONCE, np.float32)
        for first_row in range(0, len(outputs), _ROWS_AT_ONCE):
            rows = slice(first_row, first_row + _ROWS_AT_ONCE)
            num_rows = len(outputs[rows])
            words_at_once = _SCORES_AT_ONCE // num_rows
            for first_word in range(1, len(self._vectors), words_at_once):
                vectors = self._vectors[first_word : first_word + words_at_once]
                scores = buffer[: num_rows * len(vectors)].reshape(num_rows, len(vectors))
                yield rows, np.matmul(outputs[rows], vectors.T, out=scores)

    def normalizers(self, outputs: Floats, bounded: bool) -> tuple[Floats, Floats]:
        sums = np.zeros((2, len(outputs)))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, scores in self._blocks(outputs):
                sums[: 1 + bounded, rows] += self._exp_sums(scores, bounded)
        return sums[0], sums[1]

    def count_above(self, outputs: Floats, thresholds: Floats) -> Floats:
        counts = np.zeros(len(outputs))
        for rows, scores in self._blocks(outputs):
            counts[rows] += np.count_nonzero(scores > thresholds[rows, None], axis=1)
        return counts
