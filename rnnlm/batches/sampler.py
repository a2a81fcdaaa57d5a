"""Importance sampling of the words whose scores stand in for the whole vocabulary's.

A word w enters a set with a known probability pi(w), so the sum over the set of f(w) / pi(w) is an unbiased estimate of
the sum of f over the vocabulary. The cost of a draw does not grow with the vocabulary.
"""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.batches.pieces import Minibatch
from rnnlm.formats.sampling_lm import SamplingLm
from rnnlm.formats.symbols import SpecialIds

_UNIFORM_MASS = 0.05  # keeps every 1 / pi bounded
_SPECIAL_SYMBOL_PROB = 1e-5


@dataclass(frozen=True)
class Samples:
    """One set of K distinct words, in rising order, for each group of consecutive positions."""

    words: Ints  # [groups, K]
    inverse_probs: Floats  # [groups, K]


def distinct(values: Ints) -> Ints:
    """`np.unique`, whose hashing is several times slower than this sort at the sizes of a minibatch."""
    values = np.sort(values, axis=None)
    return values[np.diff(values, prepend=-1) != 0]


def _find(sorted_keys: Ints, keys: Ints) -> Ints:
    """Where each key is, or -1."""
    found = np.searchsorted(sorted_keys, keys)
    return np.where(np.append(sorted_keys, -1)[found] == keys, found, -1)


class Sampler:
    def __init__(self, lm: SamplingLm, special: SpecialIds) -> None:
        self._lm = lm
        self._special = special
        unigram = lm.unigram.astype(np.float64) + _UNIFORM_MASS / (len(lm.unigram) - 1)
        unigram[[0, special.bos, special.brk]] = 0, _SPECIAL_SYMBOL_PROB, _SPECIAL_SYMBOL_PROB
        self._unigram = unigram / unigram.sum()
        self._cumulative = np.cumsum(self._unigram)
        self._by_falling_prob = np.argsort(-self._unigram, kind="stable")
        # For each order, the states' keys in sorted order, and the state of each key.
        self._state_index: list[tuple[Ints, Ints]] = []
        for states in lm.states:
            shorter = self._states_of(list(states.histories.T[:0:-1]))
            keys = (shorter[-1] * len(unigram) if shorter else 0) + states.histories[:, 0]
            order = np.argsort(keys, kind="stable")
            self._state_index.append((keys[order], np.append(order, -1)))

    @property
    def num_words(self) -> int:
        """How many words can be drawn: all but id 0."""
        return len(self._unigram) - 1

    def _states_of(self, history: list[Ints]) -> list[Ints]:
        """From the words of many histories, newest first and 0 for none, to their state (or -1) of each order."""
        states: list[Ints] = []
        for words, (keys, state_of_key) in zip(history, self._state_index):
            shorter = states[-1] if states else 0 * words
            found = _find(keys, shorter * len(self._unigram) + words)
            states.append(np.where(shorter < 0, -1, state_of_key[found]))
        return states

    def sample(self, batch: Minibatch, group_size: int, set_size: int, rng: np.random.Generator) -> Samples:
        """`set_size` counts a group's targets, which are always in its set, and must exceed their number."""
        history = [batch.inputs]
        while len(history) < len(self._lm.states):
            older = np.roll(history[-1], 1, axis=0)
            older[0] = 0
            history.append(np.where(np.isin(history[-1], (0, self._special.bos, self._special.brk)), 0, older))
        states = self._states_of(history)
        sets = []
        for start in range(0, len(batch.inputs), group_size):
            group = slice(start, start + group_size)
            proposal = self._proposal([order[group].ravel() for order in states], batch.weights[group].ravel())
            sets.append(self._draw(distinct(batch.targets[group]), *proposal, set_size, rng))
        words, probs = map(np.stack, zip(*sets))
        return Samples(words, (1 / probs).astype(np.float32))

    def _proposal(self, states_by_order: list[Ints], weights: Floats) -> tuple[float, Ints, Floats]:
        """The sum of weight x P(w | history) over positions: a multiple of the unigram, plus masses for some words."""
        weights = weights.astype(np.float64)
        words: list[Ints] = [np.zeros(0, np.int64)]
        masses: list[Floats] = [np.zeros(0)]
        for states, of_position in reversed(list(zip(self._lm.states, states_by_order))):
            known = of_position >= 0
            used = distinct(of_position[known])
            entries = states.entries.take(used)
            state_weights = np.bincount(np.searchsorted(used, of_position[known]), weights[known], len(used))
            words.append(entries.columns)
            masses.append(entries.values * state_weights[entries.row_of_entries()])
            weights[known] *= states.backoffs[of_position[known]]
        return float(weights.sum()) or 1.0, np.concatenate(words), np.concatenate(masses)

    def _draw(
        self, targets: Ints, unigram_mass: float, words: Ints, masses: Floats, size: int, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Systematic sampling: pi is 1 for targets and min(1, a x mass) for the rest, and sums to `size`."""
        # Only these words need to be looked at one by one. No other can reach pi = 1; they are the tail.
        listed = distinct(np.concatenate([targets, words, self._by_falling_prob[:size]]))
        mass = unigram_mass * self._unigram[listed] + np.bincount(np.searchsorted(listed, words), masses, len(listed))
        tail_mass = unigram_mass * max(0.0, 1 - self._unigram[listed].sum())
        mass[np.searchsorted(listed, targets)] = np.inf

        falling = np.sort(mass)[::-1][len(targets) :]
        slots = size - len(targets)
        # scales[k] is the value of a if exactly the k largest masses are capped at 1.
        scales = (slots - np.arange(slots)) / (np.cumsum(falling[::-1])[::-1][:slots] + tail_mass)
        scale = scales[np.argmax(scales * falling[:slots] <= 1)]
        probs = np.minimum(1, scale * mass)
        is_certain = probs == 1

        edges = np.cumsum(np.where(is_certain, 0, probs))
        points = rng.random() + np.arange(size - np.count_nonzero(is_certain))
        chosen = np.append(np.flatnonzero(is_certain), np.searchsorted(edges, points[points < edges[-1]], "right"))
        tail = self._tail_words(listed, (points[points >= edges[-1]] - edges[-1]) / (scale * unigram_mass))
        drawn = np.append(listed[chosen], tail)
        order = np.argsort(drawn)
        return drawn[order], np.append(probs[chosen], scale * unigram_mass * self._unigram[tail])[order]

    def _tail_words(self, listed: Ints, points: Floats) -> Ints:
        """The words at `points` along the cumulative unigram, once the `listed` words are taken out of it."""
        removed = np.cumsum(self._unigram[listed])
        skipped = np.append(0, removed)[np.searchsorted(self._cumulative[listed] - removed, points, "right")]
        return np.minimum(np.searchsorted(self._cumulative, points + skipped, "right"), self.num_words)
