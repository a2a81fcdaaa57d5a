"""Reading a user's file for scoring, a batch at a time, with warnings if it does not suit the model."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TypeVar

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import Block, is_stream, source_name
from rnnlm.text.mistakes import warn_of_form, warn_of_unknown_words
from rnnlm.text.sentences import Line, lines, read_text, sentences
from rnnlm.text.tokenizer import Tokenizer

Item = TypeVar("Item")
_SENTENCES_CHECKED = 1000
_BATCH_SIZE = 8000  # lines or sentences: enough to keep every core busy, and few enough to show progress


def _warn_of_mistakes(source: str, sample: list[list[str]], tokenizer: Tokenizer) -> None:
    warn_of_form(source, sample, tokenizer.has_word_units)
    warn_of_unknown_words(source, Counter(map(tokenizer.word, chain.from_iterable(sample))), tokenizer)


def _checked_blocks(path: Path, tokenizer: Tokenizer, as_lines_arrive: bool = False) -> Iterator[Block]:
    """The first block is checked before it is scored, and lines that arrive one by one once there are enough."""
    source = source_name(path)
    enough = _SENTENCES_CHECKED if as_lines_arrive else 1
    sample: list[list[str]] = []
    for block in read_text(path, tokenizer.style, as_lines_arrive):
        if len(sample) < enough:
            sample += [words for _, words in islice(sentences(block, tokenizer.style), _SENTENCES_CHECKED)]
            if len(sample) >= enough:
                _warn_of_mistakes(source, sample, tokenizer)
        yield block
    if len(sample) < enough:
        _warn_of_mistakes(source, sample, tokenizer)


def _in_batches(items: list[Item]) -> Iterator[list[Item]]:
    return (items[start : start + _BATCH_SIZE] for start in range(0, len(items), _BATCH_SIZE))


def _checked(words: list[str], tokenizer: Tokenizer, where: str) -> list[str]:
    """So that the error of a model with no unknown word can name the line."""
    if tokenizer.unknown is None and not all(tokenizer.knows(tokenizer.word(word)) for word in words):
        tokenizer.encode(list(map(tokenizer.word, words)), where)
    return words


def read_line_batches(path: Path, tokenizer: Tokenizer) -> Iterator[list[Line]]:
    """Every line, with one sentence, perhaps empty, unless the model splits prose. From a pipe, as they come."""
    for block in _checked_blocks(path, tokenizer, as_lines_arrive=is_stream(path)):
        batch = []
        for line in lines(block, tokenizer.style):
            where = place(block.source, line.number)
            batch.append(
                line._replace(sentences=[_checked(words, tokenizer, where) for words in line.sentences or [[]]])
            )
        yield from _in_batches(batch)


def read_documents(path: Path, tokenizer: Tokenizer) -> Iterator[list[list[str]]]:
    """Batches of sentences in their order, with an empty batch wherever blank lines end a document."""
    has_text = False
    for batch in read_sentence_batches(path, tokenizer, keep_blank=True):
        for has_words, run in groupby(batch, bool):
            has_text |= has_words
            yield list(run) if has_words else []
    if not has_text:
        raise _no_text(path)


def _no_text(path: Path) -> RnnlmError:
    return RnnlmError(f"{source_name(path)}: there is no text in it; give one sentence a line.")


def read_sentence_batches(path: Path, tokenizer: Tokenizer, keep_blank: bool = False) -> Iterator[list[list[str]]]:
    """No batch is empty, and there is at least one."""
    has_text = False
    for block in _checked_blocks(path, tokenizer):
        numbered = sentences(block, tokenizer.style, keep_blank)
        batch = [_checked(words, tokenizer, place(block.source, number)) for number, words in numbered]
        if batch:
            has_text = True
            yield from _in_batches(batch)
    if not has_text:
        raise _no_text(path)
