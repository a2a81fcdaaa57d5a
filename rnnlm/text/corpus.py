"""Finding the corpora of a text folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.compression import COMPRESSED_SUFFIXES
from rnnlm.formats.files.encoding import readable
from rnnlm.formats.files.text import is_stream, split_words
from rnnlm.formats.records import extension_of
from rnnlm.formats.subtitles import SUBTITLE_EXTENSIONS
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


def _name_of(path: Path) -> str:
    """It is written into files of ours, so it must read back from them as it was."""
    stem = readable(_uncompressed_name(path).stem).replace("\N{ZERO WIDTH NO-BREAK SPACE}", "")
    return " ".join(split_words(stem))


def corpus_name(path: Path) -> str:
    """For the training part of a single file: its own name, unless a text folder would take that for something else."""
    name = _name_of(path)
    return "train" if name.lower() in (DEV, "") or _STRAY.fullmatch(name) else name


def corpus_files(folder: Path) -> list[Path]:
    """Those that count as text, dev included, in sorted order."""
    files = (path for path in sorted(folder.glob("*")) if not path.is_dir() and not _STRAY.fullmatch(path.name))
    by_extension = [(extension_of(path), path) for path in files]
    # Subtitles beside a text of their name are what that text was made from.
    names = {_name_of(path) for extension, path in by_extension if extension == ".txt"}
    return [
        path
        for extension, path in by_extension
        if extension == ".txt" or (extension in SUBTITLE_EXTENSIONS and _name_of(path) not in names)
    ]


def find_corpora(folder: Path, style: TextOptions = PLAIN_TEXT) -> TextFolder:
    if not folder.is_dir():
        raise RnnlmError(f"{folder}: there is no such folder; check the path.")
    found: dict[str, Path] = {}
    for path in corpus_files(folder):
        if is_stream(path):
            raise RnnlmError(f"{path}: a corpus is read more than once, so a pipe will not do; put a file here.")
        name = _name_of(path) or "train"
        if name.lower() == DEV:
            name = DEV
        if name in found:
            raise RnnlmError(f"{path}: {found[name].name} is a corpus of the same name; keep only one in the folder.")
        found[name] = path
    if DEV not in found:
        raise RnnlmError(f"{folder}: there is no dev.txt; add one, or name a single file to have a dev set held out.")
    dev = found.pop(DEV)
    if not found:
        raise RnnlmError(f"{folder}: there is no training text; add at least one NAME.txt beside dev.txt.")
    return TextFolder(found, dev, style)
