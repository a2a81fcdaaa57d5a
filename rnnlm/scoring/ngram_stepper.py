"""A back-off n-gram model behind the interface that searches use."""

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.symbols import END
from rnnlm.ngram.model import NgramModel
from rnnlm.scoring.stepper import States


class NgramStepper:
    """Ids are positions in `words`. One that the model lacks is its unknown word, or impossible if it has none."""

    end_id = END

    def __init__(self, model: NgramModel, words: list[str], unknown: str | None = None) -> None:
        self._model = model
        self._ids = np.append(model.ids_of(words, unknown), model.eos)  # END, which is -1, finds the last

    def start(self) -> States:
        return States((np.array([self._model.start]),))

    def advance(self, states: States, ids: Ints) -> States:
        return States((self._model.step(states.arrays[0], self._ids[ids])[1],))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        return self._model.look_up(states.arrays[0][rows], self._ids[ids])[0]
