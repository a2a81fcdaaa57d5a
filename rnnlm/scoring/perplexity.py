"""Perplexity: exact and normalised, each sentence from a fresh state, `</s>` counted."""

import math
from dataclasses import dataclass

import numpy as np

from rnnlm.formats.job_log import Objective
from rnnlm.scoring.scorer import Scores
from rnnlm.text.splits import Split
from rnnlm.workdir.records import finite


@dataclass(frozen=True)
class Evaluation:
    objective: Objective = Objective()
    squared_log_normalizers: float = 0.0
    sentences: int = 0
    oovs: int = 0

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values())))

    def summary(self) -> dict[str, float | None]:
        """None stands for what is not finite."""
        objective = self.objective
        figures = {
            "perplexity": objective.perplexity,
            "words": round(objective.weight),
            "sentences": self.sentences,
            "oovs": self.oovs,
            "log_prob": objective.numerator + objective.denominator,
            "log_normalizer_mean": -objective.denominator / objective.weight,
            "log_normalizer_rms": math.sqrt(self.squared_log_normalizers / objective.weight),
        }
        return {name: finite(value) for name, value in figures.items()}


def evaluation_of(text: Split, scores: Scores, oovs: int = 0) -> Evaluation:
    count = len(text.targets)
    raw, logs, bounded = (
        values.astype(np.float64) for values in (scores.raw, scores.log_normalizers, scores.bounded_normalizers)
    )
    with np.errstate(invalid="ignore"):  # a diverged model is reported by its result
        objective = Objective(count, float(raw.sum()), count - float(bounded.sum()), -float(logs.sum()), 1)
    return Evaluation(objective, float(np.square(logs).sum()), len(text), oovs)


def fixed_subset(text: Split, max_words: int) -> Split:
    """Sentences from all over the text, the same for every model. 0 means all of it."""
    if not 0 < max_words < len(text.targets):
        return text
    # Steps of the golden ratio spread evenly and, unlike a generator's draws, can never change with NumPy.
    order = np.argsort(np.arange(len(text)) * 0.6180339887498949 % 1, kind="stable")
    count = max(1, int(np.searchsorted(np.cumsum(text.lengths[order]), max_words, "right")))
    return text.take(np.sort(order[:count]))
