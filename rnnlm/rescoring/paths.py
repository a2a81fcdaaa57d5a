"""Walking a lattice: putting it in order, reversing it, and finding its best paths."""

import heapq
import math
from dataclasses import dataclass, replace

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.lattices import Arc, Lattice


def _levels(lattice: Lattice) -> Ints:
    """For each state, the length of the longest path into it."""
    successors: list[list[int]] = [[] for _ in range(lattice.end + 1)]
    for source, target in zip(lattice.sources.tolist(), lattice.targets.tolist()):
        successors[source].append(target)
    unseen_arcs = np.bincount(lattice.targets, minlength=len(successors)).tolist()
    levels = [0] * len(successors)
    ready = [state for state, count in enumerate(unseen_arcs) if not count]
    for state in ready:
        for target in successors[state]:
            levels[target] = max(levels[target], levels[state] + 1)
            unseen_arcs[target] -= 1
            if not unseen_arcs[target]:
                ready.append(target)
    if len(ready) < len(successors):
        raise RnnlmError(f"the lattice of utterance {quoted(lattice.key, 80)} has a cycle; decode it again.")
    return np.array(levels)


def _cheapest(sources: Ints, targets: Ints, costs: Floats, origin: int, num_states: int) -> Floats:
    """The least cost from `origin` to each state, over arcs in topological order."""
    best = [math.inf] * num_states
    best[origin] = 0.0
    for source, target, cost in zip(sources.tolist(), targets.tolist(), costs.tolist()):
        if best[source] + cost < best[target]:
            best[target] = best[source] + cost
    return np.array(best)


@dataclass(frozen=True)
class Ordered:
    """A lattice with only the states that lie on complete paths, numbered by level, and its arcs sorted by source."""

    lattice: Lattice
    levels: Ints  # [end + 1], rising
    origins: Ints  # for each arc, its number before ordering

    def costs_to_end(self, costs: Floats) -> Floats:
        lattice = self.lattice
        return _cheapest(lattice.targets[::-1], lattice.sources[::-1], costs[::-1], lattice.end, lattice.end + 1)


def ordered(lattice: Lattice) -> Ordered:
    levels, size = _levels(lattice), lattice.end + 1
    arcs = np.argsort(levels[lattice.sources] * size + lattice.sources, kind="stable")
    sources, targets, costs = lattice.sources[arcs], lattice.targets[arcs], (lattice.graph + lattice.acoustic)[arcs]
    forward = _cheapest(sources, targets, costs, lattice.start, size)
    backward = _cheapest(targets[::-1], sources[::-1], costs[::-1], lattice.end, size)
    useful = np.isfinite(forward[sources] + costs + backward[targets])
    if not useful.any():
        return Ordered(Lattice.of(lattice.key, 0, []), np.arange(2), arcs[:0])
    states = np.flatnonzero(np.isfinite(forward + backward))
    states = states[np.argsort(levels[states], kind="stable")]
    numbers = np.zeros(size, np.int64)
    numbers[states] = np.arange(len(states))
    renumbered = {"sources": numbers[sources[useful]], "targets": numbers[targets[useful]]}
    result = replace(lattice.take(arcs[useful]), start=0, end=len(states) - 1, **renumbered)  # type: ignore[arg-type]
    return Ordered(result, levels[states] - levels[states[0]], arcs[useful])


def reversed_lattice(lattice: Lattice) -> Lattice:
    """The same arcs in the same order, turned round, and then one final weight. Alignments stay as they are."""
    arcs: list[Arc] = [(target, source, *rest) for source, target, *rest in lattice.arcs()]  # type: ignore[misc]
    return Lattice.of(lattice.key, lattice.end, [*arcs, (lattice.start, -1, 0, 0.0, 0.0, b"")])


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[int, ...]
    graph: float
    acoustic: float
    alignment: bytes


def best_paths(graph: Ordered, acoustic_scale: float, count: int) -> list[Hypothesis]:
    """The best path of each of the `count` best word sequences, best first."""
    lattice = graph.lattice
    costs = lattice.graph + acoustic_scale * lattice.acoustic
    to_end = graph.costs_to_end(costs)
    # What each arc loses against the best way on from its source.
    regrets = (costs + to_end[lattice.targets] - to_end[lattice.sources]).tolist()
    first_arcs = np.searchsorted(lattice.sources, np.arange(lattice.end + 2)).tolist()
    targets, words = lattice.targets.tolist(), lattice.words.tolist()
    found: list[Hypothesis] = []
    visited: set[tuple[int, tuple[int, ...]]] = set()
    # Among equal costs the longest path goes on first, so that ties cannot make the search broad.
    queue: list[tuple[float, int, int, tuple[int, ...], tuple[int, ...]]] = [(0.0, 0, 0, (), ())]
    while queue and len(found) < count:
        regret, _, state, said, arcs = heapq.heappop(queue)
        if (state, said) in visited:
            continue
        visited.add((state, said))
        if state == lattice.end:
            path = lattice.take(np.array(arcs))
            found.append(Hypothesis(said, path.graph.sum(), path.acoustic.sum(), b"".join(path.alignments)))
        for arc in range(first_arcs[state], first_arcs[state + 1]):
            longer = (*said, words[arc]) if words[arc] else said
            heapq.heappush(queue, (regret + regrets[arc], -len(arcs), targets[arc], longer, (*arcs, arc)))
    return found


def joined_paths(key: str, hypotheses: list[Hypothesis]) -> Lattice:
    """A prefix tree, with each path's whole weight at its end."""
    states: dict[tuple[int, int], int] = {}
    arcs: list[Arc] = []
    for hypothesis in hypotheses:
        state = 0
        for word in hypothesis.words:
            if (state, word) not in states:
                states[state, word] = len(states) + 1
                arcs.append((state, len(states), word, 0.0, 0.0, b""))
            state = states[state, word]
        arcs.append((state, -1, 0, hypothesis.graph, hypothesis.acoustic, hypothesis.alignment))
    return Lattice.of(key, 0, arcs)
