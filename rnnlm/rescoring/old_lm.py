"""The n-gram LM whose costs are in the lattices, as an automaton over the lattices' word ids."""

import functools
import math
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.ngrams import END, Arpa, ConstArpa, NgramSteps
from rnnlm.formats.openfst import MAGIC, Grammar
from rnnlm.formats.stream import BINARY_MARK
from rnnlm.options.rescoring import RescoringOptions

# A folder with both was made by adding G.carpa, to rescore the lattices with it, so that is the one in them.
_NAMES = ("G.carpa", "G.fst", "lm.arpa", "lm.arpa.gz", "G.arpa", "G.arpa.gz")
_MAX_BACKOFFS = 20


class _GrammarSteps:
    """A state is a set of FST states, each with its cost above the cheapest.

    By default a backoff arc is taken only for a word that has no arc, which gives the ARPA probability. With
    `best_path` it may always be taken, and the cheapest way counts.
    """

    def __init__(self, grammar: Grammar, best_path: bool) -> None:
        self._state = functools.lru_cache(100_000)(grammar.state)
        self._best_path = best_path
        self.start = ((grammar.start, 0.0),)

    def step(self, states: Iterable[tuple[int, float]], word: int) -> tuple[float, Hashable]:
        reached: dict[int, float] = {}
        for state, cost in states:
            for _ in range(_MAX_BACKOFFS):
                final, arcs = self._state(state)
                arc_cost, target = (final, 0) if word == END else arcs.get(word, (math.inf, 0))
                if cost + arc_cost < reached.get(target, math.inf):
                    reached[target] = cost + arc_cost
                if 0 not in arcs or (arc_cost < math.inf and not self._best_path):
                    break
                cost, state = cost + arcs[0][0], arcs[0][1]
        least = min(reached.values(), default=math.inf)
        return least, tuple(sorted((target, round(cost - least, 5)) for target, cost in reached.items()))


class OldLm:
    """States are numbers, from 0 at the start of a sentence. They last until `forget`."""

    def __init__(self, path: Path, words: list[str], best_path: bool = False) -> None:
        self.path, self._words = path, words
        with path.open("rb") as file:
            start = file.read(4)
        self._steps: Any
        if start == MAGIC:
            self._steps = _GrammarSteps(Grammar(path), best_path)
        elif start.startswith(BINARY_MARK):
            self._steps = NgramSteps(ConstArpa(path))
        else:
            self._steps = NgramSteps(Arpa(path, {word: index for index, word in enumerate(words)}))
        self.forget()

    def forget(self) -> None:
        self._states = [self._steps.start]
        self._numbers = {self._steps.start: 0}
        self._known: dict[tuple[int, int], tuple[float, int]] = {}

    def _step(self, state: int, word: int) -> tuple[float, int]:
        if (state, word) not in self._known:
            cost, following = self._steps.step(self._states[state], word)
            if not math.isfinite(cost):
                spelling = quoted("</s>" if word == END else self._words[word])
                raise RnnlmError(
                    f"{self.path}: it cannot say {spelling}; give the LM that the lattices were made with."
                )
            if self._numbers.setdefault(following, len(self._states)) == len(self._states):
                self._states.append(following)
            self._known[state, word] = cost, self._numbers[following]
        return self._known[state, word]

    def step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        """The cost of each word, which may be END, and the state after it."""
        results = np.array(list(map(self._step, states.tolist(), words.tolist()))).reshape(-1, 2)
        return results[:, 0], results[:, 1].astype(np.int64)

    def sentence_cost(self, words: Iterable[int]) -> float:
        total, state = 0.0, 0
        for word in (*words, END):
            cost, state = self._step(state, word)
            total += cost
        return total


def open_old_lm(lang: Path, words: list[str], options: RescoringOptions) -> OldLm:
    path = options.old_lm or next((lang / name for name in _NAMES if (lang / name).exists()), None)
    if path is None:
        raise RnnlmError(f"{lang}: it has no G.fst, G.carpa or lm.arpa; name the lattices' LM with --old-lm.")
    return OldLm(path, words, options.backoff == "best-path")
