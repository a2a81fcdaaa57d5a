"""Making a text folder, with a dev set, from one file."""

from functools import partial
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import atomic_file
from rnnlm.formats.text_file import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import DEV, corpus_files, corpus_name
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences

_SPACING = 20  # of the sentences that are held out
_MAX_DEV_WORDS = 100_000  # enough to compare models to a few tenths of a per cent
_LONG_LINE = 1000


def _count_sentences_and_words(style: TextOptions, block: Block) -> tuple[int, int]:
    lengths = [len(words) for _, words in sentences(block, style)]
    return len(lengths), sum(lengths)


def _plain_lines(style: TextOptions, max_words: int, block: Block) -> list[bytes]:
    lines = []
    for _, words in sentences(block, style):
        for start in range(0, len(words), max_words):
            lines.append(f"{' '.join(words[start : start + max_words])}\n".encode())
    return lines


def hold_out(path: Path, style: TextOptions, folder: Path) -> None:
    """Dev is evenly spaced sentences, so it covers every part of the text. Any other corpus in `folder` is deleted."""
    num_sentences = num_words = 0
    for block_sentences, block_words in map_blocks(partial(_count_sentences_and_words, style), path, style.encoding):
        num_sentences += block_sentences
        num_words += block_words
    max_words = num_words
    if num_sentences < _SPACING and num_words > _SPACING * _LONG_LINE:  # so that a part of a line can be held out
        max_words, num_sentences = _LONG_LINE, num_words // _LONG_LINE
    if num_sentences == 0:
        raise RnnlmError(f"{path}: there is no text in it; give one sentence a line.")
    if num_sentences == 1:
        raise RnnlmError(f"{path}: a dev set cannot be held out of one sentence; put one sentence on each line.")

    spacing = min(num_sentences, round(max(_SPACING, num_words / _MAX_DEV_WORDS)))
    train_path, dev_path = folder / f"{corpus_name(path)}.txt", folder / f"{DEV}.txt"
    first_held = spacing - 1  # in the block at hand
    with atomic_file(train_path) as train, atomic_file(dev_path) as dev:
        for lines in map_blocks(partial(_plain_lines, style, max_words), path, style.encoding):
            held = slice(first_held, None, spacing)
            first_held = (first_held - len(lines)) % spacing
            dev.writelines(lines[held])
            del lines[held]
            train.writelines(lines)
    for earlier in corpus_files(folder):
        if not (earlier.samefile(train_path) or earlier.samefile(dev_path)):
            earlier.unlink()
