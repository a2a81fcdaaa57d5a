"""Hot words: words and phrases whose scores are raised, with no training.

A phrase is first made as likely as one of ordinary words, however rare or unknown its own are. Its weight comes on top.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.hotwords import parse_hotwords, read_hotwords
from rnnlm.scoring.stepper import States, Stepper
from rnnlm.text.unspaced import pieces

Phrase = tuple[str, ...]
HotwordSource = str | os.PathLike[str] | Iterable[str]  # a file, or its lines
START: Phrase = ()
ORDINARY_WORD_SCORE = -7.0


@dataclass(frozen=True)
class Hotwords:
    """A state is the last words, as far back as they could be the beginning of a phrase.

    In Chinese, Japanese and Thai each character counts as a word, so blanks do not matter there.
    A search would prune a phrase before its end. So a beginning gets its share of the bonus in advance, and gives it
    back if the phrase does not go on.
    """

    bonuses: dict[Phrase, float]
    advances: dict[Phrase, float]  # by the beginnings of phrases, the empty one included

    @classmethod
    def of(cls, bonuses_by_word: dict[Phrase, list[float]]) -> "Hotwords":
        advances = {START: 0.0}
        for phrase, bonuses in bonuses_by_word.items():
            for length in range(1, len(phrase)):
                advances[phrase[:length]] = max(advances.get(phrase[:length], 0.0), sum(bonuses[:length]))
        return cls({phrase: sum(bonuses) for phrase, bonuses in bonuses_by_word.items()}, advances)

    @property
    def words(self) -> set[str]:
        return {word for phrase in self.bonuses for word in phrase}

    def step(self, state: Phrase, word: str) -> tuple[float, Phrase]:
        """What is added to the word's score, and the next state. `</s>` settles any advance."""
        total = 0.0
        for piece in pieces([word]):
            bonus, state = self._step_of_piece(state, piece)
            total += bonus
        return total, state

    def _step_of_piece(self, state: Phrase, word: str) -> tuple[float, Phrase]:
        endings = [(*state, word)[start:] for start in range(len(state) + 2)]
        following = next(ending for ending in endings if ending in self.advances)
        bonus = sum(self.bonuses.get(ending, 0.0) for ending in endings)
        return bonus + self.advances[following] - self.advances[state], following

    def total(self, words: Sequence[str]) -> float:
        total, state = 0.0, START
        for word in words:
            bonus, state = self.step(state, word)
            total += bonus
        return total - self.advances[state]

    def reversed(self) -> "Hotwords":
        """For a backward model."""
        return Hotwords.of(
            {phrase[::-1]: [bonus / len(phrase)] * len(phrase) for phrase, bonus in self.bonuses.items()}
        )


def load_hotwords(
    source: HotwordSource,
    normalize: Callable[[str], list[str]],
    word_scores: Callable[[list[list[str]]], list[Floats]],
) -> Hotwords:
    """The functions give a model's form of text, and its scores of sentences word by word."""
    if isinstance(source, str | os.PathLike):
        entries = read_hotwords(Path(source))
    else:
        entries = parse_hotwords("the hot words", enumerate(source, 1))
    weights: dict[Phrase, float] = {}
    for entry in entries:
        phrase = tuple(normalize(entry.text))
        if not phrase:
            raise RnnlmError(f"{entry.where}: {quoted(entry.text)} has no word in it; give a word or a phrase.")
        weights[phrase] = entry.weight
    if not weights:
        return Hotwords.of({})
    bonuses_by_word = {}
    for (phrase, weight), scores in zip(weights.items(), word_scores([list(phrase) for phrase in weights])):
        lifts = np.maximum(0, ORDINARY_WORD_SCORE - scores[: len(phrase)]) if weight > 0 else np.zeros(len(phrase))
        sizes = [len(pieces([word])) for word in phrase]
        bonuses_by_word[tuple(pieces(phrase))] = np.repeat((lifts + weight / len(phrase)) / sizes, sizes).tolist()
    return Hotwords.of(bonuses_by_word)


class HotwordStepper:
    """A stepper over a recogniser's word ids, which are positions in `words`, with `scale` times the bonuses added."""

    def __init__(self, stepper: Stepper, words: list[str], hotwords: Hotwords, scale: float) -> None:
        self._stepper, self._words, self._hotwords, self._scale = stepper, words, hotwords, scale
        self.end_id = stepper.end_id
        self._phrases = list(hotwords.advances)  # the states, by number
        self._numbers = {phrase: number for number, phrase in enumerate(self._phrases)}
        self._advances = np.array(list(hotwords.advances.values()))
        hot = hotwords.words
        self._is_hot = np.array(
            [*(not hot.isdisjoint(pieces([word])) for word in words), False]
        )  # index -1 is the end of the sentence

    def _step(self, numbers: Ints, ids: Ints) -> tuple[Floats, Ints]:
        bonuses, following = -self._advances[numbers], np.full(len(ids), self._numbers[START])
        for row in np.flatnonzero(self._is_hot[ids]):
            bonuses[row], phrase = self._hotwords.step(self._phrases[numbers[row]], self._words[ids[row]])
            following[row] = self._numbers[phrase]
        return bonuses, following

    def start(self) -> States:
        return States((*self._stepper.start().arrays, np.array([self._numbers[START]])))

    def advance(self, states: States, ids: Ints) -> States:
        *own, numbers = states.arrays
        return States((*self._stepper.advance(States(tuple(own)), ids).arrays, self._step(numbers, ids)[1]))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        *own, numbers = states.arrays
        return self._stepper.scores(States(tuple(own)), rows, ids) + self._scale * self._step(numbers[rows], ids)[0]
