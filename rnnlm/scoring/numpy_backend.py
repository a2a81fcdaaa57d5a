"""The `Backend` of a CPU."""

from collections.abc import Iterator

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.nnet3 import Nnet
from rnnlm.model.numpy_network import NumpyNetwork

# So that a block of scores stays in the cache between its product and its sum.
_ROWS_AT_ONCE = 512
_SCORES_AT_ONCE = 512 * 512


class NumpyBackend:
    def __init__(self, nnet: Nnet, vectors: Floats) -> None:
        self._network = NumpyNetwork(nnet)
        self._vectors = vectors

    def initial_state(self, rows: int) -> Floats:
        return self._network.initial_state(rows)

    def advance(self, ids: Ints, state: Floats) -> tuple[Floats, Floats]:
        return self._network.advance(self._vectors.take(ids, axis=0), state)

    def step(self, index: int, state: Floats) -> tuple[Floats, Floats]:
        outputs, following = self._network.step(self._vectors[index : index + 1], state)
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
        sums, bounded_sums = np.zeros(len(outputs)), np.zeros(len(outputs))
        with np.errstate(over="ignore", invalid="ignore"):
            for rows, scores in self._blocks(outputs):
                terms = np.exp(scores, out=scores)
                of_block = np.einsum("nk->n", terms)  # which is three times as quick as `sum`
                sums[rows] += of_block
                if bounded:
                    differs = of_block > 1  # elsewhere no term is over 1
                    large = terms[differs]
                    of_block[differs] = (np.minimum(large, 1) + np.log(np.maximum(large, 1))).sum(axis=1)
                    bounded_sums[rows] += of_block
        return sums, bounded_sums

    def count_above(self, outputs: Floats, thresholds: Floats) -> Floats:
        counts = np.zeros(len(outputs))
        for rows, scores in self._blocks(outputs):
            counts[rows] += np.count_nonzero(scores > thresholds[rows, None], axis=1)
        return counts
