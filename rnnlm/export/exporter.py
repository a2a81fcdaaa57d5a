"""What every export does: write the files aside, check them by scoring, and only then put them in place."""

from pathlib import Path
from typing import Protocol

import numpy as np

from rnnlm.errors import RnnlmError

_PROBE_LENGTHS = (0, 1, 2, 5, 12, 30)


class Exporter(Protocol):
    """It holds a model, and the symbols of the program that is to load it."""

    @property
    def tolerance(self) -> float:
        """The largest difference in one natural-log score that its format can excuse."""

    def write(self, folder: Path) -> None:
        """Write the files into an empty folder."""

    def score_difference(self, folder: Path) -> float:
        """The largest difference between a score that the written files give and the one that they should give."""


def write_checked(exporter: Exporter, folder: Path) -> float:
    """Into the folder that is about to take the destination's place. Returns the difference that the check found."""
    exporter.write(folder)
    difference = exporter.score_difference(folder)
    if not difference <= exporter.tolerance:
        raise RnnlmError(
            f"{folder.parent}: the exported scores differ from the model's by {difference:.2g}, so nothing was "
            "changed; check that the model scores text with rnnlm perplexity."
        )
    return difference


def probe_sentences(ids: list[int]) -> list[list[int]]:
    """Random sequences of these ids, of several lengths, on which to check an export."""
    rng = np.random.default_rng(0)
    return [rng.choice(ids, length).tolist() for length in _PROBE_LENGTHS]
