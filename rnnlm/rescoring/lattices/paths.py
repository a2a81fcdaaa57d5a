"""Walking a lattice: putting it in order, reversing it, and finding its best paths."""

import heapq
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.kaldi.lattices import FINAL, Arc, Lattice


def _levels(lattice: Lattice) -> Ints:
    """For each state, the length of the longest path into it."""
    successors: list[list[int]] = [[] for _ in range(lattice.num_states)]
    for source, target in zip(lattice.sources.tolist(), lattice.targets.tolist()):
        successors[source].append(target)
    unseen_arcs = np.bincount(lattice.targets, minlength=lattice.num_states).tolist()
    levels = [0] * lattice.num_states
    ready = [state for state, count in enumerate(unseen_arcs) if count == 0]
    while ready:
        state = ready.pop()
        for target in successors[state]:
            levels[target] = max(levels[target], levels[state] + 1)
            unseen_arcs[target] -= 1
            if unseen_arcs[target] == 0:
                ready.append(target)
    if any(unseen_arcs):
        raise RnnlmError(f"the lattice of utterance {quoted(lattice.key, 80)} has a cycle; decode it again.")
    return np.array(levels)


def _least_costs(sources: Ints, targets: Ints, costs: Floats, origin: int, num_states: int) -> Floats:
    """The least cost from `origin` to each state, over arcs in topological order."""
    best = [math.inf] * num_states
    best[origin] = 0.0
    for source, target, cost in zip(sources.tolist(), targets.tolist(), costs.tolist()):
        if best[source] + cost < best[target]:
            best[target] = best[source] + cost
    return np.array(best)


def _costs_from_start(lattice: Lattice, costs: Floats) -> Floats:
    return _least_costs(lattice.sources, lattice.targets, costs, lattice.start, lattice.num_states)


def _costs_to_end(lattice: Lattice, costs: Floats) -> Floats:
    return _least_costs(lattice.targets[::-1], lattice.sources[::-1], costs[::-1], lattice.end, lattice.num_states)


@dataclass(frozen=True)
class SortedLattice:
    """A lattice with only the states that lie on complete paths, numbered by level, and its arcs sorted by source."""

    lattice: Lattice
    levels: Ints  # [states], rising
    input_arcs: Ints  # for each arc, its number before sorting

    def costs_to_end(self, costs: Floats) -> Floats:
        """[arcs] costs -> [states] the least cost from each to the end."""
        return _costs_to_end(self.lattice, costs)


def sort_lattice(lattice: Lattice) -> SortedLattice:
    levels = _levels(lattice)
    arc_order = np.lexsort([lattice.sources, levels[lattice.sources]])
    in_order = lattice.take(arc_order)
    costs = in_order.costs(acoustic_scale=1)
    from_start, to_end = _costs_from_start(in_order, costs), _costs_to_end(in_order, costs)
    is_on_a_path = np.isfinite(from_start[in_order.sources] + costs + to_end[in_order.targets])
    kept_arcs = arc_order[is_on_a_path]
    if len(kept_arcs) == 0:
        return SortedLattice(Lattice.of(lattice.key, 0, []), levels=np.arange(2), input_arcs=kept_arcs)

    states = np.flatnonzero(np.isfinite(from_start + to_end))
    states = states[np.argsort(levels[states], kind="stable")]
    new_numbers = np.zeros(lattice.num_states, np.int64)
    new_numbers[states] = np.arange(len(states))
    kept = lattice.take(kept_arcs)
    renumbered = replace(
        kept, start=0, end=len(states) - 1, sources=new_numbers[kept.sources], targets=new_numbers[kept.targets]
    )
    return SortedLattice(renumbered, levels[states] - levels[states[0]], kept_arcs)


def reversed_lattice(lattice: Lattice) -> Lattice:
    """The same arcs in the same order, turned round, and then one final weight. Alignments stay as they are."""
    arcs = [arc._replace(source=arc.target, target=arc.source) for arc in lattice.arcs()]
    return Lattice.of(lattice.key, lattice.end, [*arcs, Arc(lattice.start, FINAL)])


@dataclass(frozen=True)
class LatticePath:
    words: tuple[int, ...]
    graph: float
    acoustic: float
    alignment: bytes


class _PartialPath(NamedTuple):
    """Its last arc and a link to the rest, so that it takes the same room however long it is."""

    extra_cost: float  # of its best completion, over that of the best path
    minus_length: int  # among equal costs the longest goes on first, so that ties cannot make the search broad
    arc: int
    prefix: int  # a number for the sequence of words before the arc
    previous: int  # the rest, as a position in the list of expanded paths


def _traced_back(lattice: Lattice, expanded: list[_PartialPath]) -> LatticePath:
    """The path that was expanded last."""
    arcs = []
    position = len(expanded) - 1
    while position > 0:
        arcs.append(expanded[position].arc)
        position = expanded[position].previous
    path = lattice.take(np.array(arcs[::-1]))
    words = tuple(word for word in path.words.tolist() if word != 0)
    return LatticePath(words, float(path.graph.sum()), float(path.acoustic.sum()), b"".join(path.alignments))


def best_paths(graph: SortedLattice, acoustic_scale: float, count: int) -> list[LatticePath]:
    """The best path of each of the `count` best word sequences, best first, by an A* search."""
    if graph.lattice.num_arcs == 0:
        return []
    costs = graph.lattice.costs(acoustic_scale)
    to_end = graph.costs_to_end(costs)
    arc_extra_costs = costs + to_end[graph.lattice.targets] - to_end[graph.lattice.sources]
    # With each state's best arc first, an arc need not be queued until the one before it has been tried.
    order = np.lexsort([arc_extra_costs, graph.lattice.sources])
    lattice, extra_costs = graph.lattice.take(order), arc_extra_costs[order].tolist()
    first_arcs = np.searchsorted(lattice.sources, np.arange(lattice.num_states + 1)).tolist()
    sources, targets, words = lattice.sources.tolist(), lattice.targets.tolist(), lattice.words.tolist()

    expanded = [_PartialPath(0.0, 0, arc=-1, prefix=0, previous=0)]  # the empty path
    queue = [_PartialPath(0.0, -1, arc=first_arcs[lattice.start], prefix=0, previous=0)]
    longer_prefixes: dict[tuple[int, int], int] = {}
    visited: set[tuple[int, int]] = set()
    found: list[LatticePath] = []
    while queue and len(found) < count:
        path = heapq.heappop(queue)
        sibling = path.arc + 1
        if sibling < first_arcs[sources[path.arc] + 1]:
            extra_cost = expanded[path.previous].extra_cost + extra_costs[sibling]
            heapq.heappush(queue, _PartialPath(extra_cost, path.minus_length, sibling, path.prefix, path.previous))

        state, prefix = targets[path.arc], path.prefix
        if words[path.arc] != 0:
            prefix = longer_prefixes.setdefault((prefix, words[path.arc]), len(longer_prefixes) + 1)
        if (state, prefix) in visited:
            continue
        visited.add((state, prefix))
        expanded.append(path)
        if state == lattice.end:
            found.append(_traced_back(lattice, expanded))
        else:
            onward = _PartialPath(path.extra_cost, path.minus_length - 1, first_arcs[state], prefix, len(expanded) - 1)
            heapq.heappush(queue, onward)
    return found


def joined_paths(key: str, paths: list[LatticePath]) -> Lattice:
    """A prefix tree, with each path's whole weight at its end."""
    children: dict[tuple[int, int], int] = {}
    arcs = []
    for path in paths:
        state = 0
        for word in path.words:
            if (state, word) not in children:
                children[state, word] = len(children) + 1
                arcs.append(Arc(state, children[state, word], word))
            state = children[state, word]
        arcs.append(Arc(state, FINAL, 0, path.graph, path.acoustic, path.alignment))
    return Lattice.of(key, 0, arcs)
