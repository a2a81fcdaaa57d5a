"""The scoring API."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.job_log import perplexity_of
from rnnlm.formats.symbols import EOS
from rnnlm.options.declaration import as_settings, parse_settings
from rnnlm.options.scoring import CACHE_WEIGHT, ScoreOptions
from rnnlm.scoring.context import Context
from rnnlm.scoring.mixed_model import MixedModel
from rnnlm.scoring.next_words import Lexicon, NextWordScorer, State
from rnnlm.scoring.running_text import RunningText
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.sentences import unwrapped

__all__ = ["Context", "LanguageModel", "Lexicon", "State", "WordScore"]

Sentence = str | Sequence[str]
_WHERE = "the sentence"


class WordScore(NamedTuple):
    word: str
    score: float
    is_unknown: bool


class LanguageModel:
    """Get one from `rnnlm.load`. Threads can share it.

    A sentence is a string, split on ASCII white space, or a sequence of words. Scores are natural logarithms. With
    `normalize=False` they are the raw scores that Kaldi and Vosk use: much quicker, and close to normalised.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        use_gpu: bool = False,
        ngram: str | os.PathLike[str] | None = None,
        ngram_weight: float | None = None,
        spell_unknown: bool | None = None,
    ) -> None:
        given = {"ngram": ngram and os.fspath(ngram), "ngram_weight": ngram_weight, "spell_unknown": spell_unknown}
        options = parse_settings(ScoreOptions, as_settings(given))
        self.mixed = MixedModel.of(TextScorer(Path(path), use_gpu), options)  # for `rnnlm.decoders`; not public
        self._for_perplexity = replace(self.mixed, spell_unknown=bool(options.spell_unknown))
        self._tokenizer = self.mixed.model.tokenizer
        self._next_words = NextWordScorer(self.mixed)
        self._has_checked_text = False

    def __contains__(self, word: object) -> bool:
        """Whether the model has the word, so that the unknown word does not stand for it."""
        if not isinstance(word, str):
            return False
        word, vocabulary = self._tokenizer.normalize_word(word), self._tokenizer.vocabulary
        return self._tokenizer.knows(word) and vocabulary.ids.get(word) not in vocabulary.never_predicted

    def _sentences(self, sentence: Sentence) -> list[list[str]]:
        """One, perhaps empty, unless the model splits prose."""
        if isinstance(sentence, str):
            return self._tokenizer.sentences(sentence, _WHERE) or [[]]
        return [unwrapped([self._tokenizer.normalize_word(word) for word in sentence], _WHERE)]

    def _lines(self, sentences: Iterable[Sentence]) -> list[list[list[str]]]:
        if isinstance(sentences, str):
            raise TypeError("expected several sentences, not one string")
        return [self._sentences(sentence) for sentence in sentences]

    def _scores_of_lines(self, lines: list[list[list[str]]], normalize: bool) -> list[Floats]:
        encoded = [[self._tokenizer.encode(words, _WHERE) for words in line] for line in lines]
        return self.mixed.scores_of_lines(encoded, normalize)

    def score(self, sentence: Sentence, *, normalize: bool = True) -> float:
        """The sentence's score, `</s>` included."""
        return self.score_batch([sentence], normalize=normalize)[0]

    def score_batch(self, sentences: Iterable[Sentence], *, normalize: bool = True) -> list[float]:
        return [float(scores.sum()) for scores in self._scores_of_lines(self._lines(sentences), normalize)]

    def score_in_context(
        self,
        sentence: Sentence,
        context: Context | None = None,
        *,
        normalize: bool = True,
        cache_weight: float = CACHE_WEIGHT,
    ) -> tuple[float, Context]:
        """The sentence's score after what was said before, and the context for the next. None starts a document."""
        running = RunningText(self.mixed, cache_weight, context)
        line = [self._tokenizer.encode(words, _WHERE) for words in self._sentences(sentence)]
        (scores,) = running.scores_of_lines([line], normalize)
        assert running.context
        return float(scores.sum()), running.context

    def word_scores(self, sentence: Sentence, *, normalize: bool = True) -> list[WordScore]:
        """Each word, then `</s>`."""
        line = self._sentences(sentence)
        (scores,) = self._scores_of_lines([line], normalize)
        spoken = [word for words in line for word in (*words, EOS)]
        return [WordScore(word, score, word not in self) for word, score in zip(spoken, scores.tolist())]

    def perplexity(self, lines: Iterable[Sentence]) -> float:
        """Per word, as `rnnlm perplexity` computes it, so blank lines are skipped."""
        sentences = [words for line in self._lines(lines) for words in line if words]
        if not sentences:
            raise RnnlmError("there is no text to measure; give at least one sentence.")
        if not self._has_checked_text:  # only the first, since a program may call for every sentence
            self._has_checked_text = True
            warn_of_unknown_words("the text", Counter(chain.from_iterable(sentences)), self._tokenizer)
        encoded = [self._tokenizer.encode(words, _WHERE) for words in sentences]
        (scores,) = self._for_perplexity.scores_of_lines([encoded], normalize=True)
        return perplexity_of(float(scores.mean()))

    def suggest(self, prefix: Sentence = "", n: int = 10) -> list[WordScore]:
        """The `n` likeliest next words, best first. `</s>` may be one; the unknown word never is."""
        state = self.start()
        for word in self._tokenizer.in_reading_order(self._sentences(prefix)[-1]):
            state = self.advance(state, word)
        scores, words = self.distribution(state), self.words
        if self._tokenizer.unknown in self._lexicon.ids:
            scores[self._lexicon.ids[self._tokenizer.unknown]] = -np.inf
        best = np.argsort(-scores, kind="stable")[: max(0, n)]
        return [
            WordScore(words[index], float(scores[index]), words[index] not in self)
            for index in best
            if scores[index] > -np.inf
        ]

    def start(self) -> State:
        """The state at the start of a sentence."""
        return self._next_words.start

    def step(
        self, states: Sequence[State], words: Sequence[str], *, normalize: bool = True
    ) -> tuple[list[float], list[State]]:
        """Each word's score after its state, and the state that follows. End a sentence with the word `</s>`."""
        if isinstance(words, str) or len(states) != len(words):
            raise ValueError("expected one word for each state")
        scorer, spell_unknown = self._next_words, self.mixed.spell_unknown
        if len(states) == 1:  # as decoders mostly ask, and a tenth quicker so
            score, state = scorer.step(states[0], scorer.look_up(words[0], spell_unknown), normalize)
            return [score], [state]
        entries = [scorer.look_up(word, spell_unknown) for word in words]
        steps = scorer.step_many(states, entries, normalize)
        return [score for score, _ in steps], [state for _, state in steps]

    def advance(self, state: State, word: str) -> State:
        """The state after one more word. It costs next to nothing until a score after it is needed."""
        return self._next_words.advance(state, self._next_words.look_up(word, False))

    def next_scores(self, state: State, words: Sequence[str], *, normalize: bool = True) -> Floats:
        """The score of each candidate after the state. An unknown word is always priced by its spelling."""
        if isinstance(words, str):
            raise TypeError("expected several words, not one string")
        if not self._tokenizer.has_word_units:
            return self._spelt_scores(state, words, normalize)
        ids = np.fromiter(map(self._lexicon.ids.get, words, repeat(-1)), np.int64)
        scores, others = np.zeros(len(ids)), np.flatnonzero(ids < 0)
        scores[ids >= 0] = self._lexicon.scores(state, ids[ids >= 0], normalize=normalize)
        scores[others] = self._spelt_scores(state, [words[position] for position in others.tolist()], normalize)
        return scores

    def _spelt_scores(self, state: State, words: Sequence[str], normalize: bool) -> Floats:
        entries = [self._next_words.look_up(word, True) for word in words]
        return np.array([score for score, _ in self._next_words.step_many([state] * len(words), entries, normalize)])

    def distribution(self, state: State) -> Floats:
        """The normalised score of each of `words` after the state."""
        return self._lexicon.scores(state)

    @property
    def words(self) -> list[str]:
        """What can come next: the model's words, `</s>`, the unknown word, and any more that the n-gram has."""
        return self._lexicon.words

    def lexicon(self, words: Iterable[str]) -> Lexicon:
        """For a decoder that has word ids of its own, which are positions in `words`."""
        if isinstance(words, str):
            raise TypeError("expected several words, not one string")
        return Lexicon(self._next_words, words)

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return self.lexicon(self.mixed.words())
