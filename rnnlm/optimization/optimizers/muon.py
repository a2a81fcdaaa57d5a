"""Muon's step: the momentum of a weight matrix, with its singular values brought near 1."""

import torch
from torch import Tensor

# Keller Jordan's quintic, which raises small singular values as fast as it can and leaves the rest near 1.
QUINTIC = 3.4445, -4.775, 2.0315
NUM_ITERATIONS = 3


def _quintic_factor(gram: Tensor) -> Tensor:
    a, b, c = QUINTIC
    factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
    factor.diagonal().add_(a)
    return factor


def orthogonalized(matrix: Tensor, product_type: torch.dtype = torch.float32) -> Tensor:
    """[out, in] -> the same shape, with rows of root-mean-square length 1.

    The Newton-Schulz iteration runs on the small Gram matrix, so the large one is multiplied only twice. Products are
    in `product_type`: `torch.optim.Muon` always uses bfloat16, which is some 30 times slower on a CPU that lacks it.
    """
    is_wide = matrix.shape[0] < matrix.shape[1]
    matrix = (matrix / matrix.norm().clamp_min(1e-30)).to(product_type)
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    gram /= gram.norm().clamp_min(1e-30)
    product = factor = _quintic_factor(gram)
    for _ in range(NUM_ITERATIONS - 1):
        gram = factor @ gram @ factor
        factor = _quintic_factor(gram)
        product = product @ factor
    result = (product.T @ matrix if is_wide else matrix @ product).float()
    return result.mul_(len(matrix) ** 0.5 / result.norm().clamp_min(1e-30))
