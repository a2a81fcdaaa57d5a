"""The lines of a job's log that programs read: Kaldi's scripts, our progress bar, and we in a directory of Kaldi's."""

import math
import re
from dataclasses import astuple, dataclass
from pathlib import Path

from rnnlm.version import __version__

_OVERALL = re.compile(
    r"LOG \((?P<program>[\w-]+)\S* Overall objf is \((\S+) \+ (\S+)\) = \S+ over (\S+) words \(weighted\) "
    r"in (\d+) minibatches; exact = \(\S+ \+ (\S+)\) = (\S+)"
)
_PROGRESS = re.compile(r"Trained on (\d+) of (\d+) words; recent perplexity (\S+)\n")
_OUR_PROGRAM = "rnnlm-kit"


def perplexity_of(mean_log_prob: float) -> float:
    return math.inf if mean_log_prob < -700 else math.exp(-mean_log_prob)


@dataclass(frozen=True)
class Objective:
    """Sums over positions, each times its weight."""

    weight: float = 0.0
    numerator: float = 0.0  # the raw scores of the targets
    bounded_denominator: float = 0.0  # Kaldi's 1 - sum of g(z)
    denominator: float = 0.0  # -ln Z, or its estimate from samples
    minibatches: int = 0

    def __add__(self, other: "Objective") -> "Objective":
        return Objective(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other))))

    def __sub__(self, other: "Objective") -> "Objective":
        return self + Objective(*(-term for term in astuple(other)))

    @property
    def perplexity(self) -> float:
        return perplexity_of((self.numerator + self.denominator) / self.weight)

    def overall_line(self) -> str:
        """Kaldi's scripts split this on blanks and take the 10th field and the last."""
        top, bounded, exact = (term / self.weight for term in astuple(self)[1:4])
        return (
            f"LOG ({_OUR_PROGRAM}[{__version__}]) Overall objf is ({top:.4g} + {bounded:.4g}) = {top + bounded:.4g} "
            f"over {self.weight:.4g} words (weighted) in {self.minibatches} minibatches; "
            f"exact = ({top:.4g} + {exact:.4g}) = {top + exact:.4g}"
        )


def progress_line(words: int, total_words: int, recent: Objective) -> str:
    return f"Trained on {words} of {total_words} words; recent perplexity {recent.perplexity:.1f}"


def _text(log: Path, last_bytes: int | None = None) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - last_bytes) if last_bytes else 0)
            return file.read().decode(errors="replace")
    except OSError:
        return ""


def read_progress(log: Path) -> tuple[int, int, float] | None:
    """The words done, the words in all and the perplexity, as last reported."""
    found = _PROGRESS.findall(_text(log, 2000))
    return (int(found[-1][0]), int(found[-1][1]), float(found[-1][2])) if found else None


def read_seconds(log: Path) -> int:
    """How long a job took, as Kaldi's runners note it; 0 if that is not known."""
    match = re.search(r"^# Accounting: time=(\d{1,9})", _text(log, 2000), re.MULTILINE)
    return int(match[1]) if match else 0


def log_tail(log: Path, lines: int = 15) -> str:
    return "\n".join(_text(log, 10_000).splitlines()[-lines:])


def read_overall(log: Path, kaldi_only: bool = False) -> Objective | None:
    """What a finished job reported."""
    match = _OVERALL.search(_text(log))
    if not match or (kaldi_only and match["program"] == _OUR_PROGRAM):
        return None
    top, bounded, weight, minibatches, exact, total = map(float, match.groups()[1:])
    # With sampling Kaldi prints 0 for the exact term; the bounded one is then the better estimate.
    return Objective(
        weight, top * weight, bounded * weight, (total - top if exact else bounded) * weight, int(minibatches)
    )
