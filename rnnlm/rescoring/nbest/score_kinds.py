"""What a recogniser's scores are, and how they become log-probabilities of whole hypotheses in its own order."""

import enum
import logging
import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError
from rnnlm.formats.nbest import Hypothesis, NbestList

_log = logging.getLogger(__name__)
_LEAST_PROBABILITY = 1e-30
_MOST_PROBABILITY_OF_A_LIST = 1.05  # with room for rounding
_SHARE_OF_IMPROBABLE_LISTS = 0.2
_STEPS_THAT_SHOW_AN_ORDER = 20

Lists = list[list[Hypothesis]]


class Kind(enum.Enum):
    """The values are for messages."""

    SUMS = "log-probabilities"
    MEANS = "means over tokens"
    SUMS_RANKED_BY_MEAN = 'sums that the recogniser divides by their "tokens"'
    AVG_LOGPROBS = 'the means in "avg_logprob"'
    RANKS = "ranks"


@dataclass(frozen=True)
class ScoreKind:
    kind: Kind = Kind.SUMS
    are_costs: bool = False
    are_probabilities: bool = False  # and not their logarithms
    counts_tokens: bool = False  # every hypothesis says how many it has

    def _signed_log(self, score: float) -> float:
        if self.are_probabilities:
            return math.log(max(score, _LEAST_PROBABILITY))
        return -score if self.are_costs else score

    def _value(self, hypothesis: Hypothesis) -> float:
        if self.kind is Kind.AVG_LOGPROBS:
            assert hypothesis.avg_logprob is not None
            return hypothesis.avg_logprob
        score = self._signed_log(hypothesis.score)
        return score / (hypothesis.num_tokens or 1) if self.kind is Kind.SUMS_RANKED_BY_MEAN else score

    def log_probs(self, hypotheses: list[Hypothesis], mean_words: float) -> tuple[Floats, Floats]:
        """The acoustic and the LM scores of one list, whose hypotheses have so many words on average."""
        length = 1.0
        if self.kind not in (Kind.SUMS, Kind.RANKS):
            # One length for a whole list keeps the order in which the recogniser put it.
            tokens = sum(one.num_tokens or 1 for one in hypotheses) / len(hypotheses)
            length = tokens if self.counts_tokens else mean_words + 1
        lm_scores = [self._signed_log(one.lm_score) if one.lm_score else 0.0 for one in hypotheses]
        return length * np.array(list(map(self._value, hypotheses))), length * np.array(lm_scores)

    def as_options(self) -> dict[str, bool]:
        """Those that read other lists in this way. None do where the lists have to say it themselves."""
        if self.are_probabilities or self.counts_tokens or self.kind not in (Kind.SUMS, Kind.MEANS):
            return {"costs": True} if self.are_costs else {}
        return {"costs": self.are_costs, "mean_scores": self.kind is Kind.MEANS}


def _steps(lists: Lists) -> list[float]:
    return [second.score - first.score for hypotheses in lists for first, second in pairwise(hypotheses)]


def _are_ranks(lists: Lists) -> bool:
    """Whole numbers, which go up or go down by one along every list."""
    is_whole = all(hypotheses[0].score == round(hypotheses[0].score) for hypotheses in lists)
    return is_whole and set(_steps(lists)) in ({1}, {-1}) and max(map(len, lists)) > 2


def _refuse_costs(source: str, lists: Lists, are_probabilities: bool) -> None:
    """Recognisers write their best hypothesis first, so scores that fall along every list are not costs."""
    steps, flat = _steps(lists), [one for hypotheses in lists for one in hypotheses]
    if not any(steps):
        return
    are_positive = min(one.score for one in flat) >= 0
    are_rising = min(steps) >= 0 and (are_positive or len(steps) >= _STEPS_THAT_SHOW_AN_ORDER)
    has_lm_costs = all((one.lm_score or 0) > 0 for one in flat)
    if are_rising or has_lm_costs or (are_positive and max(steps) > 0 and not are_probabilities):
        raise RnnlmError(
            f"{source}: the scores look like costs; add --costs true if lower is better, or else --costs false."
        )


def _are_means(lists: Lists, so_far: ScoreKind) -> bool:
    """The probabilities of a list's different hypotheses cannot add up to more than 1, but those of means do."""
    different = [list({(one.text, one.score): one for one in hypotheses}.values()) for hypotheses in lists]
    scores = [so_far.log_probs(hypotheses, 0)[0] for hypotheses in different if len(hypotheses) > 1]
    highest = [some.max() for some in scores]
    if not any(highest) or max(highest) > 0:  # They are counted from the best, or have a bonus in them.
        return False
    too_likely = sum(np.exp(some).sum() > _MOST_PROBABILITY_OF_A_LIST for some in scores)
    return too_likely >= _SHARE_OF_IMPROBABLE_LISTS * len(scores)


def _are_in_order_of_sums(lists: Lists, are_costs: bool) -> bool:
    """And not in that of their means, as Whisper's are."""

    def are_falling(kind: Kind) -> bool:
        reading = ScoreKind(kind, are_costs)
        return all((np.diff(reading.log_probs(hypotheses, 0)[0]) <= 0).all() for hypotheses in lists)

    return are_falling(Kind.SUMS) and not are_falling(Kind.SUMS_RANKED_BY_MEAN)


def _kind_of_one_score(source: str, lists: Lists, costs: bool | None) -> ScoreKind:
    flat = [one for hypotheses in lists for one in hypotheses]
    counts_tokens = all(one.num_tokens is not None for one in flat)
    if all(one.avg_logprob is not None for one in flat):
        return ScoreKind(Kind.AVG_LOGPROBS, counts_tokens=counts_tokens)
    if _are_ranks(lists):
        return ScoreKind(Kind.RANKS, are_costs=_steps(lists)[0] > 0 if costs is None else costs)
    scores = [one.score for one in flat]
    are_probabilities = not costs and min(scores) >= 0 and 0 < max(scores) <= 1
    if costs is None:
        _refuse_costs(source, lists, are_probabilities)
    as_sums = ScoreKind(Kind.SUMS, bool(costs), are_probabilities)
    if _are_means(lists, as_sums):
        return ScoreKind(Kind.MEANS, bool(costs), are_probabilities, counts_tokens)
    if counts_tokens and not are_probabilities and not _are_in_order_of_sums(lists, bool(costs)):
        return ScoreKind(Kind.SUMS_RANKED_BY_MEAN, bool(costs), counts_tokens=True)
    return as_sums


def find_score_kind(source: str, nbests: list[NbestList], costs: bool | None, mean_scores: bool | None) -> ScoreKind:
    """As the options say, and else as the lists show."""
    lists = [nbest.hypotheses for nbest in nbests if nbest.hypotheses]
    if not lists:
        return ScoreKind()
    if mean_scores is None and lists[0][0].lm_score is None:
        return _kind_of_one_score(source, lists, costs)
    if costs is None:
        _refuse_costs(source, lists, are_probabilities=False)
    return ScoreKind(Kind.MEANS if mean_scores else Kind.SUMS, bool(costs))


def tell_score_kind(source: str, nbests: list[NbestList], found: ScoreKind) -> None:
    lists = [nbest.hypotheses for nbest in nbests if nbest.hypotheses]
    steps = _steps(lists)
    if found.are_probabilities:
        _log.warning("%s: the scores look like probabilities, so their logarithms are used.", source)
    elif found.kind is not Kind.SUMS:
        _log.info("%s: the scores are read as %s.", source, found.kind.value)
    if found.are_costs and any(steps) and max(steps) <= 0 and max(hypotheses[0].score for hypotheses in lists) <= 0:
        _log.warning("%s: the costs are all negative, and the highest comes first; leave out --costs true.", source)
