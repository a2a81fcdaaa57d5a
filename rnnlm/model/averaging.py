"""The mean of several models of one shape, as `nnet3-average` and `matrix-sum --average` take it."""

from collections.abc import Iterable

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.components import Component
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.model.storage import Model


def _mean_component(components: tuple[Component, ...]) -> Component:
    first = components[0]
    if first.kind == "BatchNorm":
        return _pooled_batch_norm(components)
    if "LearningRate" not in first.fields:  # It has nothing that is trained.
        return first
    means = {key: np.mean([one.fields[key] for one in components], 0) for key in first.weight_fields}
    return first.with_fields(**means)


def _pooled_batch_norm(components: tuple[Component, ...]) -> Component:
    """With the mean and variance of all the data that they have seen."""
    counts = [one.fields["Count"] for one in components]
    if not sum(counts):
        return components[0]
    means = np.array([one.fields["StatsMean"] for one in components])
    variances = np.array([one.fields["StatsVar"] for one in components])
    mean = np.average(means, 0, counts)
    variance = np.average(variances + (means - mean) ** 2, 0, counts)
    return components[0].with_fields(
        Count=np.mean(counts), StatsMean=mean.astype(np.float32), StatsVar=variance.astype(np.float32)
    )


def _shapes(model: Model) -> object:
    components = model.nnet.components.values()
    return model.table.shape, [(one.kind, [one.fields[key].shape for key in one.weight_fields]) for one in components]


def average_models(models: Iterable[Model]) -> Model:
    """Holds two embeddings at a time, however many models there are. The first one's is overwritten."""
    remaining = iter(models)
    first = next(remaining)
    nnets, table = [first.nnet], first.table
    for model in remaining:
        if _shapes(model) != _shapes(first):
            raise RnnlmError("the models to average differ in shape; use models of one run.")
        nnets.append(model.nnet)
        table += model.table
    table /= len(nnets)
    counterparts = zip(*(nnet.components.values() for nnet in nnets))
    components = dict(zip(first.nnet.components, map(_mean_component, counterparts)))
    return Model(Nnet(first.nnet.nodes, components), table, first.features)
