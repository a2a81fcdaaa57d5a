"""Splitting prose into sentences, and those into words."""

import html
from collections.abc import Iterator

import regex

from rnnlm.text.markup import HTML_ENTITY, TAG
from rnnlm.text.prose.cldr_numbers import CldrSpeaker
from rnnlm.text.prose.digit_groups import DigitGroups
from rnnlm.text.prose.english import EnglishSpeaker
from rnnlm.text.prose.german import ORDINAL_ENDINGS, GermanSpeaker
from rnnlm.text.prose.languages import language_named
from rnnlm.text.prose.spoken_numbers import NumberSpeaker

_OPENERS = "\"'‘“„«»‹([{¿¡*_"
_CLOSERS = "\"'’”“«»›)]}」』）*_"
_END = regex.compile(r"[\p{Sentence_Terminal}…]")
# Outside the Latin script, an end needs no blank after it.
_UNSPACED_END = regex.compile(r"[\p{Sentence_Terminal}--[.!?]](?!(?<=\d．)\d)", regex.VERSION1)
_INITIALS = regex.compile(r"(\p{L}{1,2}\.)+\p{L}")  # U.S, e.g, Ph.D
_ONE_LETTER_AND_A_STOP = regex.compile(r"\p{L}\.\W*")
_DIGIT = regex.compile(r"\d")
# Other names in angle brackets, such as <unk> and <noise>, are tags of a transcript.
_HTML_STYLE = regex.compile(
    r"</?(?:a|b|i|u|em|font|span|strong|sub|sup|small|code)(?: [^<>]{0,500})?>", regex.IGNORECASE
)
_HTML_BREAK = regex.compile(
    r"</?(?:br|hr|p|div|h[1-6]|li|[ou]l|t[dhr]|table|img)(?:[ /][^<>]{0,500})?>", regex.IGNORECASE
)
_LONGEST_UNLISTED_ABBREVIATION = 4

_PLAIN_MARKS = str.maketrans({"’": "'", "‐": "-", "‑": "-", "−": "-", "\N{ZERO WIDTH SPACE}": " "})
# The last three are Armenian's stress, exclamation and question marks, which stand inside a word.
_UNSPOKEN_MARKS = regex.compile("[\N{SOFT HYPHEN}\N{WORD JOINER}\u200e\u200f\u055b\u055c\u055e]")
_LANGUAGES_WITH_COLONS_IN_WORDS = ("fi", "sv")  # EU:n
_SPEAKERS: dict[str, type[NumberSpeaker]] = {"en": EnglishSpeaker, "de": GermanSpeaker}


def _word_pattern(has_colons: bool) -> regex.Pattern[str]:
    # Not `\w`, since symbols are spoken. So are three marks that Unicode calls punctuation, the last Hebrew's geresh.
    letter = r"(?:[^\s\p{P}<>|^~=`]|[%&\u05f3])"
    joiners = [
        r"['-]",
        r"(?<=\d)[.,:/](?=\d)",
        r"(?<=\b\w)\.(?=\w\b)",  # U.S
        r"(?<=[\p{L}\p{M}])[[\p{Word_Break=MidLetter}‘\u055a\u058a\u05be]--[:：﹕︓]](?=\p{L})",  # col·lega
    ]
    if has_colons:
        joiners.append(r"(?<=\w):(?=\p{Ll})")
    minus = r"(?:(?<![\w-])-(?=\d))?"
    sharp = r"(?:(?<=\p{L})#(?![\w#]))?"
    return regex.compile(rf"{TAG.pattern}|{minus}{letter}+(?:(?:{'|'.join(joiners)}){letter}+)*{sharp}", regex.VERSION1)


def with_plain_marks(text: str) -> str:
    """With one apostrophe and one hyphen, and a blank after every end of a sentence."""
    if text.isascii():
        return text
    return _UNSPACED_END.sub(r"\g<0> ", _UNSPOKEN_MARKS.sub("", text.translate(_PLAIN_MARKS)))


class ProseCleaner:
    _other_speaker: type[NumberSpeaker] = CldrSpeaker

    def __init__(self, language: str | None) -> None:
        self._language = language_named(language)
        self.speaker = _SPEAKERS.get(self._language.code, self._other_speaker)(self._language)
        self._digit_groups = DigitGroups(self._language)
        self._word = _word_pattern(self._language.code in _LANGUAGES_WITH_COLONS_IN_WORDS)

    def speak(self, text: str) -> str:
        if not (self.speaker.knows_language and _DIGIT.search(text)):
            return text
        return self.speaker.speak(self._digit_groups.as_usual(text))

    def _without_markup(self, line: str) -> str:
        if "&" in line:
            line = HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), line)
        if "<" in line:
            line = _HTML_BREAK.sub(" ", _HTML_STYLE.sub("", line))
        return line

    def sentences(self, line: str) -> Iterator[list[str]]:
        tokens = with_plain_marks(self._without_markup(line)).split()
        start = 0
        for end, token in enumerate(tokens, 1):
            if end == len(tokens) or (not token[-1].isalnum() and self.ends_sentence(tokens, end - 1)):
                if words := self._word.findall(self.speak(" ".join(tokens[start:end]))):
                    yield words
                start = end

    def bare_words(self, text: str) -> list[str]:
        return self._word.findall(with_plain_marks(text))

    def is_finished(self, line: str) -> bool:
        bare = line.rstrip().rstrip(_CLOSERS)
        if bare.endswith("."):
            return bare[:-1].rpartition(" ")[2].lower() not in self._language.leading_abbreviations
        return bare.endswith(":") or _END.match(bare[-1:]) is not None

    def ends_sentence(self, tokens: list[str], position: int) -> bool:
        """`tokens` are the parts of a line between its blanks."""
        if position == len(tokens) - 1:
            return True
        token, following = tokens[position], tokens[position + 1]
        bare = token.rstrip(_CLOSERS)
        if not _END.match(bare[-1:]):
            return False
        if bare != token and following[0].islower():  # "Stop!" he said.
            return False
        if not bare.endswith("."):
            return True
        stem = bare[:-1].lstrip(_OPENERS)
        previous = tokens[position - 1] if position else ""
        if stem.isdecimal():
            return not self._is_ordinal(previous, stem, following)
        # Few abbreviations are listed for other languages. But text that has capitals starts its sentences with one.
        goes_on = following[0].islower() and tokens[0].lstrip(_OPENERS)[:1].isupper()
        if goes_on and len(stem) <= _LONGEST_UNLISTED_ABBREVIATION and self._language.code != "en":
            return False
        return not self._is_abbreviation(previous, stem, following)

    def _is_abbreviation(self, previous: str, stem: str, following: str) -> bool:
        language, name = self._language, stem.lower()
        if name in language.leading_abbreviations or _INITIALS.fullmatch(stem):
            return True
        if name in language.other_abbreviations:
            return not following.lstrip(_OPENERS)[:1].isupper()
        if name in language.abbreviations_before_numbers:
            return following[0].isdecimal()
        if len(stem) != 1 or not stem.isalpha():
            return False
        is_initial = stem.isupper() and (stem != "I" or language.code != "en")
        is_one_of_several = any(map(_ONE_LETTER_AND_A_STOP.fullmatch, (previous.lstrip(_OPENERS), following)))  # z. B.
        return is_initial or is_one_of_several or (stem.islower() and following[0].isdecimal())

    def _is_ordinal(self, previous: str, digits: str, following: str) -> bool:
        if not self._language.ordinals_have_a_stop or len(digits) > 3:
            return False
        if not following[0].isupper() or not previous or following.strip(".,;:!?").lower() in self._language.months:
            return True
        # German nouns have capitals too, so the article before the number has to tell.
        return self._language.code == "de" and previous.lstrip(_OPENERS).lower() in ORDINAL_ENDINGS
