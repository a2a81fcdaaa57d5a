"""Histories of ids, on which the network runs only when a score after one is first needed."""

import functools
import os
import threading
import weakref
from collections.abc import Iterable

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.scoring.network.scorer import Scorer

_BYTES_KEPT = 64 << 20
_BYTES_OF_OVERHEAD = 600  # of the Python objects round one history's arrays
_ROWS_AT_ONCE = 1024


class History:
    """Until it is computed it has a parent and no arrays, and afterwards the reverse."""

    __slots__ = ("last_id", "log_normalizer", "memory", "output", "parent")
    output: Floats  # [D]
    memory: Floats  # [1, S]

    def __init__(self, parent: "History | None", last_id: int) -> None:
        self.parent = parent
        self.last_id = last_id
        self.log_normalizer: float | None = None


class HistoryTree:
    """`extended(history, id)` gives the same object for the same history, if it was among the recently used."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._lock = threading.Lock()
        _TREES.add(self)
        before_sentence = History(None, 0)
        before_sentence.memory = scorer.backend.initial_state(1)
        self.start = History(before_sentence, scorer.special.bos)
        size = before_sentence.memory.nbytes + scorer.vectors[0].nbytes + _BYTES_OF_OVERHEAD
        self.extended = functools.lru_cache(maxsize=_BYTES_KEPT // size)(History)

    def __reduce__(self) -> tuple[type["HistoryTree"], tuple[Scorer]]:
        """A copy for another process starts empty."""
        return HistoryTree, (self._scorer,)

    def score(self, history: History, index: int, normalize: bool) -> float:
        """Of one id after the history."""
        if history.parent is not None:
            self._compute_one(history)
        raw = float(history.output.dot(self._scorer.vectors[index]))
        if not normalize:
            return raw
        if history.log_normalizer is None:
            history.log_normalizer = self._scorer.log_normalizers(history.output[None]).item()
        return raw - history.log_normalizer

    def _compute_one(self, history: History) -> None:
        """`compute`, without the bookkeeping of a batch, which would cost a third as much again."""
        with self._lock:
            pending = []
            while history.parent is not None:
                pending.append(history)
                history = history.parent
            for child in reversed(pending):
                child.output, child.memory = self._scorer.backend.step(child.last_id, history.memory)
                child.parent = None
                history = child

    def compute(self, histories: Iterable[History], normalize: bool) -> None:
        """Give them their arrays, and if asked their ln Z. Many together cost far less than each alone."""
        distinct = dict.fromkeys(histories)
        with self._lock:
            # Each generation is the parents of the one before it that are not computed either.
            generations = []
            pending = {history: history.parent for history in distinct if history.parent is not None}
            while pending:
                generations.append(pending)
                pending = {parent: parent.parent for parent in pending.values() if parent.parent is not None}
            for generation in reversed(generations):
                # A history that is an ancestor of another is in an older generation too.
                pairs = [(history, parent) for history, parent in generation.items() if history.parent is not None]
                for start in range(0, len(pairs), _ROWS_AT_ONCE):
                    self._advance(pairs[start : start + _ROWS_AT_ONCE])
        if normalize:
            self._normalize([history for history in distinct if history.log_normalizer is None])

    def _advance(self, pairs: list[tuple[History, History]]) -> None:
        """Each history, with its parent, which is computed."""
        ids = np.array([[history.last_id for history, _ in pairs]])
        outputs, memory = self._scorer.backend.advance(ids, np.concatenate([parent.memory for _, parent in pairs]))
        for row, (history, _) in enumerate(pairs):
            # Copies, so that one history does not keep its whole batch in memory.
            history.output, history.memory = outputs[0, row].copy(), memory[row : row + 1].copy()
            history.parent = None

    def _normalize(self, histories: list[History]) -> None:
        if histories:
            log_normalizers = self._scorer.log_normalizers(np.stack([history.output for history in histories]))
            for history, log_normalizer in zip(histories, log_normalizers.tolist()):
                history.log_normalizer = log_normalizer


_TREES: weakref.WeakSet[HistoryTree] = weakref.WeakSet()


def _renew_locks() -> None:
    """A thread that held one at a fork does not exist in the child."""
    for tree in _TREES:
        tree._lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks)
