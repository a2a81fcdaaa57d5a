"""The lines of a job's log that programs read: Kaldi's scripts, our progress bar, and we in a directory of Kaldi's."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from rnnlm.version import __version__

_OVERALL = re.compile(
    r"LOG \((?P<program>[\w-]+)\S* Overall objf is \((?P<numerator>\S+) \+ (?P<bounded>\S+)\) = \S+ "
    r"over (?P<weight>\S+) words \(weighted\) in (?P<minibatches>\d+) minibatches; "
    r"exact = \(\S+ \+ (?P<exact>\S+)\) = (?P<total>\S+)"
)
_PROGRESS = re.compile(r"Trained on (\d+) of (\d+) words; recent perplexity (\S+)\n")
_OUR_PROGRAM = "rnnlm-kit"
_LOWEST_LOG_PROB = -700  # below this, exp overflows


def perplexity_of(mean_log_prob: float) -> float:
    return math.inf if mean_log_prob < _LOWEST_LOG_PROB else math.exp(-mean_log_prob)


@dataclass(frozen=True)
class Objective:
    """Sums over positions, each times its weight."""

    weight: float = 0.0
    numerator: float = 0.0  # the raw scores of the targets
    bounded_denominator: float = 0.0  # Kaldi's bound on -ln Z: 1 - Z, with exp(z) continued as 1 + z above 0
    denominator: float = 0.0  # -ln Z, or its estimate from samples
    minibatches: int = 0

    def __add__(self, other: "Objective") -> "Objective":
        return Objective(
            self.weight + other.weight,
            self.numerator + other.numerator,
            self.bounded_denominator + other.bounded_denominator,
            self.denominator + other.denominator,
            self.minibatches + other.minibatches,
        )

    def __neg__(self) -> "Objective":
        return Objective(-self.weight, -self.numerator, -self.bounded_denominator, -self.denominator, -self.minibatches)

    def __sub__(self, other: "Objective") -> "Objective":
        return self + -other

    @property
    def perplexity(self) -> float:
        return perplexity_of((self.numerator + self.denominator) / self.weight)

    @property
    def bounded_mean(self) -> float:
        """What Kaldi calls the objective."""
        return (self.numerator + self.bounded_denominator) / self.weight

    def overall_line(self) -> str:
        """Kaldi's scripts split this on blanks and take the 10th field and the last."""
        numerator = self.numerator / self.weight
        bounded = self.bounded_denominator / self.weight
        exact = self.denominator / self.weight
        return (
            f"LOG ({_OUR_PROGRAM}[{__version__}]) "
            f"Overall objf is ({numerator:.4g} + {bounded:.4g}) = {numerator + bounded:.4g} "
            f"over {self.weight:.4g} words (weighted) in {self.minibatches} minibatches; "
            f"exact = ({numerator:.4g} + {exact:.4g}) = {numerator + exact:.4g}"
        )


@dataclass(frozen=True)
class JobProgress:
    words: int
    total_words: int
    recent_perplexity: float


def progress_line(words: int, total_words: int, recent: Objective) -> str:
    return f"Trained on {words} of {total_words} words; recent perplexity {recent.perplexity:.1f}"


def _text(log: Path, last_bytes: int | None = None) -> str:
    """Empty if the log is not there yet, or has just been moved aside."""
    try:
        with log.open("rb") as file:
            if last_bytes is not None:
                file.seek(max(0, log.stat().st_size - last_bytes))
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def read_progress(log: Path) -> JobProgress | None:
    """As last reported."""
    reports = _PROGRESS.findall(_text(log, last_bytes=2000))
    if not reports:
        return None
    words, total_words, perplexity = reports[-1]
    return JobProgress(int(words), int(total_words), float(perplexity))


def read_seconds(log: Path) -> int:
    """How long a job took, as Kaldi's runners note it; 0 if that is not known."""
    match = re.search(r"^# Accounting: time=(\d{1,9})", _text(log, last_bytes=2000), re.MULTILINE)
    return int(match[1]) if match else 0


def log_tail(log: Path, lines: int = 15) -> str:
    return "\n".join(_text(log, last_bytes=10_000).splitlines()[-lines:])


def is_kaldi_log(log: Path) -> bool:
    """Whether it is of a job that one of Kaldi's programs finished."""
    match = _OVERALL.search(_text(log))
    return match is not None and match["program"] != _OUR_PROGRAM


def read_overall(log: Path) -> Objective | None:
    """What a finished job reported."""
    match = _OVERALL.search(_text(log))
    if not match:
        return None
    weight, numerator, bounded = float(match["weight"]), float(match["numerator"]), float(match["bounded"])
    # With sampling Kaldi prints 0 for the exact term; the bounded one is then the better estimate.
    exact = float(match["total"]) - numerator if float(match["exact"]) else bounded
    return Objective(weight, numerator * weight, bounded * weight, exact * weight, int(match["minibatches"]))
