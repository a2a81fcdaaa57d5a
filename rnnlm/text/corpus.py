"""Finding the corpora of a text folder, and reading their sentences."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.atomic import atomic_file
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS
from rnnlm.formats.text_file import COMPRESSED_SUFFIXES, Block, read_blocks, split_words

_log = logging.getLogger(__name__)
DEV = "dev"
MAX_WORD_CHARACTERS = 1000
_RESERVED = frozenset((BOS, BRK, EPS))
_STRAY = re.compile(r"\..*|(readme|licen[cs]e|data_weights)(\..*)?", re.IGNORECASE)
_HELD_OUT_SHARE = 0.05
_HELD_OUT_WORDS = 100_000  # enough to compare models to a few tenths of a per cent


@dataclass(frozen=True)
class TextFolder:
    corpora: dict[str, Path]  # training text, by name, in sorted order
    dev: Path

    @property
    def files(self) -> dict[str, Path]:
        return self.corpora | {DEV: self.dev}


def _uncompressed_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name)


def find_corpora(folder: Path) -> TextFolder:
    if not folder.is_dir():
        raise RnnlmError(f"{folder}: there is no such folder; check the path.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        plain = _uncompressed_name(path)
        if path.is_dir() or plain.suffix.lower() != ".txt" or _STRAY.fullmatch(path.name):
            continue
        name = DEV if plain.stem.lower() == DEV else " ".join(split_words(plain.stem))
        if name in found:
            raise RnnlmError(f"{path}: {found[name].name} is a corpus of the same name; keep only one in the folder.")
        found[name] = path
    if DEV not in found:
        raise RnnlmError(f"{folder}: there is no dev.txt; add one, or name a single file to have a dev set held out.")
    dev = found.pop(DEV)
    if not found:
        raise RnnlmError(f"{folder}: there is no training text; add at least one NAME.txt beside dev.txt.")
    return TextFolder(found, dev)


def unwrapped(words: list[str], where: str) -> list[str]:
    """A sentence without any `<s> ... </s>` round it."""
    words = words[words[:1] == [BOS] : len(words) - (words[-1:] == [EOS])]
    for symbol in sorted(_RESERVED.intersection(words)):
        raise RnnlmError(f"{where}: {symbol} is reserved; remove it from the text.")
    return words


def sentences(block: Block, keep_blank: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The line number and words of each sentence."""
    has_symbols = any(symbol in block.text for symbol in (*_RESERVED, EOS))
    for number, line in block.numbered_lines():
        words = split_words(line)
        if has_symbols:
            words = unwrapped(words, place(block.source, number))
        if len(line) > MAX_WORD_CHARACTERS and max(map(len, words), default=0) > MAX_WORD_CHARACTERS:
            raise RnnlmError(
                f"{place(block.source, number)}: a word has over {MAX_WORD_CHARACTERS:,} characters; "
                "separate the words with blanks."
            )
        if words or keep_blank:
            yield number, words


def read_sentences(path: Path) -> Iterator[list[str]]:
    return (words for block in read_blocks(path) for _, words in sentences(block))


def warn_of_utterance_ids(path: Path) -> None:
    firsts = [words[0] for words in islice(read_sentences(path), 100)]
    if len(firsts) >= 10 and len(set(firsts)) == len(firsts) and all(re.search(r"\d", word) for word in firsts):
        _log.warning("%s: the first words look like utterance ids; remove them with cut -d' ' -f2-.", path)


def hold_out(path: Path, folder: Path) -> None:
    """Make a text folder from one file. Dev is evenly spaced sentences, so it covers every part of the text."""
    num_sentences = num_words = 0
    for words in read_sentences(path):
        num_sentences += 1
        num_words += len(words)
    if num_sentences < 2:
        raise RnnlmError(f"{path}: a dev set cannot be held out of {num_sentences} lines; put one sentence on a line.")
    spacing = min(num_sentences, round(max(1 / _HELD_OUT_SHARE, num_words / _HELD_OUT_WORDS)))
    name = _uncompressed_name(path).stem
    train_path = folder / ("train.txt" if name.lower() == DEV or _STRAY.fullmatch(name) else f"{name}.txt")
    with atomic_file(train_path) as train, atomic_file(folder / f"{DEV}.txt") as dev:
        for index, words in enumerate(read_sentences(path), 1):
            (train if index % spacing else dev).write(f"{' '.join(words)}\n".encode())
    for earlier in folder.glob("*.txt"):
        if earlier.stem not in (DEV, train_path.stem):
            earlier.unlink()
