"""English words that have several spellings, such as OK and okay, or colour and color."""

import functools
from collections import defaultdict

SPOKEN_TITLES = {"mr": "mister", "mrs": "missus", "dr": "doctor"}
# Whisper's normaliser has the British spellings, and these are what it lacks.
_OTHER_SPELLINGS = SPOKEN_TITLES | {
    "ok": "okay",
    "o.k": "okay",
    "alright": "all right",
    "cannot": "can not",
    "dunno": "don't know",
    "gonna": "going to",
    "gotta": "got to",
    "kinda": "kind of",
    "sorta": "sort of",
    "wanna": "want to",
    "til": "till",
    "yup": "yep",
}


@functools.cache
def _usual_spellings() -> dict[str, str]:
    from whisper_normalizer.english import EnglishSpellingNormalizer

    american = EnglishSpellingNormalizer().mapping
    return {word: usual for word, usual in american.items() if usual.isalpha()} | _OTHER_SPELLINGS


@functools.cache
def _spellings_by_usual() -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for word, usual in _usual_spellings().items():
        spellings[usual].append(word)
    return {usual: [usual, *others] for usual, others in spellings.items() if " " not in usual}


def usual_spelling(word: str) -> str:
    """Of a word in lower case. It may be two words."""
    return _usual_spellings().get(word, word)


def spellings_of(word: str) -> list[str]:
    """The word, and its other spellings as one word, each with the word's punctuation and in every letter case."""
    bare = word.rstrip(".,;:!?")
    marks, others = word[len(bare) :], _spellings_by_usual().get(usual_spelling(bare.lower()), [])
    cases = (str.lower, str.upper, str.capitalize)
    return [word, *(case(other) + marks for other in others if other != bare.lower() for case in cases)]
