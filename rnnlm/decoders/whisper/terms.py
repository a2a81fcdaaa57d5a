"""Which of a text's terms to suggest to Whisper: those that it finds hard, and that sound like something it heard."""

import re
from collections.abc import Callable, Mapping

import numpy as np
from rapidfuzz import fuzz, process

from rnnlm.scoring.opening import Models
from rnnlm.text.unspaced import UNSPACED_LETTER

_MOST_WORDS_LOOKED_AT, _MOST_TERMS = 50_000, 5000
_HOT_WORD_SCORE = -4.0  # as frequent as the commonest words
_SHORTEST_TERM = 4  # letters
_TERMS_IN_A_PROMPT = 20
_WORDS_IN_A_MISHEARING = 3  # as in "tile and all" for Tylenol
# Beside a likeness from 0 to 100. A long word is less often like something by chance.
_POINTS_FOR_A_NAT, _POINTS_FOR_A_LETTER = 4, 1.5
_WORD = re.compile(r"[^\W\d_]+")
_ALIKE = [("ph", "f"), ("c(?=[eiy])|z", "s"), ("ch|c|q", "k"), ("[aeiouy]+", "a"), ("h", ""), (r"(.)\1+", r"\1")]


def _rough_sound(letters: str) -> str:
    for pattern, sound in _ALIKE:
        letters = re.sub(pattern, sound, letters)
    return letters


def _letters(text: str) -> str:
    return "".join(_WORD.findall(text.lower()))


def likeness(text: str, other_text: str) -> float:
    """From 0 to 100, by spelling and by sound."""
    letters, others = _letters(text), _letters(other_text)
    return (fuzz.ratio(letters, others) + fuzz.ratio(_rough_sound(letters), _rough_sound(others))) / 2


def hard_words(words: list[str], encode: Callable[[str], list[int]]) -> list[str]:
    """Whisper has one token for each word that it knows well."""
    plain = (word for word in words if word.isalpha() and len(word) >= _SHORTEST_TERM)
    spaced = (word for word in plain if not UNSPACED_LETTER.match(word))
    return [word for word in spaced if min(len(encode(f" {form}")) for form in (word.lower(), word.capitalize())) > 1]


class Terms:
    def __init__(self, log_probs: Mapping[str, float]) -> None:
        """`log_probs` has each term as it is to be written, with its frequency in the text."""
        self.terms = list(log_probs)
        self._letters = list(map(_letters, self.terms))
        self._sounds = list(map(_rough_sound, self._letters))
        frequencies = np.array([log_probs[term] for term in self.terms])
        lengths = np.array([min(len(letters), 12) for letters in self._letters])
        self._priors = _POINTS_FOR_A_NAT * frequencies + _POINTS_FOR_A_LETTER * lengths

    def like(self, heard: str) -> list[str]:
        """Those that may have been misheard in this text, the likeliest last, where a prompt counts most."""
        words = _WORD.findall(heard.lower())
        if not (words and self.terms):
            return []
        sizes = range(1, _WORDS_IN_A_MISHEARING + 1)
        spans = list({"".join(words[start : start + size]) for size in sizes for start in range(len(words))})
        by_letters = process.cdist(self._letters, spans, scorer=fuzz.ratio)
        by_sound = process.cdist(self._sounds, list(map(_rough_sound, spans)), scorer=fuzz.ratio)
        points = (by_letters + by_sound).max(axis=1) / 2 + self._priors
        return [self.terms[index] for index in np.argsort(points, kind="stable")[-_TERMS_IN_A_PROMPT:]]


def terms_of(models: Models, encode: Callable[[str], list[int]]) -> Terms:
    """The hot words, and the hard words of the first model that was trained on a text of the user's."""
    log_probs: dict[str, float] = {}
    model = next((one for one in models.named if one.tokenizer.known_words), None)
    if model and (words := hard_words(model.tokenizer.known_words[:_MOST_WORDS_LOOKED_AT], encode)):
        words = words if model.tokenizer.has_word_units else words[:_MOST_TERMS]  # which are slow to score
        in_capitals, scores = "".join(words).isupper(), model.unigram(words)
        for index in np.argsort(-scores, kind="stable")[:_MOST_TERMS]:
            log_probs[words[index].lower() if in_capitals else words[index]] = scores[index]
    hot = {hotword.text.strip(): hotword.weight for hotword in models.hotwords}
    named = {text.lower() for text in hot}
    log_probs = {word: score for word, score in log_probs.items() if word.lower() not in named}
    return Terms(log_probs | {text: _HOT_WORD_SCORE for text, weight in hot.items() if weight > 0})
