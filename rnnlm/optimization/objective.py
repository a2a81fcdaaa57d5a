"""What a training objective gives for a minibatch. `softmax_loss.py` and `kaldi_loss.py` have the two.

Both are: minimise the sum over positions of weight x (f(mass) - the target's score), where mass estimates
Z = sum over the vocabulary of exp(score) from the samples. Both drive Z to 1, since rescorers use raw scores.
Their gradients are worked by hand, so that the matrix of scores is used in place.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from rnnlm.optimization.batch import Batch

LOG2_E = math.log2(math.e)  # In float32, exp2 is three times as quick as exp on CPUs that MKL does not favour.
LOWEST_SCORE = -60.0  # below this, exp makes denormal products, which are very slow on some CPUs
_SCORES_AT_ONCE = 1 << 21
_SCORES_AT_ONCE_ON_A_GPU = 1 << 27


@dataclass(frozen=True)
class Gradients:
    outputs: Tensor  # [T B, D]
    words: Tensor  # [W, D]
    sums: Tensor  # [3], as in `Objective`: numerator, bounded denominator, denominator


class Loss(Protocol):
    def gradients(self, outputs: Tensor, vectors: Tensor, batch: Batch) -> Gradients:
        """`outputs` [T B, D] from the network, and the `vectors` [W, D] of the batch's words."""


def row_blocks(rows: slice, num_samples: int, is_on_gpu: bool) -> list[slice]:
    """The positions that are scored together, so that memory does not grow with the vocabulary."""
    scores_at_once = _SCORES_AT_ONCE_ON_A_GPU if is_on_gpu else _SCORES_AT_ONCE
    at_once = max(64, scores_at_once // num_samples)
    return [slice(start, min(start + at_once, rows.stop)) for start in range(rows.start, rows.stop, at_once)]
