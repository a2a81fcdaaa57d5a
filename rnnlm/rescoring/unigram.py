"""A model's unigram: how likely it finds each word, on average over all contexts.

A recogniser's score already favours frequent words, so a model that is added to it counts a word's frequency twice.
Taking part of the unigram out again leaves what the context says. It is found from the model and not from counts, since
only a working directory has those.
"""

from itertools import islice

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.usage import expected_usage
from rnnlm.scoring.sampling import sampled_steps
from rnnlm.scoring.scorer import Scorer

# Each context gives the probability of every word, so a few thousand do as well as the training text's counts.
_SAMPLED_TEXTS = 64
_IDS_IN_A_TEXT = 32
_LEAST_PROBABILITY = 1e-12


def unigram_of_network(scorer: Scorer) -> Floats:
    """[V] log-probabilities by id, in text that the network writes. It is the same text every time."""
    steps = islice(sampled_steps(scorer, _SAMPLED_TEXTS, np.random.default_rng(0)), _IDS_IN_A_TEXT)
    probabilities = np.mean([step.mean_probabilities() for step in steps], axis=0, dtype=np.float64)
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))


def unigram_of_ngram(model: NgramModel) -> Floats:
    """The same by word id. Kneser-Ney's 1-grams will not do, since they count a word's contexts and not its uses."""
    uses = expected_usage(model).uses
    probabilities = np.bincount(model.last_words[1:], uses[1:], len(model.words))  # node 0 has no word
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
