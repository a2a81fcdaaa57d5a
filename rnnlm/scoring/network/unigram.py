"""A network's unigram: how likely it finds each word, on average over all contexts.

A recogniser's score already favours frequent words, so a model that is added to it counts a word's frequency twice.
Taking part of the unigram out again leaves what the context says. It is found from the model and not from counts, since
only a working directory has those.
"""

from itertools import islice

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.scoring.network.sampling import sampled_steps
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.stepper import Stepper
from rnnlm.text.mistakes import look_unsegmented
from rnnlm.text.tokenizer import Tokenizer

# Each context gives the probability of every word, so a few thousand do as well as the training text's counts.
_SAMPLED_TEXTS = 64
_IDS_IN_A_TEXT = 32
_LEAST_PROBABILITY = 1e-12
_CONTEXTS_OF_A_SPELT_WORD = 12
_FREQUENT_WORDS = 2000
_WORDS_AT_ONCE = 2048


def unigram_of_ids(scorer: Scorer) -> Floats:
    """[V] log-probabilities by id, in text that the network writes. It is the same text every time."""
    steps = islice(sampled_steps(scorer, _SAMPLED_TEXTS, np.random.default_rng(0)), _IDS_IN_A_TEXT)
    probabilities = np.mean([step.mean_probabilities() for step in steps], axis=0, dtype=np.float64)
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


def contexts_for_spelt_words(tokenizer: Tokenizer) -> list[str]:
    """Typical words of a model of smaller units, or none if its words are whole phrases, as in Chinese."""
    frequent = tokenizer.known_words[:_FREQUENT_WORDS]
    if tokenizer.has_word_units or not frequent or look_unsegmented(frequent):
        return []
    # By Zipf's law, ranks that rise geometrically stand for equal shares of the text.
    ranks = np.geomspace(1, len(frequent), _CONTEXTS_OF_A_SPELT_WORD).round().astype(int)
    return [frequent[rank - 1] for rank in ranks]


def unigram_of_spelt_words(stepper: Stepper, num_contexts: int, num_words: int) -> Floats:
    """The log of each word's mean probability after one of the contexts. The stepper's ids are those, then the words.

    The sum of its units' unigrams will not do. It leaves in the model's errors of spelling, which this one cancels.
    """
    rows, means = np.arange(num_contexts), np.zeros(num_words)
    states = stepper.advance(stepper.start().take(np.zeros_like(rows)), rows)
    for start in range(0, num_words, _WORDS_AT_ONCE):
        some = np.arange(start, min(num_words, start + _WORDS_AT_ONCE))
        scores = stepper.scores(states, np.repeat(rows, len(some)), np.tile(num_contexts + some, len(rows)))
        means[some] = np.logaddexp.reduce(scores.reshape(len(rows), -1)) - np.log(len(rows))
    return means
