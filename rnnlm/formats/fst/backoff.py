"""A back-off n-gram model as an acceptor, whose states are histories.

A state backs off to its history without the oldest word, so the states form a tree. They are numbered by depth, then by
parent, then by that word's label, as in OpenFst's `ngram` type. Costs are negative natural logarithms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnlm.arrays import KEY_STEP, Floats, Ints, SparseRows, keys_of, offsets_of
from rnnlm.errors import RnnlmError
from rnnlm.formats.arpa import MAX_ORDER
from rnnlm.formats.fst.openfst import ARC
from rnnlm.formats.fst.plain import PlainFst

EMPTY_HISTORY, SENTENCE_START = 0, 1  # states
BOS_LABEL = 0  # in a history
NO_LABEL = -1  # after the end of a history that is shorter than others


@dataclass(frozen=True)
class BackoffFst:
    parents: Ints  # [S] where each state backs off to; -1 for the empty history
    oldest_labels: Ints  # [S] the word that it then forgets
    backoff_costs: Floats  # [S]
    final_costs: Floats  # [S] of </s>, or infinite where that has to back off
    arcs: SparseRows  # by state: the labels of its words, rising, and their costs

    @classmethod
    def of(cls, histories: Ints, backoff_costs: Floats, final_costs: Floats, arcs: SparseRows) -> "BackoffFst":
        """From N states in any order, with their [N, K] histories, newest word first.

        Where a history's parent is missing it is added, as a state that only backs off, at no cost.
        """
        keys: list[Ints] = [keys_of(np.array([-1]), np.array([0]))]
        numbers = np.full(len(histories), EMPTY_HISTORY)
        for depth, labels in enumerate(histories.T):
            rows = np.flatnonzero(labels != NO_LABEL)
            wanted = keys_of(numbers[rows], labels[rows])
            if depth == 0:
                wanted = np.append(wanted, keys_of(np.array([EMPTY_HISTORY]), np.array([BOS_LABEL])))
            level, positions = np.unique(wanted, return_inverse=True)
            numbers[rows] = sum(map(len, keys)) + positions[: len(rows)]
            keys.append(level)
        parents, oldest_labels = np.divmod(np.concatenate(keys), KEY_STEP)

        all_backoff_costs, all_final_costs = np.zeros(len(parents), "f4"), np.full(len(parents), np.inf, "f4")
        all_backoff_costs[numbers], all_final_costs[numbers] = backoff_costs, final_costs
        all_backoff_costs[EMPTY_HISTORY] = np.inf
        sources = numbers[arcs.row_of_entries()]
        order = np.argsort(keys_of(sources, arcs.columns))
        offsets = offsets_of(np.bincount(sources, minlength=len(parents)))
        sorted_arcs = SparseRows(offsets, arcs.columns[order], arcs.values[order])
        return cls(parents, oldest_labels, all_backoff_costs, all_final_costs, sorted_arcs)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def levels(self) -> list[slice]:
        """The states whose histories have no word, one word, and so on."""
        levels = [slice(EMPTY_HISTORY, EMPTY_HISTORY + 1)]
        while levels[-1].stop < len(self):
            if len(levels) == MAX_ORDER:
                raise ValueError("the histories are too long")
            levels.append(slice(levels[-1].stop, int(np.searchsorted(self.parents, levels[-1].stop))))
        return levels

    @cached_property
    def depths(self) -> Ints:
        return np.repeat(np.arange(len(self.levels)), [level.stop - level.start for level in self.levels])

    @cached_property
    def histories(self) -> Ints:
        """[S, K] labels, newest word first."""
        histories = np.full((len(self), len(self.levels) - 1), NO_LABEL, np.int32)
        for column, states in enumerate(self.levels[1:]):
            histories[states] = histories[self.parents[states]]
            histories[states, column] = self.oldest_labels[states]
        return histories

    def targets(self) -> Ints:
        """[A] where each arc leads: to the longest end of its history and its word that is a state."""
        keys, sources = keys_of(self.parents, self.oldest_labels), self.arcs.row_of_entries()
        targets = np.full(len(sources), EMPTY_HISTORY)
        matching, labels = np.arange(len(sources)), self.arcs.columns
        for older_labels in self.histories.T:
            wanted = keys_of(targets[matching], labels)
            found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            is_state = (keys[found] == wanted) & (labels != NO_LABEL)
            matching = matching[is_state]
            targets[matching] = found[is_state]
            labels = older_labels[sources[matching]]
        return targets

    def check(self) -> None:
        """Raises `ValueError` unless this is as the fields' comments say."""
        is_tree = (self.parents < np.arange(len(self))).all() and (self.parents[SENTENCE_START:] >= 0).all()
        if not is_tree or len(self.levels) < 2 or self.oldest_labels[SENTENCE_START] != BOS_LABEL:
            raise ValueError("not a tree of histories")
        if (self.oldest_labels < 0).any() or (self.arcs.columns <= 0).any():
            raise ValueError("not a label")
        for keys in (
            keys_of(self.parents, self.oldest_labels),
            keys_of(self.arcs.row_of_entries(), self.arcs.columns),
        ):
            if (np.diff(keys) <= 0).any():
                raise ValueError("a label is out of order, or repeated")

    def to_plain(self, input_labels: Ints | None = None) -> PlainFst:
        """Back-off arcs have label 0. `input_labels` gives, by output label, what the input side has instead."""
        backing_off = np.arange(SENTENCE_START, len(self))
        sources = np.concatenate([backing_off, self.arcs.row_of_entries()])
        arcs = np.zeros(len(sources), ARC)
        arcs["output"][len(backing_off) :] = self.arcs.columns
        arcs["input"] = arcs["output"] if input_labels is None else input_labels[arcs["output"]]
        arcs["cost"] = np.concatenate([self.backoff_costs[backing_off], self.arcs.values])
        arcs["target"] = np.concatenate([self.parents[backing_off], self.targets()])
        order = np.argsort(keys_of(sources, arcs["input"]), kind="stable")
        return PlainFst(SENTENCE_START, self.final_costs, sources[order], arcs[order])


def _not_ngrams(reason: str) -> RnnlmError:
    return RnnlmError(
        f"this is not a back-off n-gram grammar, since {reason}; use the Gr.fst that the model came with."
    )


def _histories_by_shortest_path(fst: PlainFst, root: int) -> tuple[np.ndarray, Ints]:
    """A history of k words is first reached after k words. Returns which states are reached, and all histories."""
    is_word = fst.arcs["output"] != 0
    sources, arcs = fst.sources[is_word], fst.arcs[is_word]
    depths = np.full(len(fst.final_costs), -1)
    histories = np.full((len(depths), 1), NO_LABEL, np.int32)
    depths[fst.start], histories[fst.start] = 1, BOS_LABEL
    depths[root], histories[root] = 0, NO_LABEL
    for depth in range(1, MAX_ORDER):
        entering = np.flatnonzero((depths[sources] == depth - 1) & (depths[arcs["target"]] < 0))
        if not len(entering) and depth > 1:
            return depths >= 0, histories
        if depth > 1:
            histories = np.pad(histories, ((0, 0), (0, 1)), constant_values=NO_LABEL)
        states, firsts = np.unique(arcs["target"][entering], return_index=True)
        entering = entering[firsts]
        histories[states] = np.column_stack([arcs["output"][entering], histories[sources[entering], :-1]])
        depths[states] = depth
    raise _not_ngrams(f"its histories reach {MAX_ORDER} words")


def from_plain(fst: PlainFst) -> BackoffFst:
    """For an FST as `arpa2fst` writes it. Its labels are the output side's, on which back-off arcs have 0."""
    is_backoff = fst.arcs["output"] == 0
    backoff_arcs, backoff_counts = fst.arcs[is_backoff], fst.arc_counts(is_backoff)
    parents, backoff_costs = np.arange(len(fst.final_costs)), np.zeros(len(fst.final_costs), np.float32)
    parents[fst.sources[is_backoff]] = backoff_arcs["target"]
    backoff_costs[fst.sources[is_backoff]] = backoff_arcs["cost"]

    root = parents[fst.start]
    is_reached, histories = _histories_by_shortest_path(fst, root)
    others = np.flatnonzero(is_reached & (np.arange(len(parents)) != root))
    if backoff_counts[root] != 0 or (backoff_counts[others] != 1).any():
        raise _not_ngrams("its states do not each have one back-off arc")
    own, shorter = histories[others], histories[parents[others]]
    if not is_reached[parents[others]].all() or ((shorter != own) & (shorter != NO_LABEL)).any():
        raise _not_ngrams("its back-off arcs do not lead to shorter histories")

    word_counts, words = fst.arc_counts(~is_backoff), fst.arcs[~is_backoff]
    does_something = (word_counts > 0) | (fst.final_costs != np.inf) | (backoff_costs != 0)
    kept = np.flatnonzero(is_reached & does_something)
    arcs = SparseRows(offsets_of(word_counts), words["output"], words["cost"]).take(kept)
    return BackoffFst.of(histories[kept], backoff_costs[kept], fst.final_costs[kept], arcs)
