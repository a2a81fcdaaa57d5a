"""Fitting a back-off model to a decoder that backs off whenever that is cheaper, as it does in an FST.

Such a decoder bypasses an n-gram that is less likely than backing off would make it. Pruning does not know that, and
may keep "this word is rare here" in place of "that word is common here".
"""

import numpy as np

from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.normalizing import lower_probabilities, probabilities, unlisted_mass

_NEWTON_STEPS = 8


def raise_to_backoff(model: NgramModel) -> None:
    """In place, raise each such n-gram to what backing off gives. Lower back-off weights keep the sums at one."""
    for order in range(2, model.order + 1):
        nodes, contexts = model.nodes_of_order(order), model.nodes_of_order(order - 1)
        parents = model.parents[nodes] - contexts.start
        probs, lower = probabilities(model.log_probs[nodes]), lower_probabilities(model, nodes)
        # A context's sum is convex and piecewise linear in its weight, so these steps fall from 1 to the solution.
        weights = np.ones(contexts.stop - contexts.start)
        for _ in range(_NEWTON_STEPS):
            is_used = probs > weights[parents] * lower
            own_rest = unlisted_mass(model, order, np.where(is_used, probs, 0))
            lower_rest = unlisted_mass(model, order, np.where(is_used, lower, 0))
            # Where every word is listed and used, both rests are only rounding, and their ratio must not undo the fall.
            weights = np.minimum(weights, own_rest / lower_rest)
        model.log_probs[nodes] = np.log(np.maximum(probs, weights[parents] * lower))
        model.backoffs[contexts] = np.log(weights)
