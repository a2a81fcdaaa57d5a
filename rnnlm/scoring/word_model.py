"""The one interface of everything that scores words. A network and an n-gram implement it, and `wrappers` add to it.

It has three ways to ask, each as quick as its callers need: whole sentences, many hypotheses of a search at once, and
one word. All three give the same natural-log scores. A word may be in any letter case.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints, offsets_of
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.text.tokenizer import Tokenizer

Sentences = Sequence[list[str]]
WordState = Any  # hashable, never changed, and read only by the model that made it
_IMPOSSIBLE_WORD_SCORE = -200.0


def made_finite(scores: Floats) -> Floats:
    """An n-gram with no unknown word gives -inf to a word that it lacks, but even then some hypothesis has to win.

    Finite scores stay, however low: a phrase of Chinese is one word, and so is a recogniser's "hahaha...".
    """
    return np.where(np.isneginf(scores), _IMPOSSIBLE_WORD_SCORE, scores)


class Turn(NamedTuple):
    """Rival sentences for the next thing that is said."""

    size: int
    said: int  # the one that later turns follow
    is_first: bool  # of its document or recording


@dataclass(frozen=True)
class Request:
    normalize: bool = True  # or else a network gives its raw scores
    are_rivals: bool = False  # and so often begin alike
    turns: Sequence[Turn] = ()  # of all the sentences, to score them in context
    before: Any = None  # the context that an earlier request left
    ngram_weights: Floats | None = None  # [G] to try in place of a mixture's own, which makes the scores [G, N]

    def rows_of_turns(self) -> Iterator[tuple[slice, Turn]]:
        starts = offsets_of([turn.size for turn in self.turns]).tolist()
        return ((slice(start, start + turn.size), turn) for start, turn in zip(starts, self.turns))


@dataclass(frozen=True)
class WordScores:
    """For each sentence in turn: its words in the order of writing, and then its `</s>`."""

    scores: Floats  # [N]
    is_known: Bools  # [N] whether the model has the word, so that the unknown word did not stand for it
    offsets: Ints  # [sentences + 1] where each starts
    context: Any = None  # after the request's turns
    # Of the first network, if there is one.
    outputs: Floats | None = None  # [N, D] before each word, in context
    evaluation: Evaluation | None = None  # unless the sentences were rivals

    @classmethod
    def of(cls, sentences: Sentences, scores: Floats, is_known: Bools | None = None) -> "WordScores":
        offsets = offsets_of([len(words) + 1 for words in sentences]).astype(np.int64)
        return cls(scores, np.ones(len(scores), bool) if is_known is None else is_known, offsets)

    def totals(self) -> Floats:
        """[sentences], all finite."""
        return np.add.reduceat(made_finite(self.scores), self.offsets[:-1], axis=-1, dtype=np.float64)

    def by_sentence(self) -> list[Floats]:
        return np.split(self.scores, self.offsets[1:])[:-1]


class WordModel(ABC):
    """Threads can share one."""

    tokenizer: Tokenizer  # for its form of text
    is_pretrained = False  # on text at large, and not on the user's

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """The same for the same weights, wherever they are stored."""

    @property
    @abstractmethod
    def words(self) -> list[str]:
        """What can come next, with `</s>` and any unknown word. Of smaller units, the text's most frequent words."""

    @abstractmethod
    def knows(self, word: str) -> bool:
        """Whether it scores the word itself, and not the unknown word in its place."""

    def has_seen(self, word: str) -> bool:
        """Whether its training text had the word, as far as it can tell."""
        return self.knows(word)

    @property
    def spells_words(self) -> bool:
        """Whether it has only units that are smaller than words, and so knows words that it has not seen."""
        return False

    @abstractmethod
    def unigram(self, words: list[str]) -> Floats:
        """Their log-probabilities on average over all contexts. An impossible word has no frequency, and gets 0."""

    @abstractmethod
    def score(self, sentences: Sentences, request: Request) -> WordScores:
        """Of one or more sentences."""

    @abstractmethod
    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        """Over a recogniser's word ids, which are positions in `words`."""

    @abstractmethod
    def start(self) -> Hashable:
        """The state at the start of a sentence."""

    @abstractmethod
    def step(self, state: WordState, word: str, normalize: bool) -> tuple[float, WordState]:
        """The word's score, and the state that follows."""

    def advance(self, state: WordState, word: str) -> WordState:
        return self.step(state, word, normalize=False)[1]

    def look_ahead(self, states: Sequence[WordState], words: Sequence[str], normalize: bool) -> None:  # noqa: B027
        """A hint that these steps are about to be asked for, which a network takes more quickly together."""

    @abstractmethod
    def for_stepper(self, state: WordState, normalize: bool) -> States:
        """The state as its steppers hold it."""


class Wrapper(WordModel):
    """It changes nothing. Each kind overrides what it does change."""

    def __init__(self, model: WordModel) -> None:
        self.model, self.tokenizer, self.is_pretrained = model, model.tokenizer, model.is_pretrained

    @property
    def fingerprint(self) -> str:
        return self.model.fingerprint

    @property
    def words(self) -> list[str]:
        return self.model.words

    def knows(self, word: str) -> bool:
        return self.model.knows(word)

    def has_seen(self, word: str) -> bool:
        return self.model.has_seen(word)

    @property
    def spells_words(self) -> bool:
        return self.model.spells_words

    def unigram(self, words: list[str]) -> Floats:
        return self.model.unigram(words)

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        return self.model.score(sentences, request)

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return self.model.stepper(words, normalize)

    def start(self) -> Hashable:
        return self.model.start()

    def step(self, state: WordState, word: str, normalize: bool) -> tuple[float, WordState]:
        return self.model.step(state, word, normalize)

    def advance(self, state: WordState, word: str) -> WordState:
        return self.model.advance(state, word)

    def look_ahead(self, states: Sequence[WordState], words: Sequence[str], normalize: bool) -> None:
        self.model.look_ahead(states, words, normalize)

    def for_stepper(self, state: WordState, normalize: bool) -> States:
        return self.model.for_stepper(state, normalize)


def in_one_array(items: Sequence[object]) -> np.ndarray:
    """[N] of Python's objects, even if they are tuples."""
    return np.fromiter(items, object, len(items))
