"""Moving every word's bias by one amount, so that ln Z is 0 on average. No normalised score changes.

Training holds ln Z near 0 for the network as it is trained. Turning dropout off, or averaging weights, moves it.
"""

from itertools import islice

import numpy as np
import torch

from rnnlm.batches.stream import EgStream
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import Model
from rnnlm.training.batch import BatchMaker
from rnnlm.training.objective import SoftmaxLoss, loss_gradients

_NUM_MINIBATCHES = 6  # enough for the mean to within about 0.01


def constant_rows(model: Model) -> tuple[slice | int, float] | None:
    """The table rows by which every word's vector can be moved alike, and the factor on them."""
    if (features := model.features) is None:
        return slice(None), 1.0
    for row in np.flatnonzero(np.bincount(features.columns) == len(features) - 1):
        values = features.values[features.columns == row]
        if values.min() == values.max() != 0:
            return int(row), float(values[0])
    return None


def shift_word_biases(model: Model, shift: float) -> None:
    if shift and (found := constant_rows(model)):
        model.table[found[0], -1] += shift / found[1]


def calibrate(model: Model, egs: EgStream) -> float:
    """Changes the model in place, going by some of its training text, and returns the shift. 0 if it has no biases."""
    if not (Graph(model.nnet).has_word_bias and constant_rows(model)):
        return 0.0
    device = torch.device("cpu")
    network, embedding = Network(model.nnet, device), Embedding(model.table, model.features, device)
    total = weight = 0.0
    with torch.no_grad():
        for batch in map(BatchMaker(embedding), islice(egs, _NUM_MINIBATCHES)):
            vectors = embedding.vectors(batch.lookup)
            outputs = network(vectors[batch.inputs]).flatten(0, 1)
            total += float(loss_gradients(outputs, vectors, batch, SoftmaxLoss(0.0)).sums[2])
            weight += batch.total_weight
    shift_word_biases(model, total / weight)
    return total / weight
