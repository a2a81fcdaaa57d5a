import numpy as np
import pytest

from rnnlm.arrays import SparseRows, offsets_of
from rnnlm.model.embedding import _in_two_factors


def dense(matrix, num_columns):
    result = np.zeros((len(matrix), num_columns))
    np.add.at(result, (matrix.row_of_entries(), matrix.columns), matrix.values)
    return result


@pytest.mark.parametrize("lengths", [[1], [256], [3, 1000, 1, 256, 257]])
def test_the_factors_for_a_gpu_have_short_rows_and_multiply_to_the_matrix(lengths):
    rng, num_columns = np.random.default_rng(0), 1000
    columns = np.concatenate([np.sort(rng.permutation(num_columns)[:length]) for length in lengths])
    matrix = SparseRows(offsets_of(lengths), columns, rng.random(len(columns), np.float32))
    runs, sums = _in_two_factors(matrix)
    assert np.diff(runs.offsets).max() <= 256
    np.testing.assert_allclose(dense(sums, len(runs)) @ dense(runs, num_columns), dense(matrix, num_columns))
