"""Composing many lattices with the LMs at once.

The search goes through the lattices level by level, a state's level being the length of the longest path into it. All
ways into a state are known by then, so the histories that are merged keep the network state of the best of them, and
the network runs once for each level, on the survivors of every lattice together.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.formats.lattices import Lattice
from rnnlm.formats.ngrams import END
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.rescoring.old_lm import OldLm
from rnnlm.rescoring.paths import Ordered
from rnnlm.scoring.stepper import States, Stepper

_HASH_FACTOR = 6364136223846793005
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Composed:
    lattice: Lattice
    origins: Ints  # for each arc, the input's arc that it copies
    was_limited: bool  # whether `max_arcs` pruned it beyond the beam


@dataclass(frozen=True)
class _Ways:
    """Paths that have reached a lattice state which the search has not yet come to."""

    state: Ints
    cost: Floats
    history: Ints  # [N, K] the last words, or a hash of them all
    old_state: Ints
    context: Ints  # a row of the network's contexts, before `word`
    word: Ints  # a word still to be read, or 0
    arc: Ints  # the output arc by which it came

    def take(self, chosen: np.ndarray) -> "_Ways":
        return _Ways(*(column[chosen] for column in vars(self).values()))

    def __add__(self, other: "_Ways") -> "_Ways":
        return _Ways(*map(np.concatenate, zip(vars(self).values(), vars(other).values())))


class Search:
    """One use for each batch. Either LM may be absent; the old one is subtracted and the new one added."""

    def __init__(
        self,
        graphs: list[Ordered],
        guides: list[Floats],
        old_lm: OldLm | None,
        new_lm: Stepper | None,
        options: LatticeOptions,
    ) -> None:
        """`guides` are the arcs' costs as first decoded, from which the cost of a path's remainder is estimated."""
        self._lattices = lattices = [graph.lattice for graph in graphs]
        self._old_lm, self._new_lm, self._options = old_lm, new_lm, options
        self._first_states = offsets_of([lattice.end + 1 for lattice in lattices])
        self._owners = np.repeat(np.arange(len(lattices)), np.diff(self._first_states))
        self._levels = np.concatenate([graph.levels for graph in graphs])
        self._to_end = np.concatenate([graph.costs_to_end(guide) for graph, guide in zip(graphs, guides)])
        self._targets = np.concatenate([one.targets + first for one, first in zip(lattices, self._first_states)])
        self._fan_out = np.concatenate([np.bincount(one.sources, minlength=one.end + 1) for one in lattices])
        self._first_arcs = offsets_of(self._fan_out)
        ends = [np.where(one.targets == one.end, END, one.words) for one in lattices]
        self._words = np.concatenate(ends)
        self._costs = np.concatenate([one.graph + options.acoustic_scale * one.acoustic for one in lattices])
        self._arcs_left = np.full(len(lattices), float(options.max_arcs))
        self._was_limited = np.zeros(len(lattices), bool)
        # The output, level by level. A token is a state of it.
        self._token_states: list[Ints] = []
        self._token_costs: list[Floats] = []
        self._arcs: list[tuple[Ints, Ints, Floats]] = []  # source token, input arc, change of graph cost
        self._arrivals: list[tuple[Ints, Ints]] = []  # output arc, target token
        self._num_tokens, self._num_arcs = 0, 0
        self._contexts = new_lm.start() if new_lm else States(())

    def run(self) -> list[Composed]:
        count, order = len(self._lattices), self._options.max_ngram_order
        zeros = np.zeros(count, np.int64)
        history = np.zeros((count, (order - 1 if order else 1) if self._new_lm else 0), np.int64)
        ways = _Ways(self._first_states[:-1], np.zeros(count), history, zeros, zeros, zeros, zeros - 1)
        while len(ways.state):
            ways = self._within_beam(ways)
            level = self._levels[ways.state].min()
            is_due = self._levels[ways.state] == level
            ways = self._expanded(self._tokens(ways.take(is_due), level), ways.take(~is_due))
        return self._output()

    def _within_beam(self, ways: _Ways) -> _Ways:
        """Every complete path goes through one of the ways, so they can be compared, and the best always stays."""
        estimates, owners = ways.cost + self._to_end[ways.state], self._owners[ways.state]
        best = np.full(len(self._lattices), np.inf)
        np.minimum.at(best, owners, estimates)
        return ways.take(estimates <= best[owners] + self._options.beam)

    def _tokens(self, ways: _Ways, level: int) -> _Ways:
        """Merge the ways into output states, and return the best way into each."""
        goes_on = self._fan_out[ways.state, None] > 0
        keys = np.column_stack([ways.state, ways.old_state[:, None] * goes_on, ways.history * goes_on])
        order = np.lexsort([ways.cost, *keys.T])
        is_first = np.append(True, (np.diff(keys[order], axis=0) != 0).any(1))
        best = ways.take(order[is_first])
        is_kept = self._affordable(best, level)
        numbers = np.where(is_kept, self._num_tokens + np.cumsum(is_kept) - 1, -1)
        self._arrivals.append((ways.arc[order], numbers[np.cumsum(is_first) - 1]))
        tokens = best.take(is_kept)
        self._token_states.append(tokens.state)
        self._token_costs.append(tokens.cost)
        self._num_tokens += len(tokens.state)
        return tokens

    def _affordable(self, tokens: _Ways, level: int) -> np.ndarray:
        """A level may spend twice its even share of a lattice's remaining arcs, on its most promising tokens."""
        order = np.lexsort([tokens.cost + self._to_end[tokens.state], self._owners[tokens.state]])
        owners, fan_out = self._owners[tokens.state[order]], self._fan_out[tokens.state[order]]
        firsts = np.searchsorted(owners, owners)
        spent = np.cumsum(fan_out) - offsets_of(fan_out)[firsts]
        levels_left = self._levels[self._first_states[owners + 1] - 1] - level
        is_kept = (spent <= 2 * self._arcs_left[owners] / np.maximum(2, levels_left)) | (
            firsts == np.arange(len(order))
        )
        self._arcs_left -= np.bincount(owners, fan_out * is_kept, len(self._lattices))
        self._was_limited[owners[~is_kept]] = True
        return is_kept[np.argsort(order)]

    def _read_words(self, tokens: _Ways, waiting: _Ways) -> tuple[Ints, _Ways]:
        """Run the network for the tokens, and drop the contexts that nothing needs any more."""
        if not self._new_lm:
            return tokens.context, waiting
        reads = tokens.word > 0
        old = self._contexts.take(tokens.context[reads])
        new = self._new_lm.advance(old, tokens.word[reads])
        live = np.unique(np.append(waiting.context, tokens.context[~reads]))
        self._contexts = States.joined([self._contexts.take(live), new])
        rows = np.where(reads, len(live) + np.cumsum(reads) - 1, np.searchsorted(live, tokens.context))
        return rows, replace(waiting, context=np.searchsorted(live, waiting.context))

    def _expanded(self, tokens: _Ways, waiting: _Ways) -> _Ways:
        contexts, waiting = self._read_words(tokens, waiting)
        fan_out = self._fan_out[tokens.state]
        arcs = concatenated_ranges(self._first_arcs[tokens.state], fan_out)
        parents = np.repeat(np.arange(len(fan_out)), fan_out)
        ways, words, contexts = tokens.take(parents), self._words[arcs], contexts[parents]
        said = np.flatnonzero(words)
        changes, to_read = np.zeros(len(arcs)), np.zeros_like(words)
        if self._old_lm:
            old_costs, ways.old_state[said] = self._old_lm.step(ways.old_state[said], words[said])
            changes[said] -= old_costs
        if self._new_lm:
            changes[said] -= self._new_lm.scores(self._contexts, contexts[said], words[said])
            to_read[said] = np.where(words[said] == END, 0, words[said])
            if self._options.max_ngram_order:
                ways.history[said] = np.column_stack([ways.history[said], words[said]])[:, 1:]
            else:
                mixed = (ways.history[said] + words[said, None]) * _HASH_FACTOR
                ways.history[said] = mixed ^ (mixed >> 29)
        changes *= self._options.weight
        # Taking the old LM out, with nothing in its place yet, must not steer the pruning.
        costs = ways.cost + self._costs[arcs] + (changes if self._new_lm else 0)
        numbers = self._num_arcs + np.arange(len(arcs))
        self._num_arcs += len(arcs)
        self._arcs.append((self._num_tokens - len(fan_out) + parents, arcs, changes))
        return waiting + _Ways(self._targets[arcs], costs, ways.history, ways.old_state, contexts, to_read, numbers)

    def _output(self) -> list[Composed]:
        """Keep the arcs that lie on a complete path within the beam of their lattice's best."""
        sources, origins, changes = map(np.concatenate, zip(*self._arcs))
        targets = np.full(len(sources) + 1, -1)
        for arcs, tokens in self._arrivals:
            targets[arcs] = tokens
        targets, states = targets[:-1], np.concatenate(self._token_states)
        costs = self._costs[origins] + (changes if self._new_lm else 0)
        from_start, to_end = (
            np.concatenate(self._token_costs),
            np.append(np.where(self._fan_out[states], np.inf, 0), np.inf),
        )
        bounds = offsets_of([len(level[0]) for level in self._arcs])
        for level in map(slice, bounds[-2::-1], bounds[:0:-1]):
            np.minimum.at(to_end, sources[level], costs[level] + to_end[targets[level]])
        totals, owners = from_start[sources] + costs + to_end[targets], self._owners[states[sources]]

        results = []
        for number, lattice in enumerate(self._lattices):
            own = np.flatnonzero((owners == number) & (totals < math.inf))
            own = own[totals[own] <= totals[own].min(initial=math.inf) + self._options.beam + _ROUNDING]
            tokens, inputs = (
                np.union1d(sources[own], targets[own]),
                origins[own] - self._first_arcs[self._first_states[number]],
            )
            copied = lattice.take(inputs)
            ends = {"sources": np.searchsorted(tokens, sources[own]), "targets": np.searchsorted(tokens, targets[own])}
            result = replace(copied, end=max(1, len(tokens) - 1), graph=copied.graph + changes[own], **ends)
            results.append(Composed(result, inputs, bool(self._was_limited[number])))
        return results
