"""The mean of several models of one shape, as `nnet3-average` and `matrix-sum --average` take it."""

from collections.abc import Iterable

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.components import Component
from rnnlm.formats.nnet3 import Nnet
from rnnlm.model.storage import Model


def _mean_component(components: tuple[Component, ...]) -> Component:
    first = components[0]
    fields = {}
    if "LearningRate" in first.fields:
        fields = {key: np.mean([one.fields[key] for one in components], 0) for key in first.weight_fields}
    if first.kind == "BatchNorm" and sum(counts := [one.fields["Count"] for one in components]):
        means, variances = (np.array([one.fields[key] for one in components]) for key in ("StatsMean", "StatsVar"))
        mean = np.average(means, 0, counts)
        variance = np.average(variances + (means - mean) ** 2, 0, counts)
        fields = {"Count": np.mean(counts), "StatsMean": mean.astype("f4"), "StatsVar": variance.astype("f4")}
    return first.with_fields(**fields)


def _shape(model: Model) -> object:
    components = model.nnet.components.values()
    return model.table.shape, [(one.kind, [one.fields[key].shape for key in one.weight_fields]) for one in components]


def average_models(models: Iterable[Model]) -> Model:
    """Holds two embeddings at a time, however many models there are. The first one's is overwritten."""
    remaining = iter(models)
    first = next(remaining)
    nnets, table = [first.nnet], first.table
    for model in remaining:
        if _shape(model) != _shape(first):
            raise RnnlmError("the models to average differ in shape; use models of one run.")
        nnets.append(model.nnet)
        table += model.table
    table /= len(nnets)
    by_position = zip(*(nnet.components.values() for nnet in nnets))
    components = dict(zip(first.nnet.components, map(_mean_component, by_position)))
    return Model(Nnet(first.nnet.nodes, components), table, first.features)
