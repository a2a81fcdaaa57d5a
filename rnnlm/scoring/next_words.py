"""Scoring a word at a time, on states that a decoder holds: by spelling, or by the ids of the decoder's word list."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.symbols import is_ordinary
from rnnlm.ngram.model import ROOT
from rnnlm.scoring.histories import History, HistoryTree
from rnnlm.scoring.mixed_model import MixedModel
from rnnlm.scoring.mixture import mix_one, ngram_lacks
from rnnlm.scoring.stepper import States, Stepper

_SPELLINGS_KEPT = 100_000


class State:
    """What a model remembers of the words so far. It never changes, so any number of hypotheses can share one."""

    __slots__ = ("history", "ngram_state")

    def __init__(self, history: History, ngram_state: int) -> None:
        self.history = history
        self.ngram_state = ngram_state

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self.history is other.history and self.ngram_state == other.ngram_state

    def __hash__(self) -> int:
        return hash((self.history, self.ngram_state))


class WordEntry(NamedTuple):
    """How the model and the n-gram read one word. A cost is what each takes from the score of its unknown word."""

    ids: list[int]
    cost: float
    ngram_id: int
    ngram_cost: float


class NextWordScorer:
    """It gives what `MixedModel` gives for whole sentences. Threads can share one."""

    def __init__(self, mixed: MixedModel) -> None:
        self.mixed = mixed
        self.tree = HistoryTree(mixed.model.scorer)
        self.start = State(self.tree.start, ROOT if mixed.ngram is None else mixed.ngram.start)
        self.look_up = functools.lru_cache(maxsize=_SPELLINGS_KEPT)(self._look_up)

    def __reduce__(self) -> tuple[type["NextWordScorer"], tuple[MixedModel]]:
        """A copy for another process starts with empty caches, which cannot be pickled."""
        return NextWordScorer, (self.mixed,)

    def _look_up(self, word: str, spell_unknown: bool) -> WordEntry:
        tokenizer, ngram = self.mixed.model.tokenizer, self.mixed.ngram
        word = tokenizer.normalize_word(word)
        ids, is_known = tokenizer.word_ids(word, "the sentence"), tokenizer.knows(word)
        model_spells = spell_unknown and not is_known and is_ordinary(word)
        ngram_spells = ngram is not None and ngram_lacks(ngram, tokenizer, word) and (spell_unknown or is_known)
        cost = -tokenizer.spelling_scores([word]).item() if model_spells or ngram_spells else 0.0
        return WordEntry(
            ids=ids,
            cost=cost if model_spells else 0.0,
            ngram_id=0 if ngram is None else ngram.ids_of([word], tokenizer.unknown).item(),
            ngram_cost=cost if ngram_spells else 0.0,
        )

    def advance(self, state: State, word: WordEntry) -> State:
        """The network does not run until a score after the new state is needed."""
        history, ngram = state.history, self.mixed.ngram
        for index in word.ids:
            history = self.tree.extended(history, index)
        return State(history, ROOT if ngram is None else ngram.step_one(state.ngram_state, word.ngram_id)[1])

    def step(self, state: State, word: WordEntry, normalize: bool) -> tuple[float, State]:
        """The word's score, and the state that follows."""
        history, ngram, score = state.history, self.mixed.ngram, -word.cost
        for index in word.ids:
            score += self.tree.score(history, index, normalize)
            history = self.tree.extended(history, index)
        if ngram is None:
            return score, State(history, ROOT)
        ngram_score, ngram_state = ngram.step_one(state.ngram_state, word.ngram_id)
        return mix_one(score, ngram_score - word.ngram_cost, self.mixed.ngram_weight), State(history, ngram_state)

    def step_many(
        self, states: Sequence[State], words: Sequence[WordEntry], normalize: bool
    ) -> list[tuple[float, State]]:
        """`step` for each pair, with the network run on all of them together."""
        needed = []
        for state, word in zip(states, words):
            needed.append(state.history)
            for index in word.ids[:-1]:
                needed.append(self.tree.extended(needed[-1], index))
        self.tree.compute(needed, normalize)
        return [self.step(state, word, normalize) for state, word in zip(states, words)]

    def as_batch(self, state: State, normalize: bool) -> States:
        """For the model's `word_stepper`."""
        history = state.history
        self.tree.compute([history], normalize)
        log_normalizer = history.log_normalizer if normalize else 0.0
        arrays = (history.output[None], np.array([log_normalizer], np.float32), history.memory)
        return States(arrays if self.mixed.ngram is None else (*arrays, np.array([state.ngram_state])))


class Lexicon:
    """A decoder's word list, looked up once. A word's id is its position in `words`. Get one from `lm.lexicon`."""

    def __init__(self, scorer: NextWordScorer, words: Iterable[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(self.words)}
        self._scorer = scorer
        self._steppers: dict[bool, Stepper] = {}

    def _stepper(self, normalize: bool) -> Stepper:
        if normalize not in self._steppers:
            mixed = self._scorer.mixed
            self._steppers[normalize] = mixed.model.word_stepper(
                self.words, normalize, ngram=mixed.ngram, ngram_weight=mixed.ngram_weight
            )
        return self._steppers[normalize]

    def _checked(self, ids: Sequence[int] | Ints) -> Ints:
        array = np.asarray(ids) if len(ids) else np.zeros(0, np.int64)
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise TypeError("expected a sequence of word ids")
        if len(array) and not 0 <= array.min() <= array.max() < len(self.words):
            raise IndexError(f"expected word ids from 0 to {len(self.words) - 1}")
        return array

    def scores(self, state: State, ids: Sequence[int] | Ints | None = None, *, normalize: bool = True) -> Floats:
        """The score of each of these words after the state; by default, of every word."""
        candidates = np.arange(len(self.words)) if ids is None else self._checked(ids)
        states = self._scorer.as_batch(state, normalize)
        return self._stepper(normalize).scores(states, np.zeros(len(candidates), np.int64), candidates)

    def advance(self, state: State, word_id: int) -> State:
        """The state after one more word."""
        if not 0 <= word_id < len(self.words):
            raise IndexError(f"expected a word id from 0 to {len(self.words) - 1}")
        return self._scorer.advance(state, self._scorer.look_up(self.words[word_id], False))
