"""Several lattices as one graph, and the part of it that a search has expanded."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.formats.kaldi.lattices import Lattice
from rnnlm.formats.symbols import END
from rnnlm.rescoring.lattices.paths import SortedLattice

PRUNED = -1  # in place of a token's number
_ROUNDING = 1e-6


class LatticeBatch:
    """States and arcs are numbered through all the lattices."""

    def __init__(self, graphs: list[SortedLattice], first_pass_costs: list[Floats], acoustic_scale: float) -> None:
        """`first_pass_costs` are the arcs' costs as they were decoded, which estimate the rest of a path's cost."""
        self.lattices = lattices = [graph.lattice for graph in graphs]
        state_offsets = offsets_of([lattice.num_states for lattice in lattices])
        self.start_states, self.end_states = state_offsets[:-1], state_offsets[1:] - 1

        # By state.
        self.lattice_numbers = np.repeat(np.arange(len(lattices)), np.diff(state_offsets))
        self.levels = np.concatenate([graph.levels for graph in graphs])
        self.costs_to_end = np.concatenate(
            [graph.costs_to_end(costs) for graph, costs in zip(graphs, first_pass_costs)]
        )
        self.fan_outs = np.concatenate([np.bincount(one.sources, minlength=one.num_states) for one in lattices])
        self.first_arcs = offsets_of(self.fan_outs)

        # By arc.
        self.targets = np.concatenate([one.targets + start for one, start in zip(lattices, self.start_states)])
        self.words = np.concatenate([np.where(one.targets == one.end, END, one.words) for one in lattices])
        self.costs = np.concatenate([lattice.costs(acoustic_scale) for lattice in lattices])

    def __len__(self) -> int:
        return len(self.lattices)


@dataclass(frozen=True)
class RescoredLattice:
    lattice: Lattice
    input_arcs: Ints  # for each arc, the one of the input lattice that it copies
    reached_max_arcs: bool  # and so was pruned by more than the beam


class ExpandedGraph:
    """The output of a search, added a level at a time. Its states are tokens: an input state with one history."""

    def __init__(self, batch: LatticeBatch) -> None:
        self._batch = batch
        self.num_tokens = 0
        self._token_states: list[Ints] = []
        self._token_costs: list[Floats] = []
        self._num_arcs = 0
        self._sources: list[Ints] = []
        self._input_arcs: list[Ints] = []
        self._search_costs: list[Floats] = []
        self._graph_changes: list[Floats] = []
        self._connections: list[tuple[Ints, Ints]] = []

    def add_tokens(self, states: Ints, costs: Floats) -> Ints:
        """`costs` are those of the best path to each. Returns their numbers."""
        self._token_states.append(states)
        self._token_costs.append(costs)
        self.num_tokens += len(states)
        return np.arange(self.num_tokens - len(states), self.num_tokens)

    def add_arcs(self, sources: Ints, input_arcs: Ints, search_costs: Floats, graph_changes: Floats) -> Ints:
        """Arcs that leave the newest tokens, and have no target until they are connected. Returns their numbers."""
        self._sources.append(sources)
        self._input_arcs.append(input_arcs)
        self._search_costs.append(search_costs)
        self._graph_changes.append(graph_changes)
        self._num_arcs += len(sources)
        return np.arange(self._num_arcs - len(sources), self._num_arcs)

    def connect(self, arcs: Ints, tokens: Ints) -> None:
        self._connections.append((arcs, tokens))

    def _targets(self) -> Ints:
        targets = np.full(self._num_arcs, PRUNED)
        for arcs, tokens in self._connections:
            targets[arcs] = tokens
        return targets

    def _best_path_costs(self, states: Ints, sources: Ints, targets: Ints) -> Floats:
        """For each arc, the cost of the best complete path through it, which is infinite if there is none."""
        costs = np.where(targets == PRUNED, math.inf, np.concatenate(self._search_costs))
        to_end = np.where(self._batch.fan_outs[states] == 0, 0.0, math.inf)
        level_offsets = offsets_of([len(level) for level in self._sources])
        for level in reversed(range(len(self._sources))):
            arcs = slice(level_offsets[level], level_offsets[level + 1])
            np.minimum.at(to_end, sources[arcs], costs[arcs] + to_end[targets[arcs]])
        return np.concatenate(self._token_costs)[sources] + costs + to_end[targets]

    def lattices(self, beam: float, reached_max_arcs: list[bool]) -> list[RescoredLattice]:
        """Each keeps the arcs that lie on a complete path within the beam of its best."""
        batch, states = self._batch, np.concatenate(self._token_states)
        sources, targets = np.concatenate(self._sources), self._targets()
        batch_arcs, graph_changes = np.concatenate(self._input_arcs), np.concatenate(self._graph_changes)
        path_costs = self._best_path_costs(states, sources, targets)
        lattice_numbers = batch.lattice_numbers[states[sources]]

        results = []
        for number, lattice in enumerate(batch.lattices):
            arcs = np.flatnonzero((lattice_numbers == number) & np.isfinite(path_costs))
            best_cost = path_costs[arcs].min(initial=math.inf)
            arcs = arcs[path_costs[arcs] <= best_cost + beam + _ROUNDING]
            tokens = np.union1d(sources[arcs], targets[arcs])
            input_arcs = batch_arcs[arcs] - batch.first_arcs[batch.start_states[number]]
            rescored = replace(
                lattice.take(input_arcs),
                end=max(1, len(tokens) - 1),
                sources=np.searchsorted(tokens, sources[arcs]),
                targets=np.searchsorted(tokens, targets[arcs]),
                graph=lattice.graph[input_arcs] + graph_changes[arcs],
            )
            results.append(RescoredLattice(rescored, input_arcs, reached_max_arcs[number]))
        return results
