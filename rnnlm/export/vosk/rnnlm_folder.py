"""A model as the `rnnlm/` folder of a Vosk model, with a row for each of the graph's word ids."""

import itertools
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.export.exporter import probe_sentences
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.kaldi.descriptors import Descriptor, node
from rnnlm.formats.kaldi.nnet3 import Nnet, Node
from rnnlm.formats.kaldi.sparse_rows import exactly, sparse_row_lines
from rnnlm.formats.symbols import Vocabulary, usual_unknown_word
from rnnlm.formats.vosk import checksum_file, missing_words_file, symbols_file, vocabulary_for_rnnlm, words_checksum
from rnnlm.model.nnet3.graph import INPUT, OUTPUT, Graph
from rnnlm.model.storage import Model, in_test_mode, load_model, save_model
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.network.word_map import map_words
from rnnlm.scoring.wrappers.priced import cost_of_word
from rnnlm.text.splits import Split
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import FINAL, ConfigDir, WorkDir


def _with_word_bias(model: Model) -> Model:
    """The same scores, from an embedding with one more column that is added to the score and that nothing reads."""
    graph = Graph(model.nnet)
    if graph.has_word_bias:
        return model
    names = (f"{INPUT}.vector{count}" for count in itertools.count())
    vector = next(name for name in names if name not in model.nnet.nodes)

    def reading_vector(name: str) -> str:
        return vector if name == INPUT else name

    nodes = {
        INPUT: Node("input", INPUT, dim=graph.dim + 1),
        vector: Node("dim-range", vector, node(INPUT), dim=graph.dim),
    }
    for name, old in model.nnet.nodes.items():
        if old.input is None:
            continue
        source = old.input if old.kind == "dim-range" else old.input.renamed(reading_vector)
        if name == OUTPUT:
            source = Descriptor("Append", (*source.appended_parts(), Descriptor("Const", integer=1, real=1.0)))
        nodes[name] = replace(old, input=source)
    return Model(Nnet(nodes, model.nnet.components), np.pad(model.table, ((0, 0), (0, 1))), model.features)


def _with_costs(model: Model, features: SparseRows, costs: Floats) -> Model:
    """One more feature lowers a word's bias by one, and each word has its cost as that feature's value."""
    model = _with_word_bias(model)
    table = np.pad(model.table, ((0, 1), (0, 0)))
    table[-1, -1] = -1
    words = np.flatnonzero(costs)
    return Model(model.nnet, table, features.with_entries(words, len(table) - 1, costs[words]))


@dataclass(frozen=True)
class RnnlmFolder:
    model: Model
    tokenizer: Tokenizer
    graph_ids: dict[str, int]
    vocabulary: Vocabulary  # by the graph's ids
    model_ids: Ints  # by the graph's ids
    costs: Floats  # by the graph's ids: what a word that the model lacks pays beyond the unknown word
    missing_words: list[str]

    @classmethod
    def of(
        cls, model: Model, tokenizer: Tokenizer, ids: dict[str, int], unk_penalty: float | None, missing: list[str]
    ) -> "RnnlmFolder":
        vocabulary = vocabulary_for_rnnlm(ids)
        model_ids = map_words(vocabulary.words, tokenizer).ids[: len(vocabulary)].copy()
        costs = np.array(
            [
                cost_of_word(word, tokenizer.knows(tokenizer.word(word)), tokenizer, unk_penalty)
                for word in vocabulary.words
            ]
        )
        model_ids[list(astuple(vocabulary.special))] = astuple(tokenizer.vocabulary.special)
        # Kaldi's models may have no row for <brk>, which Vosk never scores.
        model_ids[model_ids >= model.num_words] = 0
        return cls(model, tokenizer, ids, vocabulary, model_ids, costs, missing)

    @property
    def megabytes(self) -> float:
        """Of the word vectors, which Vosk computes and holds."""
        return len(self.vocabulary) * self.model.table.shape[1] * 4 / 1e6

    def _model_over_graph_ids(self) -> Model:
        """Vosk always wants features, so in a model without any each word is its own."""
        size = self.model.num_words
        own = self.model.features or SparseRows(np.arange(size + 1), np.arange(size), np.ones(size, np.float32))
        features = own.take(self.model_ids)
        if self.costs.any():
            return _with_costs(self.model, features, self.costs)
        return replace(self.model, features=features)

    def write(self, folder: Path) -> None:
        model, work = self._model_over_graph_ids(), WorkDir(folder)
        assert model.features is not None
        write_lines(work.word_feats, sparse_row_lines(model.features.rows(), exactly))
        save_model(work, FINAL, replace(model, nnet=in_test_mode(model.nnet)))
        write_lines(symbols_file(folder), self.vocabulary.special.options_line().split())
        unknown = self.tokenizer.unknown
        if unknown not in self.vocabulary.ids:
            unknown = usual_unknown_word(self.vocabulary.words)
        write_lines(ConfigDir(folder).oov, [unknown] if unknown else [])
        write_lines(checksum_file(folder), [words_checksum(self.graph_ids)])
        write_lines(missing_words_file(folder), self.missing_words)

    def score_difference(self, folder: Path) -> float:
        special, own_special = self.vocabulary.special, self.tokenizer.vocabulary.special
        sentences = probe_sentences([index for index in range(1, len(self.vocabulary)) if index != special.eos])
        text = Split.of(sentences, special.eos)
        written = load_model(WorkDir(folder), FINAL, num_words=len(self.vocabulary))
        scores = Scorer(written, special).score(text, normalize=False).raw
        own_text = replace(text, targets=self.model_ids[text.targets])
        expected = Scorer(self.model, own_special).score(own_text, normalize=False).raw - self.costs[text.targets]
        return float(np.abs(scores - expected).max())
