"""A new network beside an old one. Each has its own columns of the embedding, and their scores add up.

Kaldi's networks learn a small text badly: most words have no row of their own, and none has a bias. The branch brings
both, and an LSTM, while the old network keeps what it knows.
"""

from dataclasses import replace

import numpy as np

from rnnlm.adapting.described_model import DescribedModel
from rnnlm.arrays import Floats, Ints
from rnnlm.formats.kaldi.descriptors import Descriptor, node
from rnnlm.formats.kaldi.nnet3 import Nnet, Node
from rnnlm.model.nnet3.graph import INPUT, OUTPUT, Graph
from rnnlm.model.nnet3.layer_builder import no_op
from rnnlm.model.storage import Model
from rnnlm.text.features import Feature

_OLD, _NEW = "old.", "branch."
# The old model learns at about a third of the branch's rates. All columns take steps of one size, so the old ones are
# stored at three times the spread that the branch's reach.
_OLD_RATE_FACTOR = 0.3
_OLD_SPREAD = 0.5
_WORDS_SAMPLED = 1000


def vector_spread(model: Model) -> float:
    """The typical size of an element of a word's vector. The median over the columns leaves out a bias."""
    words = np.arange(1, model.num_words, max(1, model.num_words // _WORDS_SAMPLED))
    if model.features is None:
        return float(np.median(model.table[words].std(0)))
    return float(np.median(replace(model, features=model.features.take(words)).word_vectors().std(0)))


def with_branch(old: DescribedModel, branch: Nnet, words: Ints, vectors: Floats) -> DescribedModel:
    """`branch` is a preset's network. The `words` of the new text get rows of their own, which start from `vectors`.

    These are [V, D - 1], for a branch of dimension D. Its biases start at 0, since the old scores have the frequencies.
    """
    spread = vector_spread(old.model)
    scale = _OLD_SPREAD / spread if spread else 1.0
    described, own_rows = _with_own_rows(old, words)
    model = described.model
    columns = np.zeros((len(model.table), vectors.shape[1] + 1), np.float32)
    if model.features is None:
        columns[words, :-1] = vectors[words]
    else:
        owners, features = model.features.row_of_entries(), model.features
        entries = np.flatnonzero(np.isin(features.columns, own_rows) & np.isin(owners, words))
        columns[features.columns[entries], :-1] = vectors[owners[entries]] / features.values[entries, None]
    nnet = _side_by_side(model.nnet, branch, scale)
    return replace(
        described, model=Model(nnet, np.hstack([scale * model.table, columns]), model.features), xconfig=None
    )


def _with_own_rows(old: DescribedModel, words: Ints) -> tuple[DescribedModel, Ints]:
    """The same vectors, with a feature for each of the words and one that all share. Also the rows of single words."""
    model, definitions = old.model, old.definitions or []
    features, num_rows = model.features, len(model.table)
    if features is None:
        return old, np.arange(num_rows)
    spellings = old.tokenizer.vocabulary.words
    rows_by_word = {one.argument: row for row, one in enumerate(definitions) if one.kind in ("word", "special")}
    lacking = np.array([word for word in words.tolist() if spellings[word] not in rows_by_word], np.int64)
    new_rows = num_rows + np.arange(len(lacking))
    features = features.with_entries(lacking, new_rows, 1.0)
    added = [Feature("word", spellings[word], 1.0) for word in lacking.tolist()]
    if not any(one.kind == "constant" for one in definitions):  # Calibration moves all the biases through it.
        features = features.with_entries(np.arange(1, len(features)), num_rows + len(added), 1.0)
        added.append(Feature("constant", "", 1.0))
    model = Model(model.nnet, np.pad(model.table, ((0, len(added)), (0, 0))), features)
    own_rows = np.array([*rows_by_word.values(), *new_rows], np.int64)
    return replace(old, model=model, definitions=old.definitions and definitions + added), own_rows


def _prefixed(nnet: Nnet, prefix: str) -> Nnet:
    nodes = {}
    for name, old in nnet.nodes.items():
        source = old.input and old.input.renamed(lambda name: prefix + name)
        nodes[prefix + name] = replace(
            old, name=prefix + name, input=source, component=old.component and prefix + old.component
        )
    return Nnet(nodes, {prefix + name: component for name, component in nnet.components.items()})


def _side_by_side(old: Nnet, branch: Nnet, scale: float) -> Nnet:
    """For an embedding of the old columns, times `scale`, and then the branch's."""
    old_dim = Graph(old).dim
    dim = old_dim + Graph(branch).dim
    old, branch = _prefixed(old, _OLD), _prefixed(branch, _NEW)
    old_input, old_output, old_columns = _OLD + INPUT, _OLD + OUTPUT, "old_columns"

    def unscaled(name: str) -> Descriptor:
        return Descriptor("Scale", (node(name),), real=1 / scale)

    nodes = {
        INPUT: Node("input", INPUT, dim=dim),
        old_columns: Node("dim-range", old_columns, node(INPUT), dim=old_dim),
        **old.nodes,
        old_input: Node("component", old_input, unscaled(old_columns), old_input),
        old_output: Node("component", old_output, old.nodes[old_output].input, old_output),
    }
    for name, one in branch.nodes.items():
        if one.input == node(_NEW + INPUT):
            nodes[name] = replace(one, input=node(INPUT), dim_offset=old_dim + one.dim_offset)
        elif one.kind == "output" and one.input:
            nodes[OUTPUT] = Node(
                "output", OUTPUT, Descriptor("Append", (unscaled(old_output), *one.input.appended_parts()))
            )
        elif one.kind != "input":
            nodes[name] = one

    components = {old_input: no_op(old_dim), old_output: no_op(old_dim), **old.components, **branch.components}
    for name, component in old.components.items():
        if component.learning_rate_factor:
            components[name] = component.with_fields(
                LearningRateFactor=_OLD_RATE_FACTOR * component.learning_rate_factor
            )
    return Nnet(nodes, components)
