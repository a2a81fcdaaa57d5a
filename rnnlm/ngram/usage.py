"""How often each n-gram of a back-off model is used, and the probabilities that fit such counts best.

A word uses only the longest n-gram that matches it. So the lower orders are counted on, and fitted to, just the words
that back off to them.
"""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.arpa import LOG_ZERO
from rnnlm.ngram.model import ROOT, NgramModel
from rnnlm.ngram.normalizing import fit_backoffs, lower_probabilities, probabilities, sums_by_context, unlisted_mass

_SETTLED_STEPS = 4  # words over which the states are averaged, once the first has left the history
_DAMPING = 1e-4  # an n-gram that longer ones hide from nearly every history has nothing to be fitted to
_TINY = 1e-200


@dataclass(frozen=True)
class Usage:
    """Expected counts for each word of text, by node."""

    visits: Floats  # of the node as the state before a word; the highest order, which has no states, is left off
    uses: Floats  # of the node as the longest n-gram that matches a word


def _add_to_suffixes(model: NgramModel, nodes: slice, values: Floats, totals: Floats) -> None:
    totals[: nodes.start] += np.bincount(model.suffixes[nodes], values, nodes.start)


def _reach(model: NgramModel, visits: Floats) -> Floats:
    """By context, the visits to it and to all that back off to it, each times the back-off weights on the way."""
    reach = visits.copy()
    for order in range(model.order - 1, 0, -1):
        nodes = model.nodes_of_order(order)
        _add_to_suffixes(model, nodes, reach[nodes] * probabilities(model.backoffs[nodes]), reach)
    return reach


def _uses(model: NgramModel, reach: Floats) -> Floats:
    """By node, how often it is the longest match."""
    uses = probabilities(model.log_probs)
    uses[ROOT + 1 :] *= reach[model.parents[ROOT + 1 :]]
    # `reach` lets every word back off, so those that a longer n-gram matches have to be taken out again.
    backing_off = reach * probabilities(model.backoffs[: len(reach)])
    for order in range(2, model.order + 1):
        nodes = model.nodes_of_order(order)
        _add_to_suffixes(model, nodes, -backing_off[model.parents[nodes]] * lower_probabilities(model, nodes), uses)
    return np.maximum(uses, 0, out=uses)


def _visits_after(model: NgramModel, uses: Floats) -> Floats:
    """The distribution of states, one word later."""
    highest = model.nodes_of_order(model.order)
    ends_sentence = model.last_words == model.eos
    going_on = np.where(ends_sentence, 0, uses)
    _add_to_suffixes(model, highest, going_on[highest], going_on)
    visits = going_on[: highest.start]
    visits[model.start] += uses[ends_sentence].sum()
    return visits / visits.sum()


def expected_usage(model: NgramModel) -> Usage:
    """In text that the model itself would write.

    The product of a history's probabilities, which is the usual stand-in, is far off for a Kneser-Ney model, whose
    lower orders are not the marginals of the higher ones.
    """
    visits = np.zeros(model.nodes_of_order(model.order).start)
    visits[ROOT] = 1
    mean = np.zeros_like(visits)
    for step in range(model.order + _SETTLED_STEPS):
        visits = _visits_after(model, _uses(model, _reach(model, visits)))
        if step >= model.order:
            mean += visits / _SETTLED_STEPS
    return Usage(mean, _uses(model, _reach(model, mean)))


def usage_without(model: NgramModel, usage: Usage, is_kept: np.ndarray) -> Usage:
    """For the nodes that are kept. What used another now uses its longest suffix among them."""

    def passed_down(counts: Floats, highest_order: int) -> Floats:
        counts = counts.copy()
        for order in range(highest_order, 1, -1):
            nodes = model.nodes_of_order(order)
            _add_to_suffixes(model, nodes, np.where(is_kept[nodes], 0, counts[nodes]), counts)
        return counts[is_kept[: len(counts)]]

    return Usage(passed_down(usage.visits, model.order - 1), passed_down(usage.uses, model.order))


def _backoff_counts(model: NgramModel, usage: Usage) -> Floats:
    """By context, how many of the words that come to it are not among its n-grams."""
    counts = usage.visits.copy()
    for order in range(model.order - 1, -1, -1):
        nodes = model.nodes_of_order(order)
        counts[nodes] -= sums_by_context(model, order + 1, usage.uses[model.nodes_of_order(order + 1)])
        if order:
            _add_to_suffixes(model, nodes, counts[nodes], counts)
    return np.maximum(counts, 0)


def _corrected(probs: Floats, reach: Floats, wanted: Floats, given: Floats) -> Floats:
    """One step of iterative scaling: by the ratio of the wanted counts to those that the model gives."""
    prior = _DAMPING * reach * probs + _TINY
    return probs * ((wanted + prior) / (given + prior))


def _lists_every_word(model: NgramModel, order: int) -> np.ndarray:
    """By context, whether its n-grams of this order leave no word to back off for. So it is at the root."""
    is_predicted = model.last_words[model.nodes_of_order(order)] != model.bos
    return sums_by_context(model, order, is_predicted) == len(model.words) - 1


def fit_to_usage(model: NgramModel, wanted: Usage, steps: int) -> None:
    """Lower the KL divergence from the source of the counts to the model, in place, by iterative scaling.

    At the optimum each n-gram, and each back-off, is used as often under the model as in the counts.
    """
    wanted_backoffs = _backoff_counts(model, wanted)
    for _ in range(steps):
        reach = _reach(model, wanted.visits)
        given = Usage(wanted.visits, _uses(model, reach))
        given_backoffs = _backoff_counts(model, given)
        for order in range(1, model.order + 1):
            nodes, contexts = model.nodes_of_order(order), model.nodes_of_order(order - 1)
            parents, probs = model.parents[nodes], probabilities(model.log_probs[nodes])
            rest = unlisted_mass(model, order, probs)
            rest = _corrected(rest, reach[contexts], wanted_backoffs[contexts], given_backoffs[contexts])
            rest[_lists_every_word(model, order)] = 0  # or correcting would make a real loss of its rounding
            probs = _corrected(probs, reach[parents], wanted.uses[nodes], given.uses[nodes])
            sums = sums_by_context(model, order, probs) + rest
            model.log_probs[nodes] = np.maximum(np.log(probs / sums[parents - contexts.start]), LOG_ZERO)
            if order > 1:
                fit_backoffs(model, order)
