"""Sampling sentences from a model."""

from collections.abc import Iterator

import numpy as np

from rnnlm.scoring.text_scorer import TextScorer

_SENTENCES_AT_ONCE = 32


def generate(model: TextScorer, count: int, max_words: int, seed: int) -> Iterator[list[str]]:
    """The unknown word is never drawn, since it would tell a reader nothing."""
    scorer, vocabulary, rng = model.scorer, model.encoder.vocabulary, np.random.default_rng(seed)
    unspeakable = model.unspeakable_ids()
    for first in range(0, count, _SENTENCES_AT_ONCE):
        sentences: list[list[str]] = [[] for _ in range(min(_SENTENCES_AT_ONCE, count - first))]
        unfinished, contexts = np.arange(len(sentences)), scorer.start(False).expand(len(sentences), -1)
        while len(unfinished) and len(sentences[unfinished[0]]) < max_words:
            scores = scorer.distributions(contexts)
            scores[:, unspeakable] = -np.inf
            words = (scores + rng.gumbel(size=scores.shape)).argmax(1)
            goes_on = np.flatnonzero(words != vocabulary.special.eos)
            unfinished, words = unfinished[goes_on], words[goes_on]
            for sentence, word in zip(unfinished, words):
                sentences[sentence].append(vocabulary.words[word])
            contexts = scorer.advance(contexts[goes_on.tolist()], words, False)
        yield from (sentence[::-1] if model.encoder.reverse else sentence for sentence in sentences)
