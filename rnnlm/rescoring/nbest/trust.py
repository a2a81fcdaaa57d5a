"""How far a model is trusted with an utterance.

A model of other text than the speech replaces right words by those that it knows. It gives itself away: its contexts
predict the words hardly better than their frequencies do, and it has never seen many of them.
"""

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.rescoring.nbest.score_kinds import Kind

# All in nats. The benchmark's panel measures these.
_COST_OF_AN_UNSEEN_WORD = 6
_COST_OF_THE_END = 3  # which the model's score has in it, and the unigram's has not
# The fit at which trust begins, and that at which it is whole.
_USUAL_FITS = -1.0, 0.0
# Whisper, which ranks by the mean, knows the language better than a model that fits only loosely. And ranks do not say
# how sure the recogniser was.
_STRICT_FITS = 0.5, 2.0


def trust_in_lists(gains: Floats, num_unseen: Ints, num_words: Ints, offsets: Ints, kind: Kind) -> Floats:
    """[lists] from 0 to 1. `gains` [H] are the model's scores less its unigram's."""
    fits = (gains + _COST_OF_THE_END - _COST_OF_AN_UNSEEN_WORD * num_unseen) / (num_words + 1)
    least, enough = _USUAL_FITS if kind is Kind.SUMS else _STRICT_FITS
    return np.clip((np.maximum.reduceat(fits, offsets[:-1]) - least) / (enough - least), 0, 1)
