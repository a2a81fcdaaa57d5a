"""Making a text folder, with a dev set, from one file."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import atomic_file
from rnnlm.formats.text_file import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import DEV, corpus_files, corpus_name
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences

_SPACING = 20  # of the sentences that are held out
_MAX_DEV_WORDS = 100_000  # enough to compare models to a few tenths of a per cent
_LONGEST_STRETCH, _FEWEST_STRETCHES = 50, 4  # of running text in dev; the length is in sentences
_LONG_LINE = 1000  # words


def _plain_lines(style: TextOptions, keep_blank: bool, block: Block) -> list[bytes]:
    return [f"{' '.join(words)}\n".encode() for _, words in sentences(block, style, keep_blank)]


def _divide(lines: Iterable[bytes], spacing: int, stretch: int, train: BinaryIO, dev: BinaryIO) -> None:
    """Of every `spacing` stretches of so many sentences, the last goes to dev."""
    target, num_sentences = train, 0
    for line in lines:
        if not line.isspace():
            previous, target = target, dev if num_sentences // stretch % spacing == spacing - 1 else train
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
        for some in map_blocks(partial(_plain_lines, style, is_running_text), path, style.encoding):
            text, num_filled = b"".join(some), len(some) - some.count(b"\n")
            plain.write(text)
            num_sentences += num_filled
            num_words += num_filled + text.count(b" ")
        plain.seek(0)

        lines: Iterable[bytes] = plain
        if num_sentences < _SPACING and num_words > _SPACING * _LONG_LINE:  # so that a part of a line can be held out
            lines, num_sentences = _cut_up(plain), num_words // _LONG_LINE
        if num_sentences == 0:
            raise RnnlmError(f"{path}: there is no text in it; give one sentence a line.")
        if num_sentences == 1:
            raise RnnlmError(f"{path}: a dev set cannot be held out of one sentence; put one sentence on each line.")

        spacing = min(num_sentences, round(max(_SPACING, num_words / _MAX_DEV_WORDS)))
        stretch = min(_LONGEST_STRETCH, max(1, num_sentences // spacing // _FEWEST_STRETCHES)) if is_running_text else 1
        with atomic_file(train_path) as train, atomic_file(dev_path) as dev:
            _divide(lines, spacing, stretch, train, dev)
    for earlier in corpus_files(folder):
        if not (earlier.samefile(train_path) or earlier.samefile(dev_path)):
            earlier.unlink()
