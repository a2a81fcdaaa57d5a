"""Moving every word's bias by one amount, so that ln Z is 0 on average. No normalised score changes.

Training holds ln Z near 0 for the network as it is trained. Turning dropout off, or averaging weights, moves it.
"""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import torch

from rnnlm.batches.stream import EgStream
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import Model
from rnnlm.optimization.batch import Batch, BatchMaker
from rnnlm.optimization.softmax_loss import summed_log_normalizers
from rnnlm.optimization.team import Team

_NUM_MINIBATCHES = 6  # enough for the mean to within about 0.01


@dataclass(frozen=True)
class ConstantRows:
    """Adding x to these rows of the table adds `factor` x to every word's vector."""

    rows: slice | int
    factor: float


def constant_rows(model: Model) -> ConstantRows | None:
    """All rows of a table of words. With features, the one that every word has alike, if there is one."""
    features = model.features
    if features is None:
        return ConstantRows(slice(None), 1.0)
    num_words = len(features) - 1  # id 0 is no word
    for row in np.flatnonzero(np.bincount(features.columns) == num_words):
        values = features.values[features.columns == row]
        if values[0] != 0 and (values == values[0]).all():
            return ConstantRows(int(row), float(values[0]))
    return None


def shift_word_biases(model: Model, shift: float) -> None:
    if not shift:
        return
    constant = constant_rows(model)
    if constant:
        model.table[constant.rows, -1] += shift / constant.factor


def calibrate(model: Model, egs: EgStream, team: Team) -> float:
    """Changes the model in place, going by some of its training text, and returns the shift. 0 if it has no biases."""
    if not Graph(model.nnet).has_word_bias or constant_rows(model) is None:
        return 0.0
    device = torch.device("cpu")
    network, embedding = Network(model.nnet, device), Embedding(model.table, model.features, device)

    def total_of(batch: Batch) -> float:
        vectors = embedding.vectors(batch.lookup)
        return summed_log_normalizers(network(vectors[batch.inputs]).flatten(0, 1), vectors, batch)

    batches = list(map(BatchMaker(embedding), islice(egs, _NUM_MINIBATCHES)))
    with torch.no_grad():
        totals = team.run([partial(total_of, batch) for batch in batches])
    shift = -sum(totals) / sum(batch.total_weight for batch in batches)
    shift_word_biases(model, shift)
    return shift
