"""The form in which a recogniser's text is compared with references, by `wer` and by tuning alike."""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.text import split_words
from rnnlm.formats.symbols import BOS, EOS
from rnnlm.text.form import bare_word, plain_form
from rnnlm.text.letter_case import looks_turkish
from rnnlm.text.markup import without_control_tokens
from rnnlm.text.mistakes import looks_foreign
from rnnlm.text.unspaced import are_mostly_unspaced
from rnnlm.text.variants import usual_spelling

MAX_UNITS = 100_000  # of one utterance
ToWords = Callable[[str], list[str]]

_NON_SPEECH = re.compile(r"\[[^\[\]]{0,80}\]|<[^<>\s][^<>]{0,80}>|\((?: ?[^\s()]{1,20}){1,3}+ ?\)")
_FILLERS = frozenset(("hm", "hmm", "hmmm", "mhm", "mmm", "äh", "ähm", "euh"))
_ENGLISH_FILLERS = _FILLERS | {"ah", "erm", "mm", "uh", "uhh", "uhm", "um", "umm"}  # "um" is a word of German


def as_written(text: str) -> list[str]:
    """Less what nobody means as a word."""
    words = split_words(unicodedata.normalize("NFC", without_control_tokens(text)))
    return [word for word in words if word not in (BOS, EOS)]


def without_case_or_punctuation(sample: str, language: str | None) -> ToWords:
    """`sample` is some of the references. It tells the language where none is named."""
    bare = functools.cache(functools.partial(bare_word, language=language or ("tr" if looks_turkish(sample) else None)))
    return lambda text: [
        word for word in map(bare, " ".join(as_written(text)).split()) if word
    ]  # at no-break spaces too


def normalized(sample: str, language: str | None, in_models_form: ToWords | None = None) -> ToWords:
    """Numbers are spelt out too, each word has one spelling, and fillers and tags are left out."""
    form = plain_form(language, sample)
    is_english = language[:3].rstrip("_-") == "en" if language else not looks_foreign(sample)
    fillers = _ENGLISH_FILLERS if is_english else _FILLERS

    @functools.cache
    def spoken(word: str) -> list[str]:
        parts = form.normalize(word)
        if is_english:
            parts = " ".join(map(usual_spelling, ["ok"] if parts == ["o", "k"] else parts)).split()
        return [part for part in parts if part not in fillers]

    def to_words(text: str) -> list[str]:
        words = as_written(_NON_SPEECH.sub(" ", without_control_tokens(text)))
        if in_models_form or any(map(str.isdigit, text)):  # a number is read with the words round it
            words = (in_models_form or form.normalize)(" ".join(words))
        return list(chain.from_iterable(map(spoken, words)))

    return to_words


@dataclass(frozen=True)
class Comparison:
    """It turns a text into the units whose errors are counted."""

    to_words: ToWords
    by_character: bool

    @classmethod
    def of(cls, to_words: ToWords, sample: str, by_character: bool | None = None) -> "Comparison":
        return cls(to_words, are_mostly_unspaced(to_words(sample)) if by_character is None else by_character)

    @property
    def unit(self) -> str:
        return "character" if self.by_character else "word"

    def units(self, text: str, source: object, utterance: str) -> list[str]:
        words = self.to_words(text)
        units = list("".join(words)) if self.by_character else words
        if len(units) > MAX_UNITS:
            raise RnnlmError(
                f"{source}: {quoted(utterance, 80)} has over {MAX_UNITS:,} {self.unit}s; split it into shorter ones."
            )
        return units


def sample_of(texts: Iterable[str]) -> str:
    """Enough of them to tell their language and script."""
    return " ".join(texts)[:100_000]
