"""Making a text folder, with a dev set, from one file."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.files.text import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import DEV, corpus_files, corpus_name
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences
from rnnlm.text.unspaced import pieces

# People repeat shorter sentences, such as commands. A longer one that comes twice has been copied.
LONG_SENTENCE = 9  # words
_SPACING = 20  # of the sentences that are held out
_MAX_DEV_WORDS = 100_000  # enough to compare models to a few tenths of a per cent
_LONGEST_STRETCH, _FEWEST_STRETCHES = 50, 4  # of running text in dev; the length is in sentences
_MOST_COPIES = 20  # of a long sentence that has only been copied
_LONG_LINE = 1000  # words
_LONG_UNSPACED_SENTENCE = 15  # characters


def _plain_lines(style: TextOptions, keep_blank: bool, block: Block) -> list[bytes]:
    return [f"{' '.join(words)}\n".encode() for _, words in sentences(block, style, keep_blank)]


def _is_long(sentence: bytes) -> bool:
    if sentence.count(b" ") + 1 >= LONG_SENTENCE:
        return True
    return not sentence.isascii() and len(pieces(sentence.decode().split())) >= _LONG_UNSPACED_SENTENCE


def _numbered(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    return enumerate(line for line in lines if not line.isspace())


def _choose_dev(lines: Callable[[], Iterable[bytes]], spacing: int, stretch: int) -> set[int]:
    """The numbers of its sentences. Of every `spacing` stretches of so many sentences, the last is a candidate.

    All the copies of a long sentence go where its first does. One that people really repeat is always trained on.
    """
    candidates = {number for number, _ in _numbered(lines()) if number // stretch % spacing == spacing - 1}
    places: dict[bytes, list[int]] = {line: [] for number, line in _numbered(lines()) if number in candidates}
    short_ones, long_ones = set(), set()
    for number, line in _numbered(lines()):
        if line in places and len(places[line]) <= _MOST_COPIES:
            places[line].append(number)
        if number in candidates and not _is_long(line):
            short_ones.add(number)
    first_of_repeats = set()
    for line, numbers in places.items():
        if len(numbers) > 1 and candidates.issuperset(numbers):
            first_of_repeats.add(numbers[0])
        if _is_long(line) and numbers[0] in candidates and len(numbers) <= _MOST_COPIES:
            long_ones.update(numbers)
    chosen = long_ones | (short_ones - first_of_repeats)
    if len(chosen) < len(candidates) / 4:  # as when no candidate is in the first of many copies
        for line, numbers in places.items():
            if _is_long(line) and len(numbers) <= _MOST_COPIES and len(chosen) + len(numbers) <= len(candidates):
                chosen.update(numbers)
    # Otherwise the text is a few long prompts, said again and again, and none of them can be spared.
    is_usable = chosen and len(chosen) >= len(candidates) / 4
    return chosen if is_usable else candidates - first_of_repeats


def _divide(lines: Iterable[bytes], chosen: set[int], stretch: int, train: BinaryIO, dev: BinaryIO) -> None:
    target, num_sentences = train, 0
    for line in lines:
        if not line.isspace():
            previous, target = target, dev if num_sentences in chosen else train
            if target is not previous and stretch > 1:
                previous.write(b"\n")  # What follows there does not go on from here.
            num_sentences += 1
        target.write(line)


def _cut_up(lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        words = line.split()
        for start in range(0, len(words), _LONG_LINE):
            yield b" ".join(words[start : start + _LONG_LINE]) + b"\n"


def hold_out(path: Path, style: TextOptions, folder: Path, is_running_text: bool = False) -> None:
    """Dev is evenly spaced sentences, or stretches of running text. Any other corpus in `folder` is deleted."""
    train_path, dev_path = folder / f"{corpus_name(path)}.txt", folder / f"{DEV}.txt"
    # The spacing depends on the size of the whole text, which waits in this file so that it is cleaned only once.
    with tempfile.TemporaryFile(dir=folder.parent) as plain:
        num_sentences = num_words = 0
        for some in map_blocks(partial(_plain_lines, style, is_running_text), path, style):
            text, num_filled = b"".join(some), len(some) - some.count(b"\n")
            plain.write(text)
            num_sentences += num_filled
            num_words += num_filled + text.count(b" ")

        # So that a part of a line can be held out.
        has_long_lines = num_sentences < _SPACING and num_words > _SPACING * _LONG_LINE
        if has_long_lines:
            num_sentences = num_words // _LONG_LINE
        if num_sentences == 0:
            raise RnnlmError(f"{path}: there is no text in it; give one sentence a line.")
        if num_sentences == 1:
            raise RnnlmError(f"{path}: a dev set cannot be held out of one sentence; put one sentence on each line.")

        def lines() -> Iterable[bytes]:
            plain.seek(0)
            return _cut_up(plain) if has_long_lines else plain

        spacing = min(num_sentences, round(max(_SPACING, num_words / _MAX_DEV_WORDS)))
        stretch = min(_LONGEST_STRETCH, max(1, num_sentences // spacing // _FEWEST_STRETCHES)) if is_running_text else 1
        chosen = _choose_dev(lines, spacing, stretch)
        with atomic_file(train_path) as train, atomic_file(dev_path) as dev:
            _divide(lines(), chosen, stretch, train, dev)
    for earlier in corpus_files(folder):
        if not (earlier.samefile(train_path) or earlier.samefile(dev_path)):
            earlier.unlink()
