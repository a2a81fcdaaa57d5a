"""Sampling sentences from a model."""

from collections.abc import Iterator

import numpy as np

from rnnlm.scoring.text_scorer import TextScorer

_SENTENCES_AT_ONCE = 32


def generate(model: TextScorer, count: int, max_words: int, seed: int) -> Iterator[list[str]]:
    """The unknown word is never drawn, since it would tell a reader nothing."""
    stepper, tokenizer, rng = model.stepper(normalize=False), model.tokenizer, np.random.default_rng(seed)
    unspeakable = tokenizer.unspeakable_ids()
    for first in range(0, count, _SENTENCES_AT_ONCE):
        sentences: list[list[int]] = [[] for _ in range(min(_SENTENCES_AT_ONCE, count - first))]
        unfinished = np.arange(len(sentences))
        states = stepper.start().take(np.zeros_like(unfinished))
        while len(unfinished) and len(sentences[unfinished[0]]) < max_words:
            scores = stepper.distributions(states)
            scores[:, unspeakable] = -np.inf
            ids = (scores + rng.gumbel(size=scores.shape)).argmax(1)
            goes_on = np.flatnonzero(ids != stepper.end_id)
            unfinished, ids = unfinished[goes_on], ids[goes_on]
            for sentence, index in zip(unfinished, ids):
                sentences[sentence].append(index)
            states = stepper.advance(states.take(goes_on), ids)
        yield from map(tokenizer.decode, sentences)
