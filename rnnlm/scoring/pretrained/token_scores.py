"""Scoring sequences of tokens with a transformer, so that a beginning that several share is computed once.

Sequences are sorted and packed into trees. A tree is one row of a batch, in which each token sees only its ancestors.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from rapidfuzz.distance import Prefix
from tqdm import tqdm

from rnnlm.arrays import Floats

_log = logging.getLogger(__name__)
_NODES_OF_A_TREE = 192  # Attention costs their square.
_NODES_OF_A_BATCH = {"cpu": 768, "cuda": 4096}
_SECONDS_BEFORE_PROGRESS = 3
_TOLERANCE = 0.25  # between packed and plain scores, in nats, which rounding to bfloat16 stays within


@dataclass
class _Tree:
    """Its nodes are the tokens that are read, which leaves out each sequence's last."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # the nodes of each sequence, by its number

    def visibility(self, size: int) -> np.ndarray:
        """[size, size] whether a node sees another. Padding sees itself."""
        sees = np.eye(size, dtype=bool)
        for path in self.paths.values():
            sees[np.ix_(path, path)] = True
        return np.tril(sees)


def _trees(sequences: Sequence[list[int]], may_share: bool) -> list[_Tree]:
    trees, previous, path = [_Tree()], [], []  # type: list[_Tree], list[int], list[int]
    for number in sorted(range(len(sequences)), key=sequences.__getitem__):
        read = sequences[number][:-1]
        shared, tree = Prefix.similarity(previous, read), trees[-1]
        # A tree is ended where little is lost by that.
        is_full = len(tree.tokens) + len(read) - shared > _NODES_OF_A_TREE * (2 if 2 * shared > len(read) else 1)
        if tree.tokens and (is_full or not may_share):
            trees.append(tree := _Tree())
            shared = 0
        path = [*path[:shared], *range(len(tree.tokens), len(tree.tokens) + len(read) - shared)]
        tree.tokens += read[shared:]
        tree.depths += range(shared, len(read))
        tree.paths[number], previous = path, read
    return trees


def _batches(trees: list[_Tree], num_nodes: int) -> Iterator[list[_Tree]]:
    trees = sorted(trees, key=lambda tree: -len(tree.tokens))
    while trees:
        size = max(1, num_nodes // len(trees[0].tokens))
        yield trees[:size]
        trees = trees[size:]


class TokenScorer:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._may_share = self._takes_trees()

    def _takes_trees(self) -> bool:
        """A recurrent model does not, nor one whose attention goes by distance in the row."""
        probe = [[11, 12, 13, 14], [11, 12, 23, 24, 25, 26], [11, 32, 33, 34]]
        plain = np.concatenate(self._score(probe, may_share=False))
        try:
            return bool(np.abs(np.concatenate(self._score(probe, may_share=True)) - plain).max() < _TOLERANCE)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            _log.debug("The model takes no trees: %s", error)
            return False

    def score(self, sequences: Sequence[list[int]]) -> list[Floats]:
        """For each, of two or more tokens, the log-probability of every token but the first."""
        return self._score(sequences, self._may_share)

    def _score(self, sequences: Sequence[list[int]], may_share: bool) -> list[Floats]:
        scores: dict[int, Floats] = {}
        with tqdm(
            total=len(sequences), unit=" texts", delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None
        ) as bar:
            for batch in _batches(_trees(sequences, may_share), _NODES_OF_A_BATCH.get(self._model.device.type, 768)):
                for tree, logits in zip(batch, self._logits(batch, may_share)):
                    nodes = [node for path in tree.paths.values() for node in path]
                    targets = [token for number in tree.paths for token in sequences[number][1:]]
                    values = logits[: len(tree.tokens)].float().log_softmax(-1)[nodes, targets].cpu().numpy()
                    ends = np.cumsum(list(map(len, tree.paths.values())))
                    scores.update(zip(tree.paths, np.split(values, ends[:-1])))
                    bar.update(len(tree.paths))
        return [scores[number] for number in range(len(sequences))]

    def _logits(self, trees: list[_Tree], are_branched: bool) -> torch.Tensor:
        """[trees, nodes of the first, V]."""
        model, size = self._model, len(trees[0].tokens)

        def padded(rows: Iterator[list[int]]) -> torch.Tensor:
            return torch.tensor([row + [0] * (size - len(row)) for row in rows], device=model.device)

        inputs = {"input_ids": padded(tree.tokens for tree in trees)}
        if are_branched:
            is_hidden = ~torch.tensor(np.stack([tree.visibility(size) for tree in trees]), device=model.device)
            inputs["attention_mask"] = is_hidden[:, None].to(model.dtype) * torch.finfo(model.dtype).min
            inputs["position_ids"] = padded(tree.depths for tree in trees)
        with torch.inference_mode():
            return model(**inputs, use_cache=False).logits
