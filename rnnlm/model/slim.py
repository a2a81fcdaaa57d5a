"""The slim model: only what scoring needs, in a form that loads at once.

slim.json       the version of this format
final.raw       the network, in Kaldi's format
vectors.npy     [V, D] float32: every word's vector, with any features multiplied out
config/         the tokenizer, as in a working directory, but with counts of letters in place of the rare words
"""

from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, located
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.files.kinds import check_file_kind
from rnnlm.formats.kaldi.nnet3 import read_nnet, write_nnet
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import Model, in_test_mode
from rnnlm.text.storage import load_tokenizer, save_tokenizer, tokenizer_files
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import read_record, write_record

_COPY_AGAIN = "copy or export the model again."


class SlimDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "slim.json"
        self.network = WorkDir(path).network(FINAL)
        self.vectors = path / "vectors.npy"
        self.config = WorkDir(path).config

    @property
    def exists(self) -> bool:
        """Even if it is not whole. A folder that has an embedding of its own is a working directory."""
        work = WorkDir(self.path)
        has_parts = self.vectors.exists() and self.network.exists() and self.config.words.exists()
        return self.record.exists() or (has_parts and not work.embedding(FINAL).exists())

    def files(self) -> list[Path]:
        """All that it may have."""
        return [self.vectors, self.network, *tokenizer_files(self.config), self.record]


def save_slim_model(slim: SlimDir, model: Model, tokenizer: Tokenizer) -> None:
    write_nnet(slim.network, in_test_mode(model.nnet))
    with atomic_file(slim.vectors) as file:
        np.save(file, np.ascontiguousarray(model.word_vectors(), np.float32))
    save_tokenizer(slim.config, tokenizer.without_rare_words())
    write_record(slim.record, {})


def _mapped_vectors(path: Path) -> Floats:
    """Only the rows that are used are read, and processes that load the same model share them."""
    try:
        check_file_kind(path)
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ValueError):
        raise RnnlmError(f"{path}: the file is missing, damaged or cut short; {_COPY_AGAIN}") from None


def load_slim_model(slim: SlimDir) -> tuple[Model, Tokenizer]:
    if read_record(slim.record) is None:  # which also refuses a newer format
        raise RnnlmError(f"{slim.record}: the file is missing; {_COPY_AGAIN}")
    nnet, tokenizer, vectors = read_nnet(slim.network), load_tokenizer(slim.config), _mapped_vectors(slim.vectors)
    with located(slim.network):
        rows, dim = len(tokenizer.vocabulary), Graph(nnet).dim
    if vectors.shape != (rows, dim) or vectors.dtype != np.float32:
        raise RnnlmError(
            f"{slim.vectors}: the vocabulary and the network need {rows} x {dim} numbers in float32, which it does "
            f"not have; {_COPY_AGAIN}"
        )
    return Model(nnet, vectors, None), tokenizer
