"""From a user's lines to sentences. Counting, training and scoring all come through here."""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import Block, split_words
from rnnlm.formats.sentence_file import read_sentence_blocks
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.letter_case import lower, upper
from rnnlm.text.markup import TAG, without_control_tokens

if TYPE_CHECKING:
    from rnnlm.text.prose.cleaner import ProseCleaner

MAX_WORD_CHARACTERS = 1000
_RESERVED = frozenset((BOS, BRK, EPS))
_FIRST_FIELD = re.compile(r"\s*(\S*)", re.ASCII)
_WRAPPED_WIDTHS = range(40, 121)


class Line(NamedTuple):
    number: int
    utterance: str  # its id, or ""
    sentences: list[list[str]]  # none if it is blank; several only from prose


class Cleaner(Protocol):
    """One version of the rules of `--clean-text`. Cleaning what is already clean changes nothing."""

    def sentences(self, line: str) -> Iterator[list[str]]:
        """Prose as sentences of bare words."""

    def is_finished(self, line: str) -> bool:
        """Whether the line ends as a sentence does."""


@functools.cache
def newest_cleaner(language: str | None) -> "ProseCleaner":
    from rnnlm.text.prose.cleaner import ProseCleaner  # late, since a model of plain text needs none of its libraries

    return ProseCleaner(language)


@functools.cache
def cleaner_for(style: TextOptions) -> Cleaner:
    if style.cleaning_version == 1:
        from rnnlm.text.prose.version_1 import FirstCleaner

        return FirstCleaner()
    if style.cleaning_version == 2:
        from rnnlm.text.prose.version_2 import SecondCleaner

        return SecondCleaner(style.language)
    return newest_cleaner(style.language)


def in_asked_case(word: str, style: TextOptions) -> str:
    """A tag such as [NOISE] is in no language, and one such as <unk> or </s> is not put into upper case."""
    if style.lowercase:
        return word.lower() if TAG.fullmatch(word) else lower(word, style.language)
    if style.uppercase and not TAG.fullmatch(word):
        return upper(word, style.language)
    return word


def unwrapped(words: list[str], where: str) -> list[str]:
    """A sentence without any `<s> ... </s>` round it."""
    if words and words[0] == BOS:
        words = words[1:]
    if words and words[-1] == EOS:
        words = words[:-1]
    if reserved := _RESERVED.intersection(words):
        raise RnnlmError(f"{where}: {min(reserved)} is reserved; remove it from the text.")
    return words


def check_word_lengths(words: list[str], where: str) -> None:
    if max(map(len, words), default=0) > MAX_WORD_CHARACTERS:
        raise RnnlmError(
            f"{where}: a word has over {MAX_WORD_CHARACTERS:,} characters; separate the words with blanks."
        )


def sentences_of_line(line: str, style: TextOptions, where: str) -> list[list[str]]:
    if style.cleaning_version not in (1, 2):
        line = without_control_tokens(line)
    found = list(cleaner_for(style).sentences(line)) if style.clean_text else [split_words(line)]
    if style.lowercase and style.language is None:  # the usual case, which is worth a quicker way
        found = [list(map(str.lower, words)) for words in found]
    elif style.lowercase or style.uppercase:
        found = [[in_asked_case(word, style) for word in words] for words in found]
    if "<" in line:
        found = [unwrapped(words, where) for words in found]
    if len(line) > MAX_WORD_CHARACTERS:
        for words in found:
            check_word_lengths(words, where)
    return [words for words in found if words]


def _rejoined(numbered: Iterable[tuple[int, str]], cleaner: Cleaner) -> Iterator[tuple[int, str]]:
    """Undo wrapping: full lines with no final punctuation are joined to the next line, if that has some."""
    unfinished: list[tuple[int, str]] = []
    for number, line in numbered:
        unfinished.append((number, line))
        if cleaner.is_finished(line):
            first_number = unfinished[0][0]
            yield first_number, " ".join(text for _, text in unfinished)
            unfinished = []
        elif len(line.rstrip()) not in _WRAPPED_WIDTHS:
            yield from unfinished
            unfinished = []
    yield from unfinished


def lines(block: Block, style: TextOptions, may_rejoin: bool = False) -> Iterator[Line]:
    numbered = block.numbered_lines()
    if may_rejoin and style.clean_text and not style.utt_ids:
        numbered = _rejoined(numbered, cleaner_for(style))
    for number, line in numbered:
        utterance = ""
        if style.utt_ids and (first := _FIRST_FIELD.match(line)):
            utterance, line = first[1], line[first.end() :]
        yield Line(number, utterance, sentences_of_line(line, style, place(block.source, number)))


def _needs_only_splitting(block: Block, style: TextOptions) -> bool:
    if style.utt_ids or style.lowercase or style.uppercase or style.clean_text:
        return False
    return not any(symbol in block.text for symbol in (*_RESERVED, EOS, "<|"))


def sentences(
    block: Block, style: TextOptions = PLAIN_TEXT, keep_blank: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The line number and words of each sentence."""
    if _needs_only_splitting(block, style):  # the usual case, which is worth a quicker loop
        split = block.splitter()
        for number, line in block.numbered_lines():
            words = split(line)
            if len(line) > MAX_WORD_CHARACTERS:
                check_word_lengths(words, place(block.source, number))
            if words or keep_blank:
                yield number, words
        return
    for number, _, found in lines(block, style, may_rejoin=True):
        if keep_blank and not found:
            yield number, []
        for words in found:
            yield number, words


def read_text(path: Path, style: TextOptions = PLAIN_TEXT, as_lines_arrive: bool = False) -> Iterator[Block]:
    return read_sentence_blocks(path, style.encoding, style.utt_ids, as_lines_arrive)


def read_sentences(path: Path, style: TextOptions = PLAIN_TEXT) -> Iterator[list[str]]:
    return (words for block in read_text(path, style) for _, words in sentences(block, style))
