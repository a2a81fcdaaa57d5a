"""Importance sampling of the words whose scores stand in for the whole vocabulary's.

A word w enters a set with a known probability pi(w), so the sum over the set of f(w) / pi(w) is an unbiased estimate of
the sum of f over the vocabulary. The cost of a draw does not grow with the vocabulary.
"""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.batches.pieces import Minibatch
from rnnlm.formats.kaldi.sampling_lm import SamplingLm
from rnnlm.formats.symbols import SpecialIds

_UNIFORM_MASS = 0.05  # keeps every 1 / pi bounded
_SPECIAL_SYMBOL_PROB = 1e-5
_NO_STATE = -1


@dataclass(frozen=True)
class Samples:
    """One set of K distinct words, in rising order, for each group of positions."""

    words: Ints  # [groups, K]
    inverse_probs: Floats  # [groups, K]
    are_by_rows: bool = False  # whether a group is some rows of the minibatch; Kaldi's are consecutive times


def distinct(values: Ints) -> Ints:
    """`np.unique`, whose hashing is several times slower than this sort at the sizes of a minibatch."""
    values = np.sort(values, axis=None)
    return values[np.diff(values, prepend=-1) != 0]


def smoothed_unigram(lm: SamplingLm, special: SpecialIds) -> Floats:
    """[V], in which every id but 0 has a chance."""
    unigram = lm.unigram.astype(np.float64) + _UNIFORM_MASS / (len(lm.unigram) - 1)
    unigram[0] = 0
    unigram[[special.bos, special.brk]] = _SPECIAL_SYMBOL_PROB
    return unigram / unigram.sum()


def scale_for(falling_masses: Floats, tail_mass: float, count: int) -> float:
    """The scale at which min(1, scale x mass), over these words and the tail's, sums to `count`."""
    mass_from_here_on = np.cumsum(falling_masses[::-1])[::-1][:count] + tail_mass
    # scales[k] is the answer if exactly the k largest masses are capped at 1.
    scales = (count - np.arange(count)) / mass_from_here_on
    needs_no_more_caps = scales * falling_masses[:count] <= 1
    return scales[np.argmax(needs_no_more_caps)]


class _StateIndex:
    """Finds states by their integer keys."""

    def __init__(self, keys: Ints) -> None:
        order = np.argsort(keys, kind="stable")
        # A last key that is larger than any other gives every search a place to land.
        self._keys = np.append(keys[order], np.iinfo(np.int64).max)
        self._states = np.append(order, _NO_STATE)

    def find(self, keys: Ints) -> Ints:
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._states[places], _NO_STATE)


@dataclass(frozen=True)
class _Proposal:
    """The sum over some positions of weight x P(w | history): a multiple of the unigram, plus masses for some words."""

    unigram_mass: float
    words: Ints  # a word may occur several times
    masses: Floats


class Sampler:
    def __init__(self, lm: SamplingLm, special: SpecialIds) -> None:
        self._lm = lm
        self._special = special
        self._unigram = smoothed_unigram(lm, special)
        self._cumulative = np.cumsum(self._unigram)
        self._by_falling_prob = np.argsort(-self._unigram, kind="stable")
        self._indexes: list[_StateIndex] = []  # for histories of 1, 2, ... words
        for states in lm.states:
            oldest, *newer = states.histories.T
            shorter_states = self._states_of(newer[::-1])
            self._indexes.append(_StateIndex(self._keys(shorter_states, oldest)))

    @property
    def num_words(self) -> int:
        """How many words can be drawn: all but id 0."""
        return len(self._unigram) - 1

    def sample(self, batch: Minibatch, group_size: int, set_size: int, rng: np.random.Generator) -> Samples:
        """`set_size` counts a group's targets, which are always in its set, and must exceed their number."""
        states = self._states_of(self._histories(batch.inputs))
        sets, inclusion_probs = [], []
        for start in range(0, len(batch.inputs), group_size):
            group = slice(start, start + group_size)
            proposal = self._proposal([order[group].ravel() for order in states], batch.weights[group].ravel())
            words, probs = self._draw(distinct(batch.targets[group]), proposal, set_size, rng)
            sets.append(words)
            inclusion_probs.append(probs)
        return Samples(np.stack(sets), (1 / np.stack(inclusion_probs)).astype(np.float32))

    def _histories(self, inputs: Ints) -> list[Ints]:
        """[T, B] -> the last word at each position, the one before, and so on; 0 where the history has ended."""
        history = [inputs]
        while len(history) < len(self._lm.states):
            older = np.roll(history[-1], 1, axis=0)
            older[0] = 0
            has_ended = np.isin(history[-1], (0, self._special.bos, self._special.brk))
            history.append(np.where(has_ended, 0, older))
        return history

    def _keys(self, shorter_states: list[Ints], oldest_words: Ints) -> Ints:
        """A history's key joins its oldest word to the state of the rest. It is negative if that has no state."""
        if not shorter_states:
            return oldest_words
        return shorter_states[-1] * len(self._unigram) + oldest_words

    def _states_of(self, history: list[Ints]) -> list[Ints]:
        """From the words of many histories, newest first, to the states of their last 1, 2, ... words."""
        states: list[Ints] = []
        for words, index in zip(history, self._indexes):
            states.append(index.find(self._keys(states, words)))
        return states

    def _proposal(self, states_by_order: list[Ints], weights: Floats) -> _Proposal:
        """Each order takes its part of a position's weight, and hands the back-off's part to the next lower one."""
        weights = weights.astype(np.float64)
        words: list[Ints] = [np.zeros(0, np.int64)]
        masses: list[Floats] = [np.zeros(0)]
        for states, state_of_position in zip(reversed(self._lm.states), reversed(states_by_order)):
            has_state = state_of_position != _NO_STATE
            found = state_of_position[has_state]
            used = distinct(found)
            entries = states.entries.take(used)
            state_weights = np.bincount(np.searchsorted(used, found), weights[has_state], len(used))
            words.append(entries.columns)
            masses.append(entries.values * state_weights[entries.row_of_entries()])
            weights[has_state] *= states.backoffs[found]
        unigram_mass = float(weights.sum()) or 1.0  # a group of nothing but padding samples from the unigram
        return _Proposal(unigram_mass, np.concatenate(words), np.concatenate(masses))

    def _draw(self, targets: Ints, proposal: _Proposal, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """A set of words, and their pi, which is 1 for targets and min(1, scale x mass) for the rest."""
        # Only these words need to be looked at one by one. No other can reach pi = 1; they are the tail.
        listed = distinct(np.concatenate([targets, proposal.words, self._by_falling_prob[:size]]))
        own_mass = np.bincount(np.searchsorted(listed, proposal.words), proposal.masses, len(listed))
        mass = proposal.unigram_mass * self._unigram[listed] + own_mass
        tail_mass = proposal.unigram_mass * max(0.0, 1 - self._unigram[listed].sum())
        mass[np.searchsorted(listed, targets)] = np.inf

        scale = scale_for(np.sort(mass)[::-1][len(targets) :], tail_mass, size - len(targets))
        probs = np.minimum(1, scale * mass)
        is_certain = probs == 1

        # Systematic sampling: lay the other words' pi end to end, the tail's last, and take a word at every step of 1.
        edges = np.cumsum(np.where(is_certain, 0, probs))
        points = rng.random() + np.arange(size - np.count_nonzero(is_certain))
        is_in_tail = points >= edges[-1]
        chosen = np.append(np.flatnonzero(is_certain), np.searchsorted(edges, points[~is_in_tail], "right"))
        tail_scale = scale * proposal.unigram_mass
        tail = self._tail_words(listed, (points[is_in_tail] - edges[-1]) / tail_scale)

        words = np.append(listed[chosen], tail)
        word_probs = np.append(probs[chosen], tail_scale * self._unigram[tail])
        order = np.argsort(words)
        return words[order], word_probs[order]

    def _tail_words(self, listed: Ints, points: Floats) -> Ints:
        """The words at `points` along the cumulative unigram, once the `listed` words are taken out of it."""
        removed = np.cumsum(self._unigram[listed])
        skipped = np.append(0, removed)[np.searchsorted(self._cumulative[listed] - removed, points, "right")]
        return np.minimum(np.searchsorted(self._cumulative, points + skipped, "right"), self.num_words)
