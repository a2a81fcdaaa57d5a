"""Composing many lattices with the LMs at once.

The search goes through the lattices level by level, a state's level being the length of the longest path into it. All
paths into a state are known by then, so the histories that are merged keep the LM state of the best of them, and the
network runs once for each level, on the survivors of every lattice together.
"""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.formats.symbols import END
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.rescoring.lattices.batch import PRUNED, ExpandedGraph, LatticeBatch, RescoredLattice
from rnnlm.rescoring.lattices.old_lm import OldLm
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import made_finite

_NO_ARC = -1
_NO_WORD = 0
_HASH_FACTOR = 6364136223846793005


@dataclass(frozen=True)
class _Paths:
    """N paths from the start of a lattice."""

    state: Ints  # of the batch, at which each ends
    cost: Floats
    history: Ints  # [N, K] the last words, or a hash of them all
    old_lm_state: Ints
    new_lm_row: Ints  # in the search's states of the new LM, before `unread_word`
    unread_word: Ints  # the network reads a path's last word only if the path survives
    last_arc: Ints  # of the output

    def __len__(self) -> int:
        return len(self.state)

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, column.name) for column in fields(self)]

    def take(self, rows: np.ndarray) -> "_Paths":
        return _Paths(*(column[rows] for column in self._columns()))

    def joined(self, other: "_Paths") -> "_Paths":
        return _Paths(*(np.concatenate(pair) for pair in zip(self._columns(), other._columns())))


class Search:
    """One use for each batch. Either LM may be absent; the old one's costs are subtracted and the new one's added."""

    def __init__(
        self, batch: LatticeBatch, old_lm: OldLm | None, new_lm: Stepper | None, weight: float, options: LatticeOptions
    ) -> None:
        self._batch, self._old_lm, self._new_lm = batch, old_lm, new_lm
        self._weight, self._options = weight, options
        self._new_lm_states = States(()) if new_lm is None else new_lm.start()
        self._arcs_left = np.full(len(batch), float(options.max_arcs))
        self._reached_max_arcs = np.zeros(len(batch), bool)
        self._output = ExpandedGraph(batch)

    def run(self) -> list[RescoredLattice]:
        paths = self._empty_paths()
        while len(paths) > 0:
            paths = self._within_beam(paths)
            levels = self._batch.levels[paths.state]
            is_due = levels == levels.min()
            best, tokens = self._merge(paths.take(is_due))
            best, waiting = self._read_words(best, paths.take(~is_due))
            paths = waiting.joined(self._extend(best, tokens))
        return self._output.lattices(self._options.beam, self._reached_max_arcs.tolist())

    def _history_columns(self) -> int:
        if self._new_lm is None:
            return 0
        if self._options.max_ngram_order == 0:
            return 1
        return self._options.max_ngram_order - 1

    def _empty_paths(self) -> _Paths:
        count = len(self._batch)
        return _Paths(
            state=self._batch.start_states,
            cost=np.zeros(count),
            history=np.zeros((count, self._history_columns()), np.int64),
            old_lm_state=np.zeros(count, np.int64),
            new_lm_row=np.zeros(count, np.int64),
            unread_word=np.full(count, _NO_WORD),
            last_arc=np.full(count, _NO_ARC),
        )

    def _estimated_totals(self, paths: _Paths) -> Floats:
        return paths.cost + self._batch.costs_to_end[paths.state]

    def _within_beam(self, paths: _Paths) -> _Paths:
        """Every complete path begins with one of these, so they can be compared, and the best always stays."""
        totals, lattices = self._estimated_totals(paths), self._batch.lattice_numbers[paths.state]
        best = np.full(len(self._batch), math.inf)
        np.minimum.at(best, lattices, totals)
        return paths.take(totals <= best[lattices] + self._options.beam)

    def _merge(self, paths: _Paths) -> tuple[_Paths, Ints]:
        """Make a token of each group of paths that end alike. Returns the best path into each, and its number."""
        keys = np.column_stack([paths.state, paths.old_lm_state, paths.history])
        keys[self._batch.fan_outs[paths.state] == 0, 1:] = 0  # a lattice has one end, whatever the history
        order = np.lexsort([paths.cost, *keys.T])
        starts_group = np.append(True, np.diff(keys[order], axis=0).any(axis=1))
        groups = np.cumsum(starts_group) - 1
        best = paths.take(order[starts_group])

        is_kept = self._within_max_arcs(best)
        tokens = np.full(len(best), PRUNED)
        tokens[is_kept] = self._output.add_tokens(best.state[is_kept], best.cost[is_kept])
        last_arcs = paths.last_arc[order]
        has_arc = last_arcs != _NO_ARC
        self._output.connect(last_arcs[has_arc], tokens[groups[has_arc]])
        return best.take(is_kept), tokens[is_kept]

    def _within_max_arcs(self, paths: _Paths) -> np.ndarray:
        """A level may spend twice its even share of a lattice's remaining arcs, on its most promising paths."""
        batch = self._batch
        order = np.lexsort([self._estimated_totals(paths), batch.lattice_numbers[paths.state]])
        states = paths.state[order]
        lattices, fan_outs = batch.lattice_numbers[states], batch.fan_outs[states]
        best_of_lattice = np.searchsorted(lattices, lattices)
        arcs_spent = np.cumsum(fan_outs) - offsets_of(fan_outs)[best_of_lattice]
        levels_left = batch.levels[batch.end_states[lattices]] - batch.levels[states]
        allowance = 2 * self._arcs_left[lattices] / np.maximum(2, levels_left)
        is_kept = arcs_spent <= allowance
        is_kept[best_of_lattice] = True

        self._arcs_left -= np.bincount(lattices[is_kept], fan_outs[is_kept], minlength=len(batch))
        self._reached_max_arcs[lattices[~is_kept]] = True
        return is_kept[np.argsort(order)]

    def _read_words(self, due: _Paths, waiting: _Paths) -> tuple[_Paths, _Paths]:
        """Advance the new LM for the paths that are due, and drop the LM states that no path needs any more."""
        if self._new_lm is None:
            return due, waiting
        has_word = due.unread_word != _NO_WORD
        advanced = self._new_lm.advance(self._new_lm_states.take(due.new_lm_row[has_word]), due.unread_word[has_word])
        still_needed = np.union1d(waiting.new_lm_row, due.new_lm_row[~has_word])
        self._new_lm_states = States.joined([self._new_lm_states.take(still_needed), advanced])

        due_rows = np.searchsorted(still_needed, due.new_lm_row)
        due_rows[has_word] = len(still_needed) + np.arange(np.count_nonzero(has_word))
        waiting_rows = np.searchsorted(still_needed, waiting.new_lm_row)
        return replace(due, new_lm_row=due_rows), replace(waiting, new_lm_row=waiting_rows)

    def _longer_history(self, history: Ints, words: Ints) -> Ints:
        if self._options.max_ngram_order > 0:
            return np.column_stack([history, words])[:, 1:]
        hashes = (history + words[:, None]) * _HASH_FACTOR
        return hashes ^ (hashes >> 29)

    def _extend(self, best: _Paths, tokens: Ints) -> _Paths:
        """Follow every arc that leaves the tokens."""
        batch = self._batch
        fan_outs = batch.fan_outs[best.state]
        arcs = concatenated_ranges(batch.first_arcs[best.state], fan_outs)
        parents = np.repeat(np.arange(len(best)), fan_outs)
        paths = best.take(parents)
        with_word = np.flatnonzero(batch.words[arcs] != _NO_WORD)
        words = batch.words[arcs[with_word]]

        graph_changes, unread_words = np.zeros(len(arcs)), np.full(len(arcs), _NO_WORD)
        if self._old_lm is not None:
            old_costs, old_lm_states = self._old_lm.step(paths.old_lm_state[with_word], words)
            graph_changes[with_word] -= old_costs
            paths.old_lm_state[with_word] = old_lm_states
        if self._new_lm is not None:
            scores = self._new_lm.scores(self._new_lm_states, paths.new_lm_row[with_word], words)
            graph_changes[with_word] -= made_finite(scores)
            paths.history[with_word] = self._longer_history(paths.history[with_word], words)
            unread_words[with_word] = np.where(words == END, _NO_WORD, words)
        graph_changes *= self._weight

        # Taking the old LM out, with nothing in its place yet, must not steer the pruning.
        search_costs = batch.costs[arcs] if self._new_lm is None else batch.costs[arcs] + graph_changes
        return replace(
            paths,
            state=batch.targets[arcs],
            cost=paths.cost + search_costs,
            unread_word=unread_words,
            last_arc=self._output.add_arcs(tokens[parents], arcs, search_costs, graph_changes),
        )
