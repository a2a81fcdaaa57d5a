"""Naming a file that was given in place of another kind, so that the error says what it is and what to do."""

import re
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError

SIGNATURE_BYTES = 512  # every signature lies within this many bytes of the start


@dataclass(frozen=True)
class FileKind:
    signature: bytes  # a regular expression for the file's start
    name: str
    remedy: str


LFS_POINTER = FileKind(
    rb"version https://git-lfs\.github\.com/spec/",
    "a Git LFS pointer, not the file that it stands for",
    "run git lfs pull in its repository",
)
KENLM_BINARY = FileKind(
    rb"mmap lm http://kheafield\.com/code", "a KenLM binary", "give the ARPA file that it was built from"
)
SRILM_BINARY = FileKind(rb"SRILM_BINARY_NGRAM", "an SRILM binary", "write it as an ARPA file with ngram -write-lm")
SPHINX_BINARY = FileKind(
    rb"Trie Language Model[\x01-\x09]", "a Sphinx binary", "write it as an ARPA file with sphinx_lm_convert"
)
TAR = FileKind(rb".{257}ustar(\0|  \0)", "a tar archive", "unpack it, and give what it holds")
ZIP = FileKind(
    rb"PK\x03\x04", "a zip archive or an office document", "unpack the archive, or save the document as plain text"
)
OTHER_ARCHIVE = FileKind(
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "a 7z or RAR archive", "unpack it, and give what it holds"
)
OLD_OFFICE = FileKind(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an office document", "save it as plain text")
PDF = FileKind(rb"%PDF-\d\.\d\s", "a PDF document", "extract its text, for instance with pdftotext")
RTF = FileKind(rb"\{\\rtf1", "a rich text (RTF) document", "save it as plain text")
PARQUET = FileKind(rb"PAR1\x15", "a Parquet table", "write its column of text to a plain file")
AUDIO = FileKind(rb"RIFF.{4}WAVE|fLaC[\0\x80]|OggS\0", "a sound file", "check the order of the arguments")
SENTENCEPIECE = FileKind(
    rb"\n.\n.[ -~]{1,20}\x15\0{4}\x18", "a sentencepiece model", "give it to prepare as --bpe-model"
)
FST = FileKind(rb"\xd6\xfd\xb2\x7e", "a binary FST", "check the order of the arguments")
KALDI_BINARY = FileKind(rb"\0B[<A-Z]", "one of Kaldi's binary files", "check the order of the arguments")

HTK_LATTICE = FileKind(
    rb"(#[^\n]*\n)*VERSION=\d\.\d\s",
    "a lattice in HTK's format",
    "write its n-best list, as with SRILM's lattice-tool -nbest-decode, as lines of an id, a score and words",
)

_KINDS = (
    HTK_LATTICE,
    LFS_POINTER,
    KENLM_BINARY,
    SRILM_BINARY,
    SPHINX_BINARY,
    TAR,
    ZIP,
    OTHER_ARCHIVE,
    OLD_OFFICE,
    PDF,
    RTF,
    PARQUET,
    AUDIO,
    SENTENCEPIECE,
    FST,
    KALDI_BINARY,
)


def kind_of(start: bytes) -> FileKind | None:
    """`start` is the first bytes of a file."""
    return next((kind for kind in _KINDS if re.match(kind.signature, start, re.DOTALL)), None)


def refuse_wrong_kind(source: object, start: bytes, *wanted: FileKind) -> None:
    """Raise if a file with these first bytes is of a kind that is known here, and is not one of those `wanted`."""
    kind = kind_of(start)
    if kind is not None and kind not in wanted:
        raise RnnlmError(f"{source}: this is {kind.name}; {kind.remedy}.")


def check_file_kind(path: Path, *wanted: FileKind) -> None:
    """The same for a file that a library is about to open. Our own readers check by themselves."""
    with path.open("rb") as file:
        refuse_wrong_kind(path, file.read(SIGNATURE_BYTES), *wanted)
