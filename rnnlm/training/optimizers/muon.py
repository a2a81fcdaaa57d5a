"""Muon's step: the momentum of a weight matrix, with its singular values brought near 1."""

import torch
from torch import Tensor

# Keller Jordan's quintic, which raises small singular values as fast as it can and leaves the rest near 1.
_A, _B, _C = 3.4445, -4.775, 2.0315
_NUM_ITERATIONS = 3


def orthogonalized(matrix: Tensor) -> Tensor:
    """[out, in] -> the same shape, with rows of root-mean-square length 1.

    The Newton-Schulz iteration runs on the small Gram matrix, so the large one is multiplied only twice. It stays in
    float32: `torch.optim.Muon` uses bfloat16, which is some 30 times slower on most CPUs.
    """
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    tall = tall / tall.norm().clamp_min(1e-30)
    gram = tall.T @ tall
    size = gram.norm().clamp_min(1e-30)
    gram = gram / size
    product = None
    for iteration in range(_NUM_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=_B, alpha=_C)
        factor.diagonal().add_(_A)
        product = factor if product is None else product @ factor
        if iteration + 1 < _NUM_ITERATIONS:
            gram = factor @ gram @ factor
    result = tall @ product
    result *= len(matrix) ** 0.5 / result.norm().clamp_min(1e-30)
    return result.T if is_wide else result
