"""Finding the corpora of a text folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.text_file import COMPRESSED_SUFFIXES, split_words
from rnnlm.options.text import PLAIN_TEXT, TextOptions

DEV = "dev"
_STRAY = re.compile(r"\..*|(readme|licen[cs]e|data_weights)(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class TextFolder:
    corpora: dict[str, Path]  # training text, by name, in sorted order
    dev: Path
    style: TextOptions = PLAIN_TEXT

    def style_of(self, path: Path) -> TextOptions:
        """A corpus that is not in the folder is one that we wrote."""
        return self.style if path.parent == self.dev.parent else PLAIN_TEXT

    @property
    def files(self) -> dict[str, Path]:
        return self.corpora | {DEV: self.dev}


def _uncompressed_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name)


def corpus_name(path: Path) -> str:
    """For the training part of a single file: its own name, unless a text folder would take that for something else."""
    name = " ".join(split_words(_uncompressed_name(path).stem))
    return "train" if name.lower() in (DEV, "") or _STRAY.fullmatch(name) else name


def find_corpora(folder: Path, style: TextOptions = PLAIN_TEXT) -> TextFolder:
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
    return TextFolder(found, dev, style)
