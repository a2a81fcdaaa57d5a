"""Reading the prepared files that stay the same for a whole run. A process that runs many jobs parses each once."""

import functools
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from rnnlm.arrays import SparseRows
from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.kaldi.sampling_lm import SamplingLm, read_sampling_lm
from rnnlm.formats.kaldi.sparse_rows import read_sparse_rows
from rnnlm.formats.symbols import Vocabulary, read_vocabulary
from rnnlm.workdir.layout import ConfigDir, WorkDir

Content = TypeVar("Content")
_MAX_DIGITS = 9  # of a count, which then fits 32 bits


# The vocabulary, the features, the sampling LM, dev and the four splits of a usual text.
@functools.lru_cache(maxsize=8)
def _read_version(read: Callable[..., Any], path: Path, version: tuple[int, ...], *arguments: Hashable) -> Any:
    """`version` is there only as a part of the cache's key."""
    return read(path, *arguments)


def read_cached(read: Callable[..., Content], path: Path, *arguments: Hashable) -> Content:
    """`read(path, *arguments)`, which must not be changed."""
    if not path.is_file():
        return read(path, *arguments)
    status = path.stat()
    return _read_version(
        read, path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns), *arguments
    )


def load_vocabulary(work: WorkDir) -> Vocabulary:
    return read_cached(read_vocabulary, work.config.words)


def load_word_features(work: WorkDir) -> SparseRows:
    return read_cached(read_sparse_rows, work.word_feats)


def load_sampling_lm(work: WorkDir, with_states: bool) -> SamplingLm | None:
    if not work.sampling_lm.exists():
        return None
    lm = read_cached(read_sampling_lm, work.sampling_lm, with_states)
    if len(lm.unigram) != len(load_vocabulary(work)):
        raise RnnlmError(f"{work.sampling_lm}: it was made for another vocabulary; prepare the directory again.")
    return lm


def load_unknown_word(config: ConfigDir, vocabulary: Vocabulary) -> str | None:
    """The word that stands for all those outside the vocabulary, if there is one."""
    if not config.oov.exists():
        return None
    words = [(number, word) for number, row in read_rows(config.oov) for word in row]
    if not words:
        return None
    if len(words) > 1:
        raise RnnlmError(f"{place(config.oov, words[1][0])}: there is a second word; keep only one.")
    number, word = words[0]
    if word not in vocabulary.ids or vocabulary.ids[word] in vocabulary.never_predicted:
        raise RnnlmError(
            f"{place(config.oov, number)}: {quoted(word)} is not an ordinary word of {config.words}; name one that is."
        )
    return word


def read_count(path: Path) -> int:
    text = " ".join(field for _, row in read_rows(path) for field in row)
    if not (text.isdecimal() and len(text) <= _MAX_DIGITS and int(text) > 0):
        raise RnnlmError(f"{path}: expected one positive whole number; make the file again.")
    return int(text)


def load_split_counts(work: WorkDir) -> tuple[int, int]:
    """The number of splits, and how many times a job reads its split."""
    return read_count(work.splits.num_splits), read_count(work.splits.num_repeats)
