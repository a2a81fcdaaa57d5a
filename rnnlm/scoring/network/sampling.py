"""Much text from a model, quickly, for those that need a sample of what it knows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError
from rnnlm.scoring.network.scorer import Scorer

_COLUMNS_IN_A_GROUP = 128


def exponentiate(scores: Floats) -> tuple[Floats, Floats]:
    """[N, V] raw scores -> in place, [N, V] multiples of the probabilities, and their [N] sums.

    Most callers can do without dividing by the sums, which would be one more pass.
    """
    highest = scores.max(axis=1, keepdims=True)
    if not np.isfinite(highest).all():
        raise RnnlmError("the model's scores are not finite, so its training diverged; train it again.")
    scores -= highest
    terms = np.exp(scores, out=scores)
    return terms, np.einsum("nv->n", terms)  # which is three times as quick as `sum`


def _draw_by_running_sum(weights: Floats, rng: np.random.Generator) -> Ints:
    cumulative = weights.cumsum(axis=1, dtype=np.float64)
    return np.count_nonzero(cumulative <= rng.random((len(weights), 1)) * cumulative[:, -1:], axis=1)


def draw_columns(weights: Floats, rng: np.random.Generator) -> Ints:
    """[N, V] -> [N] one column of each row. First a group and then one of it, since a running sum of all is slow."""
    num_columns = weights.shape[1]
    of_groups = np.add.reduceat(weights, np.arange(0, num_columns, _COLUMNS_IN_A_GROUP), axis=1)
    members = _draw_by_running_sum(of_groups, rng)[:, None] * _COLUMNS_IN_A_GROUP + np.arange(_COLUMNS_IN_A_GROUP)
    of_members = np.take_along_axis(weights, np.minimum(members, num_columns - 1), axis=1)
    of_members[members >= num_columns] = 0
    return members[:, 0] + _draw_by_running_sum(of_members, rng)


class ParallelTexts:
    """N texts that a network reads side by side. After `</s>` a text goes on with a new sentence."""

    def __init__(self, scorer: Scorer, count: int) -> None:
        self._scorer = scorer
        self._initial_state = self._state = scorer.backend.initial_state(count)
        self.append(np.full(count, scorer.special.eos))

    def append(self, ids: Ints) -> None:
        """Afterwards `outputs` is the [N, D] from which the next ids are predicted."""
        has_ended = ids == self._scorer.special.eos
        inputs = np.where(has_ended, self._scorer.special.bos, ids)
        state = np.where(has_ended[:, None], self._initial_state, self._state)
        (self.outputs,), self._state = self._scorer.backend.advance(inputs[None], state)


@dataclass(frozen=True)
class SampledStep:
    """One position of N texts."""

    outputs: Floats  # [N, D]
    terms: Floats  # [N, V] and
    sums: Floats  # [N], as from `exponentiate`
    ids: Ints  # [N] those that were drawn

    def mean_probabilities(self) -> Floats:
        """[V] over the texts."""
        return (1 / self.sums) @ self.terms / len(self.sums)


def sampled_steps(scorer: Scorer, num_texts: int, rng: np.random.Generator) -> Iterator[SampledStep]:
    """Write several texts side by side, without end."""
    texts = ParallelTexts(scorer, num_texts)
    while True:
        scores = scorer.backend.all_scores(texts.outputs)
        scores[:, 0] = -np.inf
        terms, sums = exponentiate(scores)
        step = SampledStep(texts.outputs, terms, sums, draw_columns(terms, rng))
        yield step
        texts.append(step.ids)
