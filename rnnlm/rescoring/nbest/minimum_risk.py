"""Finding the weights of any number of scores with which the winners of n-best lists have the fewest errors.

The count of errors is a rough surface, whose lowest point on a few thousand utterances is mostly luck. So we minimise a
smooth one (Smith and Eisner's minimum risk training): the errors expected when each hypothesis is chosen with
probability exp(weighted score), less the entropy of that choice times a temperature. The entropy term fixes the scale
of the weights, so the result does not depend on the units of any score.
"""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints

_TEMPERATURE = 0.1  # in errors
_MAX_STEPS = 50
_MAX_HALVINGS = 10
_TOLERANCE = 1e-5  # of the risk, in errors for each utterance


@dataclass(frozen=True)
class Fit:
    weights: Floats
    risk: float


class MinimumRisk:
    """For H hypotheses in lists that start at `offsets`, and K scores of each. No list is empty."""

    def __init__(self, scores: Floats, errors: Ints, offsets: Ints, may_be_negative: Bools) -> None:
        """`scores` is [H, K], and `may_be_negative` says for each of the K weights whether it can be below 0."""
        self._starts, self._sizes = offsets[:-1], np.diff(offsets)
        self._scores = scores.T.copy()  # [K, H], for quick sums along the lists
        self._errors = errors.astype(np.float64)
        self._may_be_negative = may_be_negative

    def _over_list(self, operation: np.ufunc, values: Floats) -> Floats:
        """[..., H] -> [..., H]: the sum or maximum of each hypothesis's list."""
        return np.repeat(operation.reduceat(values, self._starts, axis=-1), self._sizes, axis=-1)

    def _log_probs(self, weights: Floats) -> Floats:
        totals = weights @ self._scores
        totals -= self._over_list(np.maximum, totals)
        return totals - np.log(self._over_list(np.add, np.exp(totals)))

    def _evaluated(self, weights: Floats) -> Fit:
        log_probs = self._log_probs(weights)
        risk = np.exp(log_probs) @ (self._errors + _TEMPERATURE * log_probs)
        return Fit(weights, float(risk) / len(self._starts))

    def _regression(self, weights: Floats) -> Floats:
        """The weights whose totals best predict -errors / temperature, among the hypotheses that are now likely.

        The risk's gradient is zero where these are the weights themselves, so they are its natural-gradient step.
        """
        probs = np.exp(self._log_probs(weights))
        centred = self._scores - self._over_list(np.add, probs * self._scores)
        weighted = probs * centred
        covariance, target = weighted @ centred.T, weighted @ (-self._errors / _TEMPERATURE)
        deviations = np.sqrt(np.diag(covariance))
        # A score that is the same for all of a list's hypotheses has only rounding errors left, and gets no weight.
        is_used = deviations > 1e-9 * np.sqrt(self._scores**2 @ probs)
        while True:
            used = np.flatnonzero(is_used)
            correlation = covariance[np.ix_(used, used)] / np.outer(deviations[used], deviations[used])
            solution = np.zeros(len(weights))
            solution[used] = np.linalg.lstsq(correlation, target[used] / deviations[used], rcond=1e-9)[0]
            violations = np.where(self._may_be_negative, 0, solution)
            if violations.min() >= 0:
                return solution / np.where(is_used, deviations, 1)
            is_used[violations.argmin()] = False

    def _step(self, fit: Fit) -> Fit:
        direction = self._regression(fit.weights) - fit.weights
        for halvings in range(_MAX_HALVINGS):
            candidate = self._evaluated(fit.weights + direction / 2**halvings)
            if candidate.risk < fit.risk:
                return candidate
        return fit

    def softened(self, weights: Floats) -> Floats:
        """Weights in the same proportions, with which a list's typical hypothesis is one nat behind its best."""
        totals = weights @ self._scores
        gaps = self._over_list(np.maximum, totals) - totals
        if not gaps.any():
            return weights
        return weights / np.median(gaps[gaps > 0])

    def minimize(self, start: Floats) -> Fit:
        fit = self._evaluated(start)
        for _ in range(_MAX_STEPS):
            previous, fit = fit, self._step(fit)
            if previous.risk - fit.risk < _TOLERANCE:
                break
        return fit
