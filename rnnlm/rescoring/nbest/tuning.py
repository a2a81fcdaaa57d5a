"""Tuning all the weights of rescoring together, on references."""

from collections.abc import Container
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.options.scoring import MAX_PENALTY
from rnnlm.rescoring.nbest.minimum_risk import MinimumRisk
from rnnlm.rescoring.nbest.scored_lists import ScoredLists
from rnnlm.rescoring.weights import Weights
from rnnlm.rescoring.word_errors.bootstrap import Interval, interval_of_rate

_NGRAM_WEIGHTS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_NUM_FOLDS = 5
_STEPS = (0.0, 0.25, 0.5, 1.0)  # of the way from the starting weights to the fitted ones
_NUM_PENALTIES = 3  # that may be negative
_LEAST_RATIO = 1e-6  # of one weight to another, where neither may be 0


@dataclass(frozen=True)
class Tuning:
    """Error rates are in per cent. `wer_after` is cross-validated: no utterance is judged by weights tuned on it."""

    weights: Weights
    utterances: int
    words: int  # or characters
    wer_before: float  # of the recogniser's own choices
    wer_after: float
    wer_oracle: float  # if the best hypothesis of each list won
    gain_interval: Interval | None  # 95%, of wer_before - wer_after; one utterance has none
    wer_untuned: float  # with the weights that tuning started from
    unit: str  # of errors: "word" or "character"


def ngram_weights_to_try(start: Weights, is_tuned: bool) -> list[float]:
    """It acts inside a logarithm, so the lists are scored for some values, and the other weights fitted for each."""
    if start.ngram_weight is None:
        return []
    return sorted({start.ngram_weight, *(_NGRAM_WEIGHTS if is_tuned else ())})


def _rounded(value: float) -> float:
    return float(f"{value:.3g}") + 0.0  # adding 0 turns -0 into 0


def _rounded_penalty(value: float) -> float:
    return _rounded(min(max(value, -MAX_PENALTY), MAX_PENALTY))


def _rounded_shares(weights: list[float]) -> tuple[float, ...]:
    """To whole percentages that sum to 100."""
    percentages = np.diff(np.round(100 * np.cumsum([0, *weights]) / sum(weights)))
    return tuple((percentages / 100).tolist())


class _LinearForm:
    """The total score as a sum of columns times coefficients, of which only the ratios matter.

    The columns are the counts of words, letters and unknown words, the unigram, the shortfall, the acoustic score, the
    old LM's score, and the score of each model. A lattice's other graph costs go with every LM's, as the LMs' weights
    sum to 1.
    """

    def __init__(self, lists: ScoredLists, start: Weights, given: Container[str]) -> None:
        self._lists, self._start = lists, start
        self._holds_shares = "model_shares" in given  # then the models are one column
        self._least_trust = start.least_trust if "least_trust" in given else 1.0
        self._trust = lists.trust(self._least_trust)

        def is_on(name: str) -> bool:
            return name not in given or getattr(start, name) != 0

        zeros = np.zeros(len(lists.texts))  # Such a column gets no weight.
        self._subtracted = np.column_stack(
            [
                self._trust * lists.num_words,
                lists.num_letters if is_on("letter_penalty") else zeros,
                lists.num_unknown,
                self._trust * lists.unigram(start.model_shares) if is_on("unigram_weight") else zeros,
                lists.shortfall if is_on("shortfall_penalty") and not lists.hypotheses.has_lm_score else zeros,
            ]
        )

    def columns(self, ngram_weight: float | None) -> Floats:
        lists = self._lists
        models = self._trust[:, None] * lists.model_scores(ngram_weight)
        if self._holds_shares:
            models = models @ self._start.model_shares
        lms = np.column_stack([lists.old_lm, models]) + lists.graph[:, None]
        return np.column_stack([-self._subtracted, lists.acoustic, lms])

    def first_coefficients(self) -> Floats:
        start = self._start
        penalties = [start.word_penalty, start.letter_penalty, start.oov_penalty, start.unigram_weight]
        shares = [1.0] if self._holds_shares else start.model_shares
        models = [start.weight * share for share in shares]
        return np.array([*penalties, start.shortfall_penalty, start.acwt, 1 - start.weight, *models])

    def may_be_negative(self) -> Bools:
        return np.arange(len(self.first_coefficients())) < _NUM_PENALTIES

    def weights(self, coefficients: Floats, ngram_weight: float | None) -> Weights:
        per_word, per_letter, per_unknown_word, unigram, shortfall, acoustic, old_lm, *models = coefficients.tolist()
        if self._lists.hypotheses.has_lm_score:
            unit = max(old_lm + sum(models), _LEAST_RATIO * acoustic)
        else:
            unit = max(acoustic, sum(models))  # so acwt stays 1, unless the models' weight would then be over 1
        if unit == 0:
            return self._start
        keeps_shares = self._holds_shares or sum(models) == 0
        return Weights(
            weight=_rounded(sum(models) / unit),
            acwt=_rounded(max(acoustic / unit, _LEAST_RATIO)),
            unigram_weight=_rounded_penalty(unigram / unit),
            word_penalty=_rounded_penalty(per_word / unit),
            letter_penalty=_rounded_penalty(per_letter / unit),
            oov_penalty=_rounded_penalty(per_unknown_word / unit),
            shortfall_penalty=_rounded_penalty(shortfall / unit),
            least_trust=self._least_trust,
            model_shares=self._start.model_shares if keeps_shares else _rounded_shares(models),
            ngram_weight=ngram_weight,
        )


def _least_risk_weights(
    lists: ScoredLists, chosen: Ints, errors: Ints, start: Weights, given: Container[str]
) -> Weights:
    """On the `chosen` lists."""
    form = _LinearForm(lists, start, given)
    sizes = np.diff(lists.offsets)[chosen]
    rows = concatenated_ranges(lists.offsets[chosen], sizes)
    fits, coefficients = {}, None
    for ngram_weight in (*lists.ngram_weights,) or (None,):
        risk = MinimumRisk(form.columns(ngram_weight)[rows], errors[rows], offsets_of(sizes), form.may_be_negative())
        if coefficients is None:
            coefficients = risk.softened(form.first_coefficients())
        fits[ngram_weight] = risk.minimize(coefficients)
        coefficients = fits[ngram_weight].weights
    best = min(fits, key=lambda ngram_weight: fits[ngram_weight].risk)
    return form.weights(fits[best].weights, best)


def _fitted_weights(lists: ScoredLists, chosen: Ints, errors: Ints, start: Weights, given: Container[str]) -> Weights:
    """The unigram's column has the starting shares in it. Where those matter, it is made again with the fitted ones."""
    fitted = _least_risk_weights(lists, chosen, errors, start, given)
    if not lists.has_several_unigrams:
        return fitted
    return _least_risk_weights(lists, chosen, errors, replace(start, model_shares=fitted.model_shares), given)


def _part_way(start: Weights, end: Weights, step: float) -> Weights:
    def between(first: float, second: float) -> float:
        return first if first == second else _rounded(first + step * (second - first))

    if step == 0:
        return start
    ends = asdict(end)
    changes: dict[str, Any] = {
        name: between(value, ends[name]) for name, value in asdict(start).items() if isinstance(value, float)
    }
    if start.ngram_weight != end.ngram_weight:
        changes["ngram_weight"] = min(_NGRAM_WEIGHTS, key=lambda tried: abs(tried - changes["ngram_weight"]))
    shares = start.model_shares
    if shares != end.model_shares:
        shares = _rounded_shares(list(map(between, shares, end.model_shares)))
    return replace(start, model_shares=shares, **changes)


def _shortest_good_step(errors: Ints) -> int:
    """[steps, lists] -> the first step that is within a standard error of the best, so that luck moves no weight."""
    excess = errors - errors[errors.sum(1).argmin()]
    return int(np.argmax(excess.sum(1) <= np.sqrt(errors.shape[1]) * excess.std(1)))


def tune(
    lists: ScoredLists, chosen: Ints, errors: Ints, lengths: Ints, unit: str, start: Weights, given: Container[str]
) -> Tuning:
    """`errors` [H] are known for the `chosen` lists, which are in the order of their recordings.

    `lengths` are those of their references. `given` names the options that the user set. Of those, `model_shares`,
    `ngram_weight` and `least_trust` stay as they are in `start`, and so do `unigram_weight`, `letter_penalty` and
    `shortfall_penalty` if they are 0.
    """

    def errors_with(weights: Weights) -> Ints:
        return errors[lists.winners(weights)[chosen]]

    untuned, best = errors_with(start), start
    after = untuned.copy()
    if len(chosen) > 1:
        # Neighbours stay in one fold, since they have the same speaker and subject.
        folds = np.array_split(np.arange(len(chosen)), min(_NUM_FOLDS, len(chosen)))
        held_out = np.zeros((len(_STEPS), len(chosen)), np.int64)
        for fold in folds:
            fitted = _fitted_weights(lists, np.delete(chosen, fold), errors, start, given)
            held_out[:, fold] = [errors_with(_part_way(start, fitted, step))[fold] for step in _STEPS]
        for fold in folds:  # Nor does a fold choose its own step.
            after[fold] = held_out[_shortest_good_step(np.delete(held_out, fold, axis=1)), fold]
        fitted = _fitted_weights(lists, chosen, errors, start, given)
        best = _part_way(start, fitted, _STEPS[_shortest_good_step(held_out)])
    if best == start:
        after = untuned

    penalties: dict[str, Any] = dict.fromkeys(
        ("word_penalty", "letter_penalty", "oov_penalty", "shortfall_penalty"), 0.0
    )
    before, total = errors_with(replace(start, weight=0.0, unigram_weight=0.0, **penalties)), int(lengths.sum())
    return Tuning(
        best,
        utterances=len(chosen),
        words=total,
        wer_before=100 * int(before.sum()) / total,
        wer_after=100 * int(after.sum()) / total,
        wer_oracle=100 * int(np.minimum.reduceat(errors, lists.offsets[:-1])[chosen].sum()) / total,
        gain_interval=interval_of_rate(before - after, lengths),
        wer_untuned=100 * int(untuned.sum()) / total,
        unit=unit,
    )
