"""The scoring API."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.stepper import States
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.sentences import unwrapped
from rnnlm.text.tokenizer import Encoded

Sentence = str | Sequence[str]


class WordScore(NamedTuple):
    word: str
    score: float
    is_unknown: bool


class State:
    """What a model remembers of the words so far. It never changes, so any number of hypotheses can share one."""

    __slots__ = ("_states",)

    def __init__(self, states: States) -> None:
        self._states = states


class LanguageModel:
    """Get one from `rnnlm.load`. Threads can share it.

    A sentence is a string, split on ASCII white space, or a sequence of words. Scores are natural logarithms. With
    `normalize=False` they are the raw scores that Kaldi and Vosk use: much quicker, and close to normalised.
    """

    def __init__(self, path: str | os.PathLike[str], *, use_gpu: bool = True) -> None:
        self._text = TextScorer(Path(path), use_gpu)
        self._stepper, self._tokenizer = self._text.stepper(normalize=False), self._text.tokenizer

    def __contains__(self, word: object) -> bool:
        vocabulary = self._tokenizer.vocabulary
        index = (
            vocabulary.special.eos
            if word == EOS
            else vocabulary.ids.get(self._tokenizer.normalize_word(word), 0)
            if isinstance(word, str)
            else 0
        )
        return index not in vocabulary.never_predicted

    def _sentences(self, sentence: Sentence) -> list[list[str]]:
        """One, perhaps empty, unless the model splits prose."""
        if isinstance(sentence, str):
            return self._tokenizer.sentences(sentence, "the sentence") or [[]]
        return [unwrapped(list(map(self._tokenizer.normalize_word, sentence)), "the sentence")]

    def _many(self, sentences: Iterable[Sentence]) -> list[list[list[str]]]:
        if isinstance(sentences, str):
            raise TypeError("expected several sentences, not one string")
        return list(map(self._sentences, sentences))

    def _encode(self, words: list[str]) -> Encoded:
        return self._tokenizer.encode(words, "the sentence")

    def score(self, sentence: Sentence, *, normalize: bool = True) -> float:
        """The sentence's score, `</s>` included."""
        return self.score_batch([sentence], normalize=normalize)[0]

    def score_batch(self, sentences: Iterable[Sentence], *, normalize: bool = True) -> list[float]:
        scores = self._text.scores_of_lines(
            [list(map(self._encode, line)) for line in self._many(sentences)], normalize
        )
        return [float(values.sum(dtype=np.float64)) for values in scores]

    def word_scores(self, sentence: Sentence, *, normalize: bool = True) -> list[WordScore]:
        """Each word, then `</s>`."""
        line = self._sentences(sentence)
        (scores,) = self._text.scores_of_lines([list(map(self._encode, line))], normalize)
        spoken = [word for words in line for word in (*words, EOS)]
        return [WordScore(word, score, word not in self) for word, score in zip(spoken, scores.tolist())]

    def perplexity(self, lines: Iterable[Sentence]) -> float:
        """As `rnnlm perplexity` computes it, so blank lines are skipped."""
        if not (sentences := [words for line in self._many(lines) for words in line if words]):
            raise RnnlmError("there is no text to measure; give at least one sentence.")
        return math.exp(-sum(self.score_batch(sentences)) / sum(len(words) + 1 for words in sentences))

    def suggest(self, prefix: Sentence = "", n: int = 10) -> list[WordScore]:
        """The `n` likeliest next words, best first. `</s>` may be one; the unknown word never is."""
        states = self._stepper.start()
        for index in self._encode(self._sentences(prefix)[-1]).ids:
            states = self._stepper.advance(states, np.array([index]))
        scores = self._stepper.distributions(states)[0]
        words = self._tokenizer.vocabulary.words
        scores[self._tokenizer.unspeakable_ids()] = -np.inf
        best = np.argsort(-scores, kind="stable")[: max(0, n)]
        return [WordScore(words[index], float(scores[index]), False) for index in best if scores[index] > -np.inf]

    def start(self) -> State:
        """The state at the start of a sentence."""
        return State(self._stepper.start())

    def step(
        self, states: Sequence[State], words: Sequence[str], *, normalize: bool = True
    ) -> tuple[list[float], list[State]]:
        """Each word's score after its state, and the state that follows. End a sentence with the word `</s>`."""
        if isinstance(words, str) or len(states) != len(words):
            raise ValueError("expected one word for each state")
        if not states:
            return [], []
        ids = np.array([self._encode([self._tokenizer.normalize_word(word)]).ids[0] for word in words])
        rows, before = np.arange(len(ids)), States.joined([state._states for state in states])
        scores = self._stepper.scores(self._stepper.normalized(before) if normalize else before, rows, ids)
        after = self._stepper.advance(before, ids)
        # Copies, so that one state does not keep its whole batch in memory.
        return scores.tolist(), [State(after.take(np.array([row]))) for row in rows]
