"""Sampling sentences from a model."""

from collections.abc import Iterator, Sequence

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.network.stepper import NetworkStepper

_SENTENCES_AT_ONCE = 32
_MAX_UNITS_IN_A_WORD = 30  # on average, in a sentence that is not cut short


def _draw(log_probs: Floats, rng: np.random.Generator) -> Ints:
    """[N, V] -> [N] ids. The Gumbel-max trick needs no normalising after some ids have been ruled out."""
    return (log_probs + rng.gumbel(size=log_probs.shape)).argmax(axis=1)


def sample_ids(
    stepper: NetworkStepper, count: int, max_ids: int, rng: np.random.Generator, forbidden_ids: Sequence[int] = ()
) -> Iterator[list[int]]:
    """`count` sentences, in reading order and without `</s>`."""
    for first in range(0, count, _SENTENCES_AT_ONCE):
        sentences: list[list[int]] = [[] for _ in range(min(_SENTENCES_AT_ONCE, count - first))]
        unfinished = np.arange(len(sentences))
        states = stepper.start().take(np.zeros_like(unfinished))
        for _ in range(max_ids):
            log_probs = stepper.distributions(states)
            log_probs[:, list(forbidden_ids)] = -np.inf
            ids = _draw(log_probs, rng)
            goes_on = np.flatnonzero(ids != stepper.end_id)
            if not len(goes_on):
                break
            unfinished, ids = unfinished[goes_on], ids[goes_on]
            for sentence, index in zip(unfinished.tolist(), ids.tolist()):
                sentences[sentence].append(index)
            states = stepper.advance(states.take(goes_on), ids)
        yield from sentences


def generate(model: Network, count: int, max_words: int, seed: int) -> Iterator[list[str]]:
    """The unknown word is never drawn, since it would tell a reader nothing."""
    tokenizer, rng = model.tokenizer, np.random.default_rng(seed)
    max_ids = max_words if tokenizer.has_word_units else max_words * _MAX_UNITS_IN_A_WORD
    for ids in sample_ids(
        NetworkStepper(model.scorer, normalize=False), count, max_ids, rng, tokenizer.unspeakable_ids()
    ):
        as_drawn = tokenizer.in_reading_order(tokenizer.decode(ids))
        yield tokenizer.in_reading_order(as_drawn[:max_words])
