"""From a user's lines to sentences. Counting, training and scoring all come through here."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS
from rnnlm.formats.text_file import Block, read_blocks, split_words
from rnnlm.options.text import PLAIN_TEXT, TextOptions
from rnnlm.text.prose import clean_sentences, rejoined

MAX_WORD_CHARACTERS = 1000
_RESERVED = frozenset((BOS, BRK, EPS))
_FIRST_FIELD = re.compile(r"\s*(\S*)", re.ASCII)


class Line(NamedTuple):
    number: int
    utterance: str  # its id, or ""
    sentences: list[list[str]]  # none if it is blank; several only from prose


def unwrapped(words: list[str], where: str) -> list[str]:
    """A sentence without any `<s> ... </s>` round it."""
    words = words[words[:1] == [BOS] : len(words) - (words[-1:] == [EOS])]
    for symbol in sorted(_RESERVED.intersection(words)):
        raise RnnlmError(f"{where}: {symbol} is reserved; remove it from the text.")
    return words


def sentences_of_line(line: str, style: TextOptions, where: str) -> list[list[str]]:
    found = list(clean_sentences(line)) if style.clean_text else [split_words(line)]
    if style.lowercase:
        found = [[word.lower() for word in words] for words in found]
    if "<" in line:
        found = [unwrapped(words, where) for words in found]
    if len(line) > MAX_WORD_CHARACTERS and any(max(map(len, words)) > MAX_WORD_CHARACTERS for words in found if words):
        raise RnnlmError(
            f"{where}: a word has over {MAX_WORD_CHARACTERS:,} characters; separate the words with blanks."
        )
    return [words for words in found if words]


def lines(block: Block, style: TextOptions, may_rejoin: bool = False) -> Iterator[Line]:
    numbered = block.numbered_lines()
    for number, line in rejoined(numbered) if may_rejoin and style.clean_text and not style.utt_ids else numbered:
        utterance = ""
        if style.utt_ids and (first := _FIRST_FIELD.match(line)):
            utterance, line = first[1], line[first.end() :]
        yield Line(number, utterance, sentences_of_line(line, style, place(block.source, number)))


def sentences(
    block: Block, style: TextOptions = PLAIN_TEXT, keep_blank: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """The line number and words of each sentence."""
    if not (
        style.utt_ids or style.lowercase or style.clean_text or any(one in block.text for one in (*_RESERVED, EOS))
    ):
        # The usual case, at twice the speed.
        split = block.splitter()
        for number, line in block.numbered_lines():
            if len(line) > MAX_WORD_CHARACTERS:
                sentences_of_line(line, style, place(block.source, number))
            if (words := split(line)) or keep_blank:
                yield number, words
        return
    for number, _, found in lines(block, style, may_rejoin=True):
        for words in found or [[]] * keep_blank:
            yield number, words


def read_sentences(path: Path, style: TextOptions = PLAIN_TEXT) -> Iterator[list[str]]:
    return (words for block in read_blocks(path, style.encoding) for _, words in sentences(block, style))
