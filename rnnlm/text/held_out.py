"""Making a text folder, with a dev set, from one file."""

from functools import partial
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import atomic_file
from rnnlm.formats.text_file import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import DEV, corpus_name
from rnnlm.text.parallel import map_blocks
from rnnlm.text.sentences import sentences

_SPACING = 20
_MAX_DEV_WORDS = 100_000  # enough to compare models to a few tenths of a per cent
_LONG_LINE = 1000


def _sizes(style: TextOptions, block: Block) -> tuple[int, int]:
    lengths = [len(words) for _, words in sentences(block, style)]
    return len(lengths), sum(lengths)


def _lines(style: TextOptions, longest: int, block: Block) -> list[bytes]:
    lines = []
    for _, words in sentences(block, style):
        for piece in (
            [words] if len(words) <= longest else (words[at : at + longest] for at in range(0, len(words), longest))
        ):
            lines.append(f"{' '.join(piece)}\n".encode())
    return lines


def hold_out(path: Path, style: TextOptions, folder: Path) -> None:
    """The folder's text is plain. Dev is evenly spaced sentences, so it covers every part of the text."""
    sizes = list(map_blocks(partial(_sizes, style), path, style.encoding))
    num_sentences, num_words = sum(size[0] for size in sizes), sum(size[1] for size in sizes)
    longest = max(1, num_words)
    if num_sentences < _SPACING and num_words > _SPACING * _LONG_LINE:  # so that a part of a line can be held out
        longest, num_sentences = _LONG_LINE, num_words // _LONG_LINE
    if not num_sentences:
        raise RnnlmError(f"{path}: there is no text in it; give one sentence a line.")
    if num_sentences < 2:
        raise RnnlmError(f"{path}: a dev set cannot be held out of one sentence; put one sentence on each line.")
    spacing = min(num_sentences, round(max(_SPACING, num_words / _MAX_DEV_WORDS)))
    train_path, first = folder / f"{corpus_name(path)}.txt", spacing - 1
    with atomic_file(train_path) as train, atomic_file(folder / f"{DEV}.txt") as dev:
        for lines in map_blocks(partial(_lines, style, longest), path, style.encoding):
            held, first = slice(first, None, spacing), (first - len(lines)) % spacing
            dev.writelines(lines[held])
            del lines[held]
            train.writelines(lines)
    for earlier in folder.glob("*.txt"):
        if earlier.stem not in (DEV, train_path.stem):
            earlier.unlink()
