"""Pruning a back-off model to a size, by relative entropy."""

from collections.abc import Callable

import numpy as np

from rnnlm.arrays import Floats, keys_of
from rnnlm.errors import RnnlmError
from rnnlm.ngram.model import ROOT, NgramModel
from rnnlm.ngram.normalizing import fit_backoffs, lower_probabilities, probabilities, unlisted_mass
from rnnlm.ngram.usage import Usage, expected_usage, fit_to_usage, usage_without

# What an n-gram is worth depends on which others are left, so a model shrinks in rounds.
_SHARE_KEPT_IN_A_ROUND = 0.6
_FITTING_STEPS, _LAST_FITTING_STEPS = 1, 4


def _losses(model: NgramModel, usage: Usage) -> Floats:
    """By node, how far the relative entropy would rise without that n-gram alone (Stolcke, 1998)."""
    losses = np.full(len(model.keys), np.inf)
    for order in range(2, model.order + 1):
        nodes = model.nodes_of_order(order)
        contexts = model.parents[nodes] - model.nodes_of_order(order - 1).start
        probs, lower = probabilities(model.log_probs[nodes]), lower_probabilities(model, nodes)
        rest, lower_rest = (unlisted_mass(model, order, values)[contexts] for values in (probs, lower))
        backoffs_without = (rest + probs) / (lower_rest + lower)
        divergences = probs * np.log(probs / lower / backoffs_without)
        divergences += rest * np.log(rest / lower_rest / backoffs_without)
        losses[nodes] = usage.uses[nodes] / probs * divergences
    # An n-gram has to outlast those of which it is the context or the suffix.
    for order in range(model.order, 2, -1):
        nodes = model.nodes_of_order(order)
        of_longer = losses[nodes].copy()
        np.maximum.at(losses, model.parents[nodes], of_longer)
        np.maximum.at(losses, model.suffixes[nodes], of_longer)
    return losses


def _best(losses: Floats, count: int) -> np.ndarray:
    """Which nodes have the `count` greatest. Of equal ones the first win, and so the shorter n-grams."""
    threshold = np.partition(losses, -count)[-count]
    is_kept = losses > threshold
    is_kept[np.flatnonzero(losses == threshold)[: count - np.count_nonzero(is_kept)]] = True
    return is_kept


def _only(model: NgramModel, is_kept: np.ndarray) -> NgramModel:
    """The model of the nodes that are kept, with new back-off weights."""
    new_nodes = np.cumsum(is_kept) - 1
    keys = keys_of(new_nodes[model.parents[is_kept]], model.last_words[is_kept])
    keys[ROOT] = model.keys[ROOT]
    smaller = NgramModel(model.words, model.order, keys, model.log_probs[is_kept], model.backoffs[is_kept])
    for order in range(2, smaller.order + 1):
        fit_backoffs(smaller, order)
    return smaller


def check_room_for_words(num_words: int, max_ngrams: int) -> None:
    if max_ngrams < num_words:
        raise RnnlmError(f"the {num_words:,} words alone are more than {max_ngrams:,} n-grams; raise --max-ngrams.")


def prune(model: NgramModel, max_ngrams: int, on_progress: Callable[[float], None] = lambda share: None) -> NgramModel:
    """Every word stays. The n-grams that stay are fitted again, to make up for those that go."""
    check_room_for_words(len(model.words), max_ngrams)
    if len(model) <= max_ngrams:
        return model
    on_progress(0)
    usage, surplus = expected_usage(model), len(model) - max_ngrams
    while len(model) > max_ngrams:
        size = max(max_ngrams, int(len(model) * _SHARE_KEPT_IN_A_ROUND))
        is_kept = _best(_losses(model, usage), size + 1)  # and the root
        model, usage = _only(model, is_kept), usage_without(model, usage, is_kept)
        fit_to_usage(model, usage, _FITTING_STEPS if size > max_ngrams else _LAST_FITTING_STEPS)
        on_progress(1 - (len(model) - max_ngrams) / surplus)
    return model
