"""Hot words: words and phrases whose scores are raised, with no training.

Each word of a phrase is first lifted to an ordinary word's score, once, however many phrases it is in. Then each phrase
gets its weight.
"""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.hotwords import Hotword, parse_hotwords, read_hotwords
from rnnlm.formats.symbols import EOS
from rnnlm.scoring.memo import ByWord
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.scoring.word_model import (
    Request,
    Sentences,
    WordModel,
    WordScores,
    WordState,
    Wrapper,
    in_one_array,
    made_finite,
)
from rnnlm.text.form import bare_word
from rnnlm.text.unspaced import pieces

Phrase = tuple[str, ...]  # In Chinese, Japanese and Thai each character counts as a word, so blanks do not matter.
HotwordSource = str | os.PathLike[str] | Iterable[str]  # a file, or its lines
ORDINARY_WORD_SCORE = -7.0
_UNIGRAM_OF_A_NAME = -11.0  # once in 60,000 words


def read_hotword_source(source: HotwordSource | None) -> list[Hotword]:
    if isinstance(source, str | os.PathLike):
        return read_hotwords(Path(source))
    return parse_hotwords("the hot words", enumerate(source or (), 1))


class Match(NamedTuple):
    """The last words, as far back as they could be the beginning of a phrase.

    A search would prune a phrase before its end. So a beginning gets its lifts and its share of the weight in advance,
    and gives them back if the phrase does not go on.
    """

    words: Phrase = ()
    lifts: tuple[float, ...] = ()  # of each, or 0 once a whole phrase has had that word
    advance: float = 0.0


NO_MATCH = Match()


class Phrases:
    def __init__(self, weights: dict[Phrase, float]) -> None:
        self.weights, self.words = weights, {word for phrase in weights for word in phrase}
        self._shares: dict[Phrase, float] = {(): 0.0}  # by the beginnings of phrases
        for phrase, weight in weights.items():
            for length in range(1, len(phrase)):
                self._shares[phrase[:length]] = max(self._shares.get(phrase[:length], 0), weight * length / len(phrase))

    def step(self, match: Match, word: str, lift: float) -> tuple[float, Match]:
        """What is added to the word's score, and the match that follows."""
        words, lifts, bonus = (*match.words, word), [*match.lifts, lift], -match.advance
        for start in range(len(words)):
            weight = self.weights.get(words[start:], 0.0)
            bonus += weight
            if weight > 0:
                bonus += sum(lifts[start:])
                lifts[start:] = [0.0] * (len(words) - start)
        start = next(start for start in range(len(words) + 1) if words[start:] in self._shares)
        share = self._shares[words[start:]]
        advance = share + sum(lifts[start:]) if share > 0 else 0.0
        return bonus + advance, Match(words[start:], tuple(lifts[start:]), advance)


class Boosted(Wrapper):
    def __init__(self, model: WordModel, hotwords: Sequence[Hotword]) -> None:
        super().__init__(model)
        self.spellings: set[str] = set()  # of the words that are favoured, in the model's form
        weights = {}
        for hotword in hotwords:
            with located(hotword.where):
                words = self.tokenizer.normalize(hotword.text)
            if not (phrase := [key for word in words for key in self._keys(word)]):
                raise RnnlmError(f"{hotword.where}: {quoted(hotword.text)} has no word in it; give a word or a phrase.")
            weights[tuple(self.tokenizer.in_reading_order(phrase))] = hotword.weight
            self.spellings.update(words if hotword.weight > 0 else ())
        self._phrases = Phrases(weights)
        self._favoured = {key for word in self.spellings for key in self._keys(word)}
        self._hot_keys, self._lifts = ByWord(self._keys_if_hot), ByWord(self._lift_of_character)

    def _keys(self, word: str) -> list[str]:
        """By which it is matched, whatever its letter case and punctuation."""
        bare = bare_word(self.tokenizer.word(word), self.tokenizer.style.language)
        return pieces([bare] if bare else [])

    def _keys_if_hot(self, word: str) -> list[str]:
        keys = self.tokenizer.in_reading_order(self._keys(word))
        return [] if self._phrases.words.isdisjoint(keys) else keys

    def _lift_of_character(self, character: str) -> float:
        return max(0.0, ORDINARY_WORD_SCORE - self.model.unigram([character]).item())

    def is_hot(self, word: str) -> bool:
        return bool(self._hot_keys[word])

    def boost(self, match: Match, word: str, score: float) -> tuple[float, Match]:
        """From the word's score under the model. Within a longer word, a character's own score is not known."""
        keys = self._hot_keys[word]
        if not keys:
            return score - match.advance, NO_MATCH
        score = float(made_finite(np.array(score)))
        lifts = [max(0.0, ORDINARY_WORD_SCORE - score)] if len(keys) == 1 else [self._lifts[key] for key in keys]
        for key, lift in zip(keys, lifts):
            bonus, match = self._phrases.step(match, key, lift)
            score += bonus
        return score, match

    def has_phrase(self, words: list[str]) -> bool:
        if not any(map(self.is_hot, words)):
            return False
        match, total = NO_MATCH, 0.0
        for word in (*self.tokenizer.in_reading_order(words), EOS):
            score, match = self.boost(match, word, 0.0)
            total += score
        return abs(total) > 1e-9

    def _is_new(self, word: str) -> bool:
        keys = self._hot_keys[word]
        return len(keys) == 1 and keys[0] in self._favoured and not self.model.has_seen(word)

    def has_seen(self, word: str) -> bool:
        return self.model.has_seen(word) or self._is_new(word)

    def unigram(self, words: list[str]) -> Floats:
        """A hot word that the model has not seen is as frequent as an ordinary name, however it is spelt."""
        return np.where(list(map(self._is_new, words)), _UNIGRAM_OF_A_NAME, self.model.unigram(words))

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        scored = self.model.score(sentences, request)
        scores = scored.scores.copy()
        for words, start in zip(sentences, scored.offsets.tolist()):
            if not any(map(self.is_hot, words)):
                continue
            in_order = [*self.tokenizer.in_reading_order(list(enumerate(words, start))), (start + len(words), EOS)]
            for row in np.atleast_2d(scores):
                match = NO_MATCH
                for at, word in in_order:
                    row[at], match = self.boost(match, word, row[at])
        return replace(scored, scores=scores)

    def stepper(self, words: list[str], normalize: bool) -> Stepper:
        return _BoostedStepper(self, self.model.stepper(words, normalize), [*words, EOS])

    def start(self) -> Hashable:
        return self.model.start(), NO_MATCH

    def step(self, state: WordState, word: str, normalize: bool) -> tuple[float, WordState]:
        score, of_model = self.model.step(state[0], word, normalize)
        score, match = self.boost(state[1], word, score)
        return score, (of_model, match)

    def advance(self, state: WordState, word: str) -> WordState:
        if self.is_hot(word):
            return self.step(state, word, normalize=True)[1]
        return self.model.advance(state[0], word), NO_MATCH

    def look_ahead(self, states: Sequence[WordState], words: Sequence[str], normalize: bool) -> None:
        self.model.look_ahead([state[0] for state in states], words, normalize)

    def for_stepper(self, state: WordState, normalize: bool) -> States:
        return _with_matches(self.model.for_stepper(state[0], normalize), [state[1]])


def _with_matches(states: States, matches: Sequence[Match]) -> States:
    return States((*states.arrays, in_one_array(matches), np.array([match.advance for match in matches], np.float64)))


class _BoostedStepper:
    """A state is the model's arrays, and then the matches and their advances."""

    def __init__(self, boosted: Boosted, stepper: Stepper, words: list[str]) -> None:
        self._boosted, self._stepper, self._words = boosted, stepper, words  # index -1 is the end of the sentence
        self.end_id, self._is_hot = stepper.end_id, np.array(list(map(boosted.is_hot, words)))

    def start(self) -> States:
        return _with_matches(self._stepper.start(), [NO_MATCH])

    def advance(self, states: States, ids: Ints) -> States:
        own, matches, following = States(states.arrays[:-2]), states.arrays[-2], [NO_MATCH] * len(ids)
        if len(hot := np.flatnonzero(self._is_hot[ids])):
            for row, score in zip(hot.tolist(), self._stepper.scores(own, hot, ids[hot]).tolist()):
                _, following[row] = self._boosted.boost(matches[row], self._words[ids[row]], score)
        return _with_matches(self._stepper.advance(own, ids), following)

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        *own, matches, advances = states.arrays
        scores = self._stepper.scores(States(tuple(own)), rows, ids)
        boosted = scores - advances[rows]
        for at in np.flatnonzero(self._is_hot[ids]).tolist():
            boosted[at], _ = self._boosted.boost(matches[rows[at]], self._words[ids[at]], scores[at])
        return boosted
