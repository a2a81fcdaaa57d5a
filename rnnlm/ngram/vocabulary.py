"""Changing the words of a back-off model."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rnnlm.formats.arpa import Ngrams
from rnnlm.formats.symbols import BOS, EOS
from rnnlm.ngram.model import ABSENT, NgramModel
from rnnlm.ngram.normalizing import renormalize


def restrict(model: NgramModel, words: Iterable[str], unknown: str | None = None) -> NgramModel:
    """The model over those of `words` that it has, and the sentence marks. Its unknown word is respelt `unknown`."""
    wanted = {BOS, EOS, *words}
    spellings = {index: word for index, word in enumerate(model.words) if word in wanted}
    if unknown is not None and model.unknown_id(unknown) != ABSENT:
        spellings[model.unknown_id(unknown)] = unknown
    new_ids = np.full(len(model.words), ABSENT, np.int32)
    new_ids[list(spellings)] = np.arange(len(spellings))
    orders = []
    for ngrams in model.all_ngrams():
        ids = new_ids[ngrams.ids]
        orders.append(replace(ngrams, ids=ids).take((ids != ABSENT).all(axis=1)))
    restricted = NgramModel.from_ngrams(list(spellings.values()), orders)
    renormalize(restricted)
    return restricted


def with_rare_words(model: NgramModel, words: list[str], unknown: str) -> NgramModel:
    """The new `words` share half of the unknown word's 1-gram. The other half is for words that the text lacks."""
    unigrams, *longer = model.all_ngrams()
    log_probs = unigrams.log_probs.copy()
    log_probs[model.ids[unknown]] -= np.log(2)
    each = np.full(len(words), log_probs[model.ids[unknown]] - np.log(len(words)), np.float32)
    added = Ngrams(len(model.words) + np.arange(len(words), dtype=np.int32)[:, None], each, np.zeros_like(each))
    unigrams = Ngrams.joined([replace(unigrams, log_probs=log_probs), added], 1)
    extended = NgramModel.from_ngrams(model.words + words, [unigrams, *longer])
    renormalize(extended)
    return extended
