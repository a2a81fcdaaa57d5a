"""Loading and saving the models of a working directory."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, SparseRows
from rnnlm.errors import RnnlmError, located
from rnnlm.formats.kaldi.matrix import read_matrix, write_matrix
from rnnlm.formats.kaldi.nnet3 import Nnet, read_nnet, write_nnet
from rnnlm.model.nnet3.graph import Graph
from rnnlm.workdir.inputs import load_vocabulary, load_word_features
from rnnlm.workdir.layout import ModelName, WorkDir

_LONGEST_NAME = 99
_FEATURES_AT_ONCE = 512  # so that their rows stay in the cache until they are summed


@dataclass(frozen=True)
class Model:
    nnet: Nnet
    table: Floats  # [V, D], or [F, D] with features
    features: SparseRows | None  # V x F

    @property
    def size(self) -> int:
        """How many numbers were trained."""
        components = self.nnet.components.values()
        return self.table.size + sum(one.fields[key].size for one in components for key in one.weight_fields)

    @property
    def num_words(self) -> int:
        return len(self.table if self.features is None else self.features)

    def word_vectors(self) -> Floats:
        """[V, D]. Without features this is the table itself, and not a copy."""
        if self.features is None:
            return self.table
        features, counts = self.features, np.diff(self.features.offsets)
        vectors = np.zeros((self.num_words, self.table.shape[1]), np.float32)
        # Words that have the same number of features make a stack of dense products.
        for count in set(counts.tolist()) - {0}:
            words, at_once = np.flatnonzero(counts == count), max(1, _FEATURES_AT_ONCE // count)
            entries = features.offsets[words, None] + np.arange(count)
            values, rows = features.values[entries], features.columns[entries]
            for start in range(0, len(words), at_once):
                some = slice(start, start + at_once)
                vectors[words[some]] = (values[some, None] @ self.table.take(rows[some], 0))[:, 0]
        return vectors


def _followed(path: Path) -> Path:
    """Some archivers and checkouts turn a link such as `final.raw` into a file that holds its target's name."""
    if not path.is_file() or path.stat().st_size > _LONGEST_NAME:
        return path
    name = path.read_bytes().decode(errors="replace").strip()
    siblings = {sibling.name: sibling for sibling in path.parent.glob(f"*{path.suffix}")}
    return siblings.get(name, path)


def load_model(work: WorkDir, name: ModelName, num_words: int | None = None) -> Model:
    nnet = read_nnet(_followed(work.network(name)))
    with located(work.network(name)):
        dim = Graph(nnet).dim
    table_path = _followed(work.embedding(name))
    table = read_matrix(table_path)
    features = load_word_features(work) if work.has_features else None
    num_words = num_words or len(load_vocabulary(work))
    if features is not None and len(features) != num_words:
        raise RnnlmError(
            f"{work.word_feats}: it has {len(features)} words but {work.config.words} has {num_words}; "
            "restore the files that the model was trained with."
        )
    rows = num_words
    if features is not None:  # The table may have rows for features that no word has.
        rows = max(len(table), int(features.columns.max(initial=0)) + 1)
    if table.shape != (rows, dim):
        raise RnnlmError(
            f"{table_path}: it is {len(table)} x {table.shape[1]} but the vocabulary and the network need "
            f"{rows} x {dim}; restore the files that the model was trained with."
        )
    return Model(nnet, table, features)


def in_test_mode(nnet: Nnet) -> Nnet:
    """Kaldi's lattice tools, and Vosk, would otherwise apply dropout and batch norm as in training."""
    return Nnet(nnet.nodes, {name: component.in_test_mode() for name, component in nnet.components.items()})


def save_model(work: WorkDir, name: ModelName, model: Model) -> None:
    write_matrix(work.embedding(name), model.table)
    write_nnet(work.network(name), model.nnet)
