"""A linear mixture of back-off models as one back-off model.

The mixture lists every n-gram that any of them lists, with its exact mixed probability. Other n-grams back off, which
is close to the mixture but not equal to it. A model gives no probability to words that only the others have.
"""

from collections.abc import Sequence

import numpy as np

from rnnlm.arrays import Floats, Ints, keys_of, mixture_weights
from rnnlm.formats.arpa import LOG_ZERO
from rnnlm.formats.symbols import EOS
from rnnlm.ngram.model import ABSENT, ROOT, NgramModel, sorted_set
from rnnlm.ngram.normalizing import fit_backoffs, probabilities, renormalize


def _union(models: Sequence[NgramModel]) -> NgramModel:
    """A model with all their words and n-grams, whose values are yet to be set."""
    words = list(dict.fromkeys(word for model in models for word in model.words))
    ids = {word: index for index, word in enumerate(words)}
    new_ids = [np.array([ids[word] for word in model.words]) for model in models]
    new_nodes = [np.full(len(model.keys), ROOT, np.int32) for model in models]
    keys: list[Ints] = [np.array([ABSENT])]
    highest_order = max(model.order for model in models)
    for order in range(1, highest_order + 1):
        new_keys = {}
        for index, model in enumerate(models):
            if order <= model.order:
                nodes = model.nodes_of_order(order)
                new_keys[index] = keys_of(
                    new_nodes[index][model.parents[nodes]], new_ids[index][model.last_words[nodes]]
                )
        level, first_node = sorted_set(list(new_keys.values())), sum(map(len, keys))
        if order < highest_order:
            for index, some in new_keys.items():
                new_nodes[index][models[index].nodes_of_order(order)] = first_node + np.searchsorted(level, some)
        keys.append(level)
    zeros = np.zeros(sum(map(len, keys)), np.float32)
    return NgramModel(words, highest_order, np.concatenate(keys), zeros, zeros)


def _probabilities_in(union: NgramModel, model: NgramModel) -> Floats:
    """What the model gives to each n-gram of the union, by node."""
    own_ids = np.array([model.ids.get(word, ABSENT) for word in union.words])
    states, probs = np.full(len(union.keys), ROOT, np.int32), np.zeros(len(union.keys), np.float32)
    for order in range(1, union.order + 1):
        for nodes in union.batches_of_order(order):
            scores, states[nodes] = model.step(states[union.parents[nodes]], own_ids[union.last_words[nodes]])
            probs[nodes] = np.exp(scores)
    return probs


def mix(models: Sequence[NgramModel], weights: Sequence[float] | Floats) -> NgramModel:
    """`weights` sum to one. The words come in the order in which the models, one after another, first have them."""
    mixed = _union(models)
    probs = sum(weight * _probabilities_in(mixed, model) for model, weight in zip(models, weights, strict=True))
    with np.errstate(divide="ignore"):
        mixed.log_probs[ROOT + 1 :] = np.maximum(np.log(probs), LOG_ZERO)[ROOT + 1 :]
    for order in range(2, mixed.order + 1):
        fit_backoffs(mixed, order)
    renormalize(mixed)  # since a model from elsewhere may not have summed to one
    return mixed


def best_weights(models: Sequence[NgramModel], sentences: Sequence[Sequence[str]]) -> Floats:
    """The weights of the mixture that predicts the sentences best. Words that no model has are left out."""
    spoken = [word for words in sentences for word in (*words, EOS)]
    probs = np.stack([probabilities(model.score_sentences(sentences)) for model in models])
    has_word = np.array([[word in model.ids for word in spoken] for model in models])
    probs[~has_word] = 0
    return mixture_weights(probs[:, probs.any(axis=0)])
