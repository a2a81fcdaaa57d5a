"""Perplexity: exact and normalised, each sentence from a fresh state, `</s>` counted."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from rnnlm.formats.kaldi.job_log import Objective, perplexity_of
from rnnlm.text.splits import Split
from rnnlm.workdir.records import finite

_GOLDEN_RATIO_STEP = 0.6180339887498949


@dataclass(frozen=True)
class PerplexityFigures:
    """A diverged model's may be infinite or NaN. A word model's units are its words."""

    perplexity: float  # per word
    words: int  # with every `</s>`
    sentences: int
    oovs: int
    log_prob: float
    log_normalizer_mean: float
    log_normalizer_rms: float
    units: int
    unit_perplexity: float


@dataclass(frozen=True)
class Evaluation:
    """Sums over a text, to which those over more text can be added."""

    objective: Objective = Objective()  # of the network alone, over units
    log_prob: float = 0.0  # which can also take in an n-gram, and the spelling of unknown words
    squared_log_normalizers: float = 0.0
    words: int = 0
    sentences: int = 0
    oovs: int = 0

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(
            objective=self.objective + other.objective,
            log_prob=self.log_prob + other.log_prob,
            squared_log_normalizers=self.squared_log_normalizers + other.squared_log_normalizers,
            words=self.words + other.words,
            sentences=self.sentences + other.sentences,
            oovs=self.oovs + other.oovs,
        )

    def figures(self) -> PerplexityFigures:
        units = round(self.objective.weight)
        return PerplexityFigures(
            perplexity=perplexity_of(self.log_prob / self.words),
            words=self.words,
            sentences=self.sentences,
            oovs=self.oovs,
            log_prob=self.log_prob,
            log_normalizer_mean=-self.objective.denominator / units,
            log_normalizer_rms=math.sqrt(self.squared_log_normalizers / units),
            units=units,
            unit_perplexity=perplexity_of(self.log_prob / units),
        )

    def summary(self) -> dict[str, float | None]:
        """The figures for JSON, where None stands for what is not finite."""
        return {name: finite(value) for name, value in asdict(self.figures()).items()}


def fixed_subset(text: Split, max_words: int) -> Split:
    """Sentences from all over the text, the same for every model. 0 means all of it."""
    if not 0 < max_words < len(text.targets):
        return text
    # Steps of the golden ratio spread evenly and, unlike a generator's draws, can never change with NumPy.
    order = np.argsort(np.arange(len(text)) * _GOLDEN_RATIO_STEP % 1, kind="stable")
    count = max(1, int(np.searchsorted(np.cumsum(text.lengths[order]), max_words, "right")))
    return text.take(np.sort(order[:count]))
