"""The scoring API."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.job_log import perplexity_of
from rnnlm.formats.symbols import EOS
from rnnlm.options.declaration import options_from
from rnnlm.options.scoring import CACHE_WEIGHT, ScoreOptions
from rnnlm.scoring.context import Context, context_of, for_each_model
from rnnlm.scoring.lexicon import Lexicon, State
from rnnlm.scoring.opening import open_models
from rnnlm.scoring.texts import TextScorer
from rnnlm.scoring.word_model import Request, WordModel
from rnnlm.scoring.wrappers.boosted import HotwordSource
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.sentences import unwrapped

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
        self, *paths: str | os.PathLike[str], hotwords: HotwordSource | None = None, **options: object
    ) -> None:
        chosen = options_from(ScoreOptions, options)
        self.models = open_models(list(map(Path, paths)), chosen, hotwords=hotwords)  # for `rnnlm.decoders`; not public
        self._priced = self.models.as_one()
        self._model = self.models.as_one(spells_unknown=False) if chosen.spell_unknown is False else self._priced
        self._spells_unknown = chosen.spell_unknown
        self._tokenizer = self._model.tokenizer
        self._by_cache_weight = {CACHE_WEIGHT: self._model}
        self._has_checked_text = False

    def __contains__(self, word: object) -> bool:
        """Whether the model has the word, so that the unknown word does not stand for it."""
        if not isinstance(word, str):
            return False
        word, vocabulary = self._tokenizer.word(word), self._tokenizer.vocabulary
        return self._tokenizer.knows(word) and vocabulary.ids.get(word) not in vocabulary.never_predicted

    def _sentences(self, sentence: Sentence) -> list[list[str]]:
        """One, perhaps empty, unless the model splits prose."""
        if isinstance(sentence, str):
            return self._tokenizer.sentences(sentence, _WHERE) or [[]]
        return [unwrapped(list(map(self._tokenizer.word, sentence)), _WHERE)]

    def _lines(self, sentences: Iterable[Sentence]) -> list[list[list[str]]]:
        if isinstance(sentences, str):
            raise TypeError("expected several sentences, not one string")
        return [self._sentences(sentence) for sentence in sentences]

    def score(self, sentence: Sentence, *, normalize: bool = True) -> float:
        """The sentence's score, `</s>` included."""
        return self.score_batch([sentence], normalize=normalize)[0]

    def score_batch(self, sentences: Iterable[Sentence], *, normalize: bool = True) -> list[float]:
        scorer = TextScorer(self._model, normalize, in_context=False)
        return [float(scores.sum()) for scores in scorer.score_lines(self._lines(sentences))]

    def _with_cache_weight(self, weight: float) -> WordModel:
        if weight not in self._by_cache_weight:
            checked = options_from(ScoreOptions, {"cache_weight": weight}).cache_weight
            models = self.models.with_options(cache_weight=checked)
            self._by_cache_weight[weight] = models.as_one(self._spells_unknown is not False)
        return self._by_cache_weight[weight]

    def score_in_context(
        self,
        sentence: Sentence,
        context: Context | None = None,
        *,
        normalize: bool = True,
        cache_weight: float = CACHE_WEIGHT,
    ) -> tuple[float, Context]:
        """The sentence's score after what was said before, and the context for the next. None starts a document."""
        model = self._with_cache_weight(cache_weight)
        scorer = TextScorer(model, normalize, True, *for_each_model(context, [model]))
        total = float(scorer.score(self._sentences(sentence)).scores.sum())
        return total, context_of([model], [scorer.context])

    def word_scores(self, sentence: Sentence, *, normalize: bool = True) -> list[WordScore]:
        """Each word, then `</s>`."""
        line = self._sentences(sentence)
        scores = self._model.score(line, Request(normalize)).scores.tolist()
        spoken = [word for words in line for word in (*words, EOS)]
        return [WordScore(word, score, word not in self) for word, score in zip(spoken, scores)]

    @functools.cached_property
    def _for_perplexity(self) -> WordModel:
        return self.models.as_one(spells_unknown=False) if self._spells_unknown is None else self._model

    def perplexity(self, lines: Iterable[Sentence]) -> float:
        """Per word, as `rnnlm perplexity` computes it, so blank lines are skipped."""
        sentences = [words for line in self._lines(lines) for words in line if words]
        if not sentences:
            raise RnnlmError("there is no text to measure; give at least one sentence.")
        if not self._has_checked_text:  # only the first, since a program may call for every sentence
            self._has_checked_text = True
            counts = Counter(map(self._tokenizer.word, chain.from_iterable(sentences)))
            warn_of_unknown_words("the text", counts, self._tokenizer)
        return perplexity_of(float(self._for_perplexity.score(sentences, Request()).scores.mean()))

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
        return State(self._priced, self._priced.start())

    def _step(
        self, model: WordModel, states: Sequence[State], words: Sequence[str], normalize: bool
    ) -> tuple[list[float], list[State]]:
        owner = self._priced
        if len(states) == 1:  # as decoders mostly ask, and a tenth quicker so
            score, content = model.step(states[0].content_for(owner), words[0], normalize)
            return [score], [State(owner, content)]
        contents = [state.content_for(owner) for state in states]
        model.look_ahead(contents, words, normalize)
        steps = list(map(model.step, contents, words, repeat(normalize)))
        return [score for score, _ in steps], [State(owner, content) for _, content in steps]

    def step(
        self, states: Sequence[State], words: Sequence[str], *, normalize: bool = True
    ) -> tuple[list[float], list[State]]:
        """Each word's score after its state, and the state that follows. End a sentence with the word `</s>`."""
        if isinstance(words, str) or len(states) != len(words):
            raise ValueError("expected one word for each state")
        return self._step(self._model, states, words, normalize)

    def advance(self, state: State, word: str) -> State:
        """The state after one more word. It costs next to nothing until a score after it is needed."""
        return State(self._priced, self._priced.advance(state.content_for(self._priced), word))

    def next_scores(self, state: State, words: Sequence[str], *, normalize: bool = True) -> Floats:
        """The score of each candidate after the state. An unknown word is always priced by its spelling."""
        if isinstance(words, str):
            raise TypeError("expected several words, not one string")
        ids, scores = np.full(len(words), -1), np.zeros(len(words))
        if self._tokenizer.has_word_units:
            ids = np.fromiter(map(self._lexicon.ids.get, words, repeat(-1)), np.int64)
            scores[ids >= 0] = self._lexicon.scores(state, ids[ids >= 0], normalize=normalize)
        others = [words[position] for position in np.flatnonzero(ids < 0).tolist()]
        scores[ids < 0], _ = self._step(self._priced, [state] * len(others), others, normalize)
        return scores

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
        return Lexicon(self._priced, words)

    @functools.cached_property
    def _lexicon(self) -> Lexicon:
        return self.lexicon(self._priced.words)
