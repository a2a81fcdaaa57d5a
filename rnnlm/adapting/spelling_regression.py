"""Predicting a word's vector from its spelling, by ridge regression on its groups of letters."""

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.model.embedding import Embedding
from rnnlm.ngram.model import ABSENT, positions_in, sorted_set

_CPU = torch.device("cpu")
_LONGEST_GROUP = 4
_LETTER_BITS = 16  # so that a group is one 64-bit number; a letter beyond Unicode's first plane shares its number
_RIDGE = 40
_SOLVER_STEPS = 30
_TINY = 1e-30


def _letter_groups(words: list[str]) -> tuple[Ints, Ints]:
    """Every group of two to four letters, with a blank at each end of a word: the [N] words and the [N] groups."""
    marked = "".join(f" {word} " for word in words)
    letters = np.frombuffer(marked.encode("utf-32-le"), "<u4").astype(np.uint16).astype(np.int64)
    word_of_letter = np.repeat(np.arange(len(words), dtype=np.int32), [len(word) + 2 for word in words])
    owners, groups = [], []
    from_each_letter = letters
    for last in range(1, _LONGEST_GROUP):
        from_each_letter = from_each_letter[:-1] << _LETTER_BITS | letters[last:]
        is_in_one_word = word_of_letter[:-last] == word_of_letter[last:]
        owners.append(word_of_letter[:-last][is_in_one_word])
        groups.append(from_each_letter[is_in_one_word])
    return np.concatenate(owners), np.concatenate(groups)


def _indicators(words: list[str], groups: Ints) -> SparseRows:
    """[W, G] which of the sorted groups each word has."""
    owners, own_groups = _letter_groups(words)
    columns = positions_in(groups, own_groups)
    is_listed = columns != ABSENT
    cells = owners[is_listed].astype(np.int64) * len(groups) + columns[is_listed]
    rows, columns = np.divmod(sorted_set([cells]), max(1, len(groups)))
    return SparseRows(offsets_of(np.bincount(rows, minlength=len(words))), columns, np.ones(len(rows), np.float32))


def _solve(inputs: SparseRows, targets: Tensor, counts: Ints) -> Floats:
    """[N, G] inputs, [N, D] targets and the [G] sums of the inputs -> [G, D], by preconditioned conjugate gradients."""
    solution = np.zeros((len(counts), targets.shape[1]), np.float32)
    # An embedding with features has the two sparse products that are needed.
    products = Embedding(solution, inputs, _CPU).lookup(np.arange(len(inputs)))
    assert products.features_of_words
    preconditioner = 1 / (torch.tensor(counts) + _RIDGE)[:, None]
    residual = products.row_gradient(targets)
    direction = residual * preconditioner
    error = (residual * direction).sum(0)
    for _ in range(_SOLVER_STEPS):
        image = products.row_gradient(products.features_of_words.times(direction)) + _RIDGE * direction
        step = error / (direction * image).sum(0).clamp_min(_TINY)
        solution += (step * direction).numpy()
        residual -= step * image
        earlier_error, error = error, (residual.square() * preconditioner).sum(0)
        direction = residual * preconditioner + error / earlier_error.clamp_min(_TINY) * direction
    return solution


def predict_from_spelling(examples: list[str], vectors: Floats, words: list[str]) -> Floats:
    """From N words and their [N, D] vectors, to [W, D] vectors for other words."""
    mean = vectors.mean(axis=0)
    groups = sorted_set([_letter_groups(examples)[1]])
    counts = np.bincount(_indicators(examples, groups).columns, minlength=len(groups))
    groups, counts = groups[counts > 1], counts[counts > 1]
    if not len(groups):
        return np.tile(mean, (len(words), 1))
    weights = _solve(_indicators(examples, groups), torch.tensor(vectors - mean), counts)
    predicted = Embedding(weights, _indicators(words, groups), _CPU).all_vectors().numpy()
    predicted += mean
    return predicted
