"""Putting a recogniser's text, with its capitals, punctuation and digits, into the form of a model's training text.

The form is read off the model's words, so it is known for every model, however that was prepared.
"""

import enum
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from rnnlm.formats.files.text import split_words
from rnnlm.formats.symbols import is_ordinary
from rnnlm.options.text import TextOptions
from rnnlm.text.letter_case import looks_turkish, lower, upper
from rnnlm.text.markup import TAG, without_control_tokens
from rnnlm.text.sentences import cleaner_for, newest_cleaner
from rnnlm.text.unspaced import UNSPACED_LETTER
from rnnlm.text.variants import SPOKEN_TITLES

if TYPE_CHECKING:
    from rnnlm.text.prose.cleaner import ProseCleaner

_JOINERS = "-._/"  # marks that some texts keep inside words, and others split words at
_JOINER = re.compile(rf"(?<=[^\W\d_])[{_JOINERS}](?=\w)|(?<=\w)[{_JOINERS}](?=[^\W\d_])")  # beside a letter
_INITIALS = re.compile(r"(?:[^\W\d]\.){2,}")
_QUOTATION = re.compile(r"(?<!\w)'\w.*\S'(?!\w)|‘")
_DIGIT = re.compile(r"\d")
_SPOKEN_IN_ENGLISH = SPOKEN_TITLES | {"&": "and", "ok": "okay"}


class LetterCase(enum.Enum):
    LOWER = enum.auto()
    UPPER = enum.auto()
    MIXED = enum.auto()


class Punctuation(enum.Enum):
    NONE = enum.auto()
    APART = enum.auto()  # each mark is a word
    ATTACHED = enum.auto()  # as in prose


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P") and character not in "%&#"  # which are spoken


def _is_picture(word: str) -> bool:
    """Such as the note with which Whisper marks music."""
    return all(unicodedata.category(character) == "So" for character in word)


def _stripped(token: str, kept: str = "") -> str:
    """Without the punctuation at its ends, up to any mark that is to be kept."""
    return token.strip("".join(mark for mark in token if _is_punctuation(mark) and mark not in kept))


def bare_word(token: str, language: str | None) -> str:
    """In lower case, and without the punctuation round it, or in it where words have no blanks between them."""
    if TAG.fullmatch(token):
        return token.lower()
    if UNSPACED_LETTER.search(token):
        token = "".join(character for character in token if not _is_punctuation(character))
    is_negative = token.startswith("-") and token[1:2].isdecimal()
    return "-" * is_negative + lower(_stripped(token.replace("’", "'"), kept="'"), language)


@dataclass(frozen=True)
class TextForm:
    words: frozenset[str]
    style: TextOptions
    case: LetterCase
    case_language: str | None  # whose rules change letter case
    punctuation: Punctuation
    joiners: str  # those of `_JOINERS` that its words hold
    has_numerals: bool

    def normalize(self, text: str) -> list[str]:
        """Text that is already in this form is only split at its blanks."""
        text = without_control_tokens(text)
        if self.style.clean_text:
            sentences = cleaner_for(self.style).sentences(text)
            return [self._in_case(word) for sentence in sentences for word in sentence]
        tokens = split_words(text)
        if all(token in self.words or self._could_be_a_word(token) for token in tokens):
            return tokens
        if self.punctuation is Punctuation.ATTACHED:
            return [self.match_case(token) for token in tokens]

        from rnnlm.text.prose.cleaner import with_plain_marks

        is_quoting = _QUOTATION.search(text.replace("’", "'")) is not None
        tokens = " ".join(token if token in self.words else with_plain_marks(token) for token in tokens).split()
        if not self.has_numerals and _DIGIT.search(text):
            tokens = self._with_spoken_numbers(tokens)
        words: list[str] = []
        for position, token in enumerate(tokens):
            if token.isalpha():  # most are, and need only their case
                words.append(self._as_spoken(self._in_case(token)))
            else:
                words += self._words_of(token, self._prose.ends_sentence(tokens, position), is_quoting)
        return words

    def match_case(self, word: str) -> str:
        return word if word in self.words else self._cased(word)

    @property
    def _prose(self) -> "ProseCleaner":
        return newest_cleaner(self.style.language)

    def _cased(self, word: str) -> str:
        if self.case is LetterCase.MIXED:
            return word
        if TAG.fullmatch(word):
            return next((tag for tag in (word, word.lower(), word.upper()) if tag in self.words), word)
        change = lower if self.case is LetterCase.LOWER else upper
        return change(word, self.case_language)

    def _in_case(self, word: str) -> str:
        """For a word of written text, whose capital may only mark the start of a sentence."""
        first_choice = self._cased(word)
        for spelling in (first_choice, word, lower(word, self.case_language)):
            if spelling in self.words:
                return spelling
        return first_choice

    def _as_spoken(self, word: str) -> str:
        if word in self.words or word.lower() not in _SPOKEN_IN_ENGLISH:
            return word
        spoken = self._in_case(_SPOKEN_IN_ENGLISH[word.lower()])
        return spoken if spoken in self.words else word

    def _could_be_a_word(self, token: str) -> bool:
        """Whether the training text could have had it, though the model does not know it."""
        if self._cased(token) != token:
            return False
        if self.punctuation is Punctuation.ATTACHED or TAG.fullmatch(token):
            return True
        if _DIGIT.search(token) and not self.has_numerals:
            return False
        if "." in self.joiners and _INITIALS.fullmatch(token):
            return True
        marks = set(filter(_is_punctuation, token))
        return marks <= {"'", *self.joiners} and not token.endswith(".") and any(map(str.isalnum, token))

    def _with_spoken_numbers(self, tokens: list[str]) -> list[str]:
        def is_known_with_digits(token: str) -> bool:
            return _DIGIT.search(token) is not None and self._in_case(_stripped(token)) in self.words

        result: list[str] = []
        for is_known, group in groupby(tokens, is_known_with_digits):
            written = list(group)
            spoken = written if is_known else self._prose.speak(" ".join(written)).split()
            # Where nobody named the language, English numbers must at least be words of the model.
            is_right_language = self.style.language or not self.words
            if is_right_language or any(self._in_case(word) in self.words for word in set(spoken) - set(written)):
                result += spoken
            else:
                result += written
        return result

    def _words_of(self, token: str, ends_sentence: bool, is_quoting: bool) -> list[str]:
        words = self._words_without_punctuation(token, ends_sentence, is_quoting)
        if self.punctuation is Punctuation.APART and not (words and words[-1].endswith(token[-1])):
            marks_after = token[len(token.rstrip(".,;:!?")) :]
            words += [mark for mark in marks_after if mark in self.words]
        return words

    def _words_without_punctuation(self, token: str, ends_sentence: bool, is_quoting: bool) -> list[str]:
        for spelling in self._spellings(token, ends_sentence):
            if (word := self._in_case(spelling)) in self.words:
                return [word]
            # Elision is part of a word, known or not, unless it may be a quotation mark.
            if spelling == _stripped(token, kept="'") and not is_quoting and self._could_be_a_word(word):
                return [self._as_spoken(word)]
        words = [self._in_case(word) for word in self._prose.bare_words(token) if not _is_picture(word)]
        return [self._as_spoken(part) for word in words for part in self._split_at_joiners(word)]

    def _spellings(self, token: str, ends_sentence: bool) -> Iterator[str]:
        """The ways to read a token as one word, the likeliest first."""
        if TAG.search(token):
            yield token
            return
        with_stop = _stripped(token, kept="'.")
        without_stop = _stripped(token, kept="'")
        if _INITIALS.match(with_stop):
            with_stop = without_stop + "."
        elif ends_sentence and self._in_case(without_stop) in self.words:  # "no.", where "no" is a word too
            yield without_stop
        yield token
        yield with_stop
        yield without_stop

    def _split_at_joiners(self, word: str) -> list[str]:
        if word in self.words or TAG.fullmatch(word):
            return [word]
        spaced = _JOINER.sub(lambda mark: mark[0] if mark[0] in self.joiners else " ", word)
        return [self._in_case(part) for part in spaced.split()]


def _asked_case(style: TextOptions) -> LetterCase | None:
    if style.lowercase:
        return LetterCase.LOWER
    if style.uppercase:
        return LetterCase.UPPER
    is_told_to_keep_case = style.lowercase is False or style.uppercase is False
    return LetterCase.MIXED if is_told_to_keep_case else None


def _case_language(words: Collection[str], style: TextOptions) -> str | None:
    """Text that came in one case, with no language named, may still have been in Turkish or Azeri."""
    if style.language or style.lowercase or style.uppercase:
        return style.language
    return "tr" if looks_turkish(" ".join(words)) else None


def _case_of(words: Collection[str]) -> LetterCase:
    num_lower, num_upper = sum(map(str.islower, words)), sum(map(str.isupper, words))
    num_cased = sum(word.lower() != word.upper() for word in words)
    num_capitalized = num_cased - num_lower - num_upper
    # A few names do not make a text mixed, and nor do a few placeholders in capitals, such as N.
    if num_cased == 0 or num_capitalized > 0.02 * num_cased:
        return LetterCase.MIXED
    if num_lower > 0.8 * num_cased:
        return LetterCase.LOWER
    return LetterCase.UPPER if num_upper > 0.8 * num_cased else LetterCase.MIXED


def _punctuation_of(words: Collection[str]) -> Punctuation:
    num_attached = sum(len(word) > 1 and word.endswith(tuple(",;!?，。")) for word in words)
    if num_attached > 0.01 * len(words):
        return Punctuation.ATTACHED
    return Punctuation.APART if "," in words and "." in words else Punctuation.NONE


def _joiners_of(words: Collection[str]) -> str:
    counts = Counter(mark for word in words if not word.isalpha() for mark in set(_JOINER.findall(word)))
    return "".join(mark for mark in _JOINERS if counts[mark] > 0.0005 * len(words))


def _has_numerals(words: Collection[str]) -> bool:
    num_digits = sum(digit in words for digit in "0123456789")
    return num_digits >= 5 or sum(map(str.isdecimal, words)) > 0.01 * len(words)


def _stray_titles(words: Sequence[str]) -> set[str]:
    """A text that writes "mister" may still have a few "mr", which "Mr." is not to be taken for."""
    position = {
        word: index for index, word in enumerate(words) if word.lower() in (*SPOKEN_TITLES, *SPOKEN_TITLES.values())
    }
    pairs = [*SPOKEN_TITLES.items(), *((short.upper(), spoken.upper()) for short, spoken in SPOKEN_TITLES.items())]
    return {short for short, spoken in pairs if spoken in position and position[spoken] < position.get(short, 0)}


def form_of(words: Sequence[str], style: TextOptions) -> TextForm:
    """That of a text with these words, the most frequent first if that is known. The options go before the words."""
    known = frozenset(words) - _stray_titles(words)
    plain = {word for word in known if word.isalpha() or (is_ordinary(word) and not TAG.fullmatch(word))}
    return TextForm(
        known,
        style,
        case=_asked_case(style) or _case_of(plain),
        case_language=_case_language(plain, style),
        punctuation=_punctuation_of(plain),
        joiners=_joiners_of(plain),
        has_numerals=_has_numerals(plain),
    )


def plain_form(language: str | None = None, sample: str = "") -> TextForm:
    """For use without a model: lower case, no punctuation, and numbers as they are spoken. `sample` is of the text."""
    style = TextOptions(language=language)
    case_language = _case_language([sample], style)
    return TextForm(frozenset(), style, LetterCase.LOWER, case_language, Punctuation.NONE, "", has_numerals=False)
