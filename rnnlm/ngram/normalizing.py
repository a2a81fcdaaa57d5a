"""Making every distribution of a back-off model sum to one. These functions change the model in place."""

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.ngram.model import ROOT, NgramModel

_LEAST_MASS = 1e-7  # below this, what is left of a sum of float32 probabilities is only rounding


def probabilities(log_probs: Floats) -> Floats:
    return np.exp(log_probs, dtype=np.float64)


def lower_probabilities(model: NgramModel, nodes: slice) -> Floats:
    """For n-grams of order 2 or more, the probability of the last word after the context that theirs backs off to."""
    matches, contexts = model.suffixes[nodes], model.suffixes[model.parents[nodes]]
    scores, matched_contexts = model.log_probs[matches], model.parents[matches]
    # A pruned model may lack an n-gram's next shorter one, and then backs off further.
    rows = np.flatnonzero(contexts != matched_contexts)
    while len(rows):
        scores[rows] += model.backoffs[contexts[rows]]
        contexts[rows] = model.suffixes[contexts[rows]]
        rows = rows[contexts[rows] != matched_contexts[rows]]
    return probabilities(scores)


def sums_by_context(model: NgramModel, order: int, values: Floats) -> Floats:
    """From a value for each n-gram of an order, to their sum for each n-gram of the order below."""
    contexts = model.nodes_of_order(order - 1)
    parents = model.parents[model.nodes_of_order(order)]
    return np.bincount(parents - contexts.start, values, contexts.stop - contexts.start).astype(np.float64, copy=False)


def unlisted_mass(model: NgramModel, order: int, probs: Floats) -> Floats:
    """For each context, what the `probs` of its n-grams of this order leave to all other words."""
    return np.maximum(1 - sums_by_context(model, order, probs), _LEAST_MASS)


def fit_backoffs(model: NgramModel, order: int) -> None:
    """Give each context of this order the weight that makes it sum to one. Lower orders must do so already."""
    nodes = model.nodes_of_order(order)
    own = unlisted_mass(model, order, probabilities(model.log_probs[nodes]))
    lower = unlisted_mass(model, order, lower_probabilities(model, nodes))
    model.backoffs[model.nodes_of_order(order - 1)] = np.log(own / lower)


def renormalize(model: NgramModel) -> None:
    """Divide each distribution by its sum, so that the ratios of its probabilities stay as they are."""
    log_sums = np.zeros(model.nodes_of_order(model.order).start)  # by context, before any change
    unigrams = model.nodes_of_order(1)
    log_sums[ROOT] = np.log(probabilities(model.log_probs[unigrams]).sum())
    model.log_probs[unigrams] -= log_sums[ROOT]
    for order in range(2, model.order + 1):
        nodes, contexts = model.nodes_of_order(order), model.nodes_of_order(order - 1)
        backoffs = model.backoffs[contexts] + log_sums[model.suffixes[contexts]]
        listed = sums_by_context(model, order, probabilities(model.log_probs[nodes]))
        unlisted = probabilities(backoffs) * unlisted_mass(model, order, lower_probabilities(model, nodes))
        log_sums[contexts] = np.log(listed + unlisted)
        model.log_probs[nodes] -= log_sums[model.parents[nodes]]
        model.backoffs[contexts] = backoffs - log_sums[contexts]
