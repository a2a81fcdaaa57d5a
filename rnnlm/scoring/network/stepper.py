"""The `Stepper` of a neural model, over its own ids."""

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.stepper import States

_SCORES_AT_ONCE = 2048  # so that the gathered vectors stay in the cache
_SHARE_WORTH_SCORING_ALL = 0.15  # one product with every vector is quicker than gathering more than this share


class NetworkStepper:
    """A state is the network's output [D], its ln Z (or 0, for raw scores), and what the network remembers [S]."""

    def __init__(self, scorer: Scorer, normalize: bool) -> None:
        self._scorer = scorer
        self._normalize = normalize
        self.end_id = scorer.special.eos

    @staticmethod
    def state_of(output: Floats, log_normalizer: float, memory: Floats) -> States:
        """From [D] and [1, S]."""
        return States((output[None], np.array([log_normalizer], np.float32), memory))

    def start(self) -> States:
        return self._after(self._scorer.backend.initial_state(1), np.array([self._scorer.special.bos]))

    def advance(self, states: States, ids: Ints) -> States:
        if not len(ids):
            return states
        _, _, memory = states.arrays
        return self._after(memory, ids)

    def _after(self, memory: Floats, ids: Ints) -> States:
        (outputs,), memory = self._scorer.backend.advance(ids[None], memory)
        log_normalizers = self._scorer.log_normalizers(outputs) if self._normalize else np.zeros(len(ids), np.float32)
        return States((outputs, log_normalizers, memory))

    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        outputs, log_normalizers, _ = states.arrays
        if len(states) == 1 and len(ids) > _SHARE_WORTH_SCORING_ALL * len(self._scorer.vectors):
            return self._scorer.backend.all_scores(outputs)[0, ids].astype(np.float64) - log_normalizers
        raw = np.zeros(len(rows))
        for start in range(0, len(rows), _SCORES_AT_ONCE):
            some = slice(start, start + _SCORES_AT_ONCE)
            raw[some] = self._scorer.raw_scores(outputs[rows[some]], ids[some])
        return raw - log_normalizers[rows]

    def distributions(self, states: States) -> Floats:
        """[N, V] normalised scores of every next id."""
        outputs, _, _ = states.arrays
        return self._scorer.distributions(outputs)
