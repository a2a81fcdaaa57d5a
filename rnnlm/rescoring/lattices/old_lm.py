"""The n-gram LM whose costs are in the lattices, as an automaton over the lattices' word ids."""

import functools
import math
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.text import is_stream
from rnnlm.formats.fst.indexed import BACKOFF_LABEL, IndexedFst
from rnnlm.formats.fst.openfst import MAGIC
from rnnlm.formats.kaldi.const_arpa import ConstArpa
from rnnlm.formats.kaldi.stream import BINARY_MARK
from rnnlm.formats.symbols import END, EOS, usual_unknown_word
from rnnlm.ngram.arpa_file import read_arpa
from rnnlm.options.rescoring import RescoringOptions

# A folder with both was made by adding G.carpa, to rescore the lattices with it, so that is the one in them.
_NAMES = ("G.carpa", "G.fst", "lm.arpa", "lm.arpa.gz", "G.arpa", "G.arpa.gz")
_MAX_BACKOFFS = 20
_CACHED_FST_STATES = 100_000

LmState = TypeVar("LmState", bound=Hashable)


class OldLm(Protocol):
    """States are numbers, and 0 is the start of a sentence. A word is an id of the lattices, or END."""

    path: Path

    def lacks(self, words: Ints) -> Bools:
        """Whether the LM has no entry for each word, so that its unknown word stands in, if it has one."""

    def step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        """The cost of each of N words after its state, and the state that follows."""

    def forget(self) -> None:
        """Free the memory of the states so far, whose numbers may then be used again."""


def _cannot_say(path: Path, words: list[str], word: int) -> RnnlmError:
    spelling = quoted(EOS if word == END else words[word])
    return RnnlmError(f"{path}: it cannot say {spelling}; give the LM that the lattices were made with.")


class _ArpaLm:
    """A state is a node of the model, counted from the node at which a sentence starts."""

    def __init__(self, path: Path, words: list[str]) -> None:
        self.path, self._words = path, words
        self._model = model = read_arpa(path)
        unknown = usual_unknown_word(word for word in words if word in model.ids)
        self._ids = model.ids_of([*words, EOS], unknown)  # END, which is -1, finds the last

    def lacks(self, words: Ints) -> Bools:
        return np.array([self._words[word] not in self._model.ids for word in words.tolist()], bool)

    def step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        scores, nodes = self._model.step(states + self._model.start, self._ids[words])
        if not np.isfinite(scores).all():
            raise _cannot_say(self.path, self._words, words[~np.isfinite(scores)][0])
        return -scores, nodes - self._model.start

    def forget(self) -> None:
        pass


class _FstLm:
    """`G.fst`, whose back-off arc is taken only for a word that has no arc, which gives the ARPA probability.

    A state is that of the FST, counted from its start.
    """

    def __init__(self, path: Path, words: list[str]) -> None:
        self.path, self._words, self._grammar = path, words, IndexedFst(path)

    def _step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        """An impossible word has an infinite cost."""
        costs, targets = np.full(len(words), math.inf), np.zeros(len(words), np.int64)
        rows, backoff_costs = np.arange(len(words)), np.zeros(len(words))
        states = states + self._grammar.start
        for _ in range(_MAX_BACKOFFS):
            arc_costs, targets[rows] = self._grammar.follow(states, words[rows])
            costs[rows] = backoff_costs[rows] + arc_costs
            has_no_arc = np.isinf(arc_costs)
            rows, states = rows[has_no_arc], states[has_no_arc]
            if not len(rows):
                break
            arc_costs, states = self._grammar.follow(states, np.full(len(rows), BACKOFF_LABEL))
            backoff_costs[rows] += arc_costs
        return costs, targets - self._grammar.start

    def lacks(self, words: Ints) -> Bools:
        costs, _ = self._step(np.zeros_like(words), words)
        return np.isinf(costs)

    def step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        costs, following = self._step(states, words)
        if np.isinf(costs).any():
            raise _cannot_say(self.path, self._words, words[np.isinf(costs)][0])
        return costs, following

    def forget(self) -> None:
        pass


class _Steps(Protocol[LmState]):
    """An LM that is asked one word at a time."""

    start: LmState

    def lacks(self, word: int) -> bool: ...

    def step(self, state: LmState, word: int, /) -> tuple[float, LmState]:
        """The cost, which is infinite if the word is impossible, and the state that follows."""


History = tuple[int, ...]


class _ConstArpaSteps:
    """A state is the longest end of the history that the LM lists."""

    def __init__(self, ngrams: ConstArpa) -> None:
        self._ngrams = ngrams
        self.start = self._listed_end((ngrams.bos,))

    def _listed_end(self, history: History) -> History:
        while len(history) >= self._ngrams.order or (history and not self._ngrams.find(history)):
            history = history[1:]
        return history

    def lacks(self, word: int) -> bool:
        return self._ngrams.find((word,)) is None

    def step(self, history: History, word: int) -> tuple[float, History]:
        if word == END:
            word = self._ngrams.eos
        elif self.lacks(word):
            word = self._ngrams.unknown
        cost = 0.0
        while True:
            entry = self._ngrams.find((*history, word))
            if entry:
                return cost - entry.log_prob, self._listed_end((*history, word))
            if not history:
                return math.inf, history
            context = self._ngrams.find(history)
            if context:
                cost -= context.backoff
            history = history[1:]


FstStates = tuple[tuple[int, float], ...]


class _BestPathSteps:
    """`G.fst`, whose back-off arcs may always be taken. The cheapest way counts.

    A state is a set of FST states, each with its cost above the cheapest.
    """

    def __init__(self, grammar: IndexedFst) -> None:
        self._arcs_of = functools.lru_cache(_CACHED_FST_STATES)(grammar.arcs_by_label)
        self.start: FstStates = ((grammar.start, 0.0),)

    def lacks(self, word: int) -> bool:
        cost, _ = self.step(self.start, word)
        return not math.isfinite(cost)

    def step(self, states: FstStates, word: int) -> tuple[float, FstStates]:
        reached: dict[int, float] = {}
        for state, cost in states:
            for _ in range(_MAX_BACKOFFS):
                arcs = self._arcs_of(state)
                if word in arcs:
                    arc_cost, target = arcs[word]
                    reached[target] = min(cost + arc_cost, reached.get(target, math.inf))
                if BACKOFF_LABEL not in arcs:
                    break
                backoff_cost, state = arcs[BACKOFF_LABEL]
                cost += backoff_cost
        least = min(reached.values(), default=math.inf)
        return least, tuple(sorted((target, round(cost - least, 5)) for target, cost in reached.items()))


class _CachedLm(Generic[LmState]):
    """It numbers the states of an LM that stays on disk, and takes each step only once."""

    def __init__(self, path: Path, words: list[str], steps: _Steps[LmState]) -> None:
        self.path, self._words, self._steps = path, words, steps
        self.forget()

    def forget(self) -> None:
        self._states = [self._steps.start]
        self._numbers = {self._steps.start: 0}
        self._taken: dict[tuple[int, int], tuple[float, int]] = {}

    def lacks(self, words: Ints) -> Bools:
        return np.array([self._steps.lacks(word) for word in words.tolist()], bool)

    def _step_one(self, state: int, word: int) -> tuple[float, int]:
        if (state, word) not in self._taken:
            cost, following = self._steps.step(self._states[state], word)
            if not math.isfinite(cost):
                raise _cannot_say(self.path, self._words, word)
            if following not in self._numbers:
                self._numbers[following] = len(self._states)
                self._states.append(following)
            self._taken[state, word] = cost, self._numbers[following]
        return self._taken[state, word]

    def step(self, states: Ints, words: Ints) -> tuple[Floats, Ints]:
        results = np.array(list(map(self._step_one, states.tolist(), words.tolist()))).reshape(-1, 2)
        return results[:, 0], results[:, 1].astype(np.int64)


def sentence_costs(old_lm: OldLm, sentences: Sequence[Sequence[int]]) -> Floats:
    """Each with the cost of its end."""
    old_lm.forget()
    words = np.array([word for sentence in sentences for word in (*sentence, END)], np.int64)
    lengths = np.array([len(sentence) + 1 for sentence in sentences], np.int64)
    starts, costs, states = offsets_of(lengths)[:-1], np.zeros(len(lengths)), np.zeros_like(lengths)
    for position in range(lengths.max(initial=0)):
        rows = np.flatnonzero(lengths > position)
        word_costs, states[rows] = old_lm.step(states[rows], words[starts[rows] + position])
        costs[rows] += word_costs
    return costs


def old_lm_files(lang: Path) -> list[Path]:
    """Where the old LM is looked for, in that order."""
    return [lang / name for name in _NAMES]


def open_old_lm(lang: Path, words: list[str], options: RescoringOptions) -> OldLm:
    path = options.old_lm or next((path for path in old_lm_files(lang) if path.exists()), None)
    if path is None:
        raise RnnlmError(f"{lang}: it has no G.fst, G.carpa or lm.arpa; name the lattices' LM with --old-lm.")
    if is_stream(path):  # which can be read only once, and so can only be ARPA
        return _ArpaLm(path, words)
    with path.open("rb") as file:
        start = file.read(len(MAGIC))
    if start == MAGIC and options.backoff == "best-path":
        return _CachedLm(path, words, _BestPathSteps(IndexedFst(path)))
    if start == MAGIC:
        return _FstLm(path, words)
    if start.startswith(BINARY_MARK):
        return _CachedLm(path, words, _ConstArpaSteps(ConstArpa(path)))
    return _ArpaLm(path, words)
