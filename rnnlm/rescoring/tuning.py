"""Tuning all the weights of rescoring together, on references."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rnnlm.arrays import Bools, Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.options.rescoring import MAX_PENALTY
from rnnlm.rescoring.bootstrap import Interval, interval_of_rate
from rnnlm.rescoring.edit_distance import errors_of_each
from rnnlm.rescoring.minimum_risk import MinimumRisk
from rnnlm.rescoring.scored_lists import ScoredLists
from rnnlm.rescoring.weights import Weights

_NGRAM_WEIGHTS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)
_NUM_PENALTIES = 3
_LEAST_RATIO = 1e-6  # of one weight to another, where neither may be 0


@dataclass(frozen=True)
class Tuning:
    """Error rates are in per cent, on the utterances that the weights were tuned on."""

    weights: Weights
    utterances: int
    words: int
    wer_before: float
    wer_after: float
    wer_oracle: float  # if the best hypothesis of each list won
    gain_interval: Interval | None  # 95%, of wer_before - wer_after; one utterance has none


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

    The columns are the counts of words, letters and unknown words, the unigram, the acoustic score, the old LM's score,
    and the score of each model. A lattice's other graph costs go with every LM's, as the LMs' weights sum to 1.
    """

    def __init__(self, lists: ScoredLists, start: Weights, given: Container[str]) -> None:
        self._lists, self._start = lists, start
        self._holds_shares = "model_shares" in given  # then the models are one column
        # A column of zeros gets no weight.
        letters: Floats = np.zeros(len(lists.sentences))
        unigram: Floats = np.zeros(len(lists.sentences))
        if "letter_penalty" not in given or start.letter_penalty != 0:
            letters = lists.num_letters.astype(np.float64)
        if "unigram_weight" not in given or start.unigram_weight != 0:
            unigram = lists.unigram
        self._subtracted = np.column_stack([lists.num_words, letters, lists.num_unknown, unigram])

    def columns(self, ngram_weight: float | None) -> Floats:
        lists = self._lists
        models = lists.model_scores(ngram_weight)
        if self._holds_shares:
            models = models @ self._start.model_shares
        lms = np.column_stack([lists.old_lm, models]) + lists.graph[:, None]
        return np.column_stack([-self._subtracted, lists.acoustic, lms])

    def first_coefficients(self) -> Floats:
        start = self._start
        penalties = [start.word_penalty, start.letter_penalty, start.oov_penalty]
        shares = [1.0] if self._holds_shares else start.model_shares
        models = [start.weight * share for share in shares]
        return np.array([*penalties, start.unigram_weight, start.acwt, 1 - start.weight, *models])

    def may_be_negative(self) -> Bools:
        return np.arange(len(self.first_coefficients())) < _NUM_PENALTIES

    def weights(self, coefficients: Floats, ngram_weight: float | None) -> Weights:
        per_word, per_letter, per_unknown_word, unigram, acoustic, old_lm, *models = coefficients.tolist()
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
            model_shares=self._start.model_shares if keeps_shares else _rounded_shares(models),
            ngram_weight=ngram_weight,
        )


def _least_risk_weights(
    lists: ScoredLists, chosen: Ints, errors: Ints, start: Weights, given: Container[str]
) -> Weights:
    """On the `chosen` lists. The n-gram's weight acts inside a logarithm, so the others are fitted for some values."""
    form = _LinearForm(lists, start, given)
    sizes = np.diff(lists.offsets)[chosen]
    rows = concatenated_ranges(lists.offsets[chosen], sizes)
    tunes_ngram = start.ngram_weight is not None and "ngram_weight" not in given
    fits, coefficients = {}, None
    for ngram_weight in _NGRAM_WEIGHTS if tunes_ngram else [start.ngram_weight]:
        risk = MinimumRisk(form.columns(ngram_weight)[rows], errors[rows], offsets_of(sizes), form.may_be_negative())
        if coefficients is None:
            coefficients = risk.softened(form.first_coefficients())
        fits[ngram_weight] = risk.minimize(coefficients)
        coefficients = fits[ngram_weight].weights
    best = min(fits, key=lambda ngram_weight: fits[ngram_weight].risk)
    return form.weights(fits[best].weights, best)


def tune(lists: ScoredLists, references: Mapping[int, list[str]], start: Weights, given: Container[str]) -> Tuning:
    """`references` are by the number of their list, and have some words.

    `given` names the options that the user set. Of those, `model_shares` and `ngram_weight` stay as they are in
    `start`, and so do `unigram_weight` and `letter_penalty` if they are 0.
    """
    chosen = np.array(list(references))
    words = np.array([len(reference) for reference in references.values()])
    errors, fewest_errors = np.zeros(len(lists.sentences), np.int64), 0
    for number, reference in references.items():
        rows = slice(lists.offsets[number], lists.offsets[number + 1])
        errors[rows] = errors_of_each(reference, lists.sentences[rows])
        fewest_errors += int(errors[rows].min())

    first_pass = replace(start, weight=0.0, unigram_weight=0.0, word_penalty=0.0, letter_penalty=0.0, oov_penalty=0.0)
    # On a few utterances the smooth surface can mislead, so its weights are taken only if they really do better.
    candidates = [start, _least_risk_weights(lists, chosen, errors, start, given), first_pass]
    errors_with = {weights: errors[lists.winners(weights)[chosen]] for weights in candidates}
    best = min(candidates, key=lambda weights: errors_with[weights].sum())
    before, after, total_words = errors_with[first_pass], errors_with[best], int(words.sum())
    return Tuning(
        best,
        utterances=len(chosen),
        words=total_words,
        wer_before=100 * int(before.sum()) / total_words,
        wer_after=100 * int(after.sum()) / total_words,
        wer_oracle=100 * fewest_errors / total_words,
        gain_interval=interval_of_rate(before - after, words),
    )
