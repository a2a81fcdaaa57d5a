"""The `Backend` of a CPU that trains, and so has loaded our kernels."""

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.kernels.library import call
from rnnlm.scoring.network.numpy_backend import NumpyBackend


class KernelBackend(NumpyBackend):
    """NumPy's `exp` can take as long as the product before it. Products stay in float32, so scores are the same."""

    def normalizers(self, outputs: Floats, bounded: bool) -> tuple[Floats, Floats]:
        sums = np.zeros((2, len(outputs)))
        for rows, scores in self._blocks(outputs):
            of_block = np.empty((2, len(scores)), np.float32)
            call("exp_sums", scores, *of_block)
            sums[:, rows] += of_block
        return sums[0], sums[1] if bounded else np.zeros(len(outputs))
