"""Making Kaldi's initial values fit for Muon and AdamW."""

import math

import numpy as np

from rnnlm.arrays import Floats, SparseRows
from rnnlm.model.nnet3.shapes import AFFINE_KINDS, matrix_field
from rnnlm.model.storage import Model
from rnnlm.optimization.calibration import constant_rows

_VECTOR_SPREAD = 0.05
_SHARED_SPREAD = 0.3
_VECTOR_FIELDS = {"LstmNonlinearity": "Params", "NaturalGradientPerElementScale": "Params"}


def feature_steps(features: SparseRows, num_rows: int, shared_factor: float) -> Floats:
    """[F] the change in each feature's row that moves a word's vector by 1, whatever the feature's scale.

    A word has many features that it shares with others, and their changes add up, so they get only `shared_factor`.
    """
    largest = np.zeros(num_rows, np.float32)
    np.maximum.at(largest, features.columns, np.abs(features.values))
    is_shared = np.bincount(features.columns, minlength=num_rows) > 2  # `#0` has the features of `<s>`
    return (np.where(is_shared, shared_factor, 1) / np.where(largest > 0, largest, 1)).astype(np.float32)


def adapt_kaldi_start(model: Model, seed: int) -> None:
    """Changes the model in place if it is untrained in Kaldi's manner, which an output layer of zeros shows.

    Kaldi starts biases and peepholes at a spread of 1 and the feature embedding at 0, so no word makes any difference
    to the network. Natural gradient sees past that; these optimisers would spend epochs on it.
    """
    trainable = [one for one in model.nnet.components.values() if one.learning_rate_factor]
    outputs = [one for one in trainable if one.kind in AFFINE_KINDS and not one.fields[matrix_field(one)].any()]
    if not outputs:
        return
    for component in trainable:
        name = _VECTOR_FIELDS.get(component.kind, "BiasParams")
        if name in component.fields:
            component.fields[name] = np.zeros_like(component.fields[name])
    table, features = model.table, model.features
    if features is not None:
        spreads = _VECTOR_SPREAD * feature_steps(features, len(table), _SHARED_SPREAD)
        table += spreads[:, None] * np.random.default_rng(seed).standard_normal(table.shape, np.float32)
    # With a first column of ones, one bias makes the model start normalised.
    constant, bias = constant_rows(model), outputs[-1].fields.get("BiasParams")
    if constant and bias is not None and len(bias) == table.shape[1]:
        table[:, 0] = 0
        table[constant.rows, 0] = 1 / constant.factor
        bias[0] = -math.log(model.num_words)
