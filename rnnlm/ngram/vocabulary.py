"""Cutting a back-off model down to the words that a recogniser has."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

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
