"""The file that carries a CTC model's emissions from emit.py to compare.py, which run in different environments."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.files.atomic import atomic_file


@dataclass(frozen=True)
class Emissions:
    labels: list[str]  # the CTC model's, by id
    log_probs: dict[str, Floats]  # [frames, labels] for each utterance


def write_emissions(path: Path, emissions: Emissions) -> None:
    matrices = list(emissions.log_probs.values())
    with atomic_file(path) as file:
        np.savez(
            file,
            labels=emissions.labels,
            utterances=list(emissions.log_probs),
            lengths=[len(matrix) for matrix in matrices],
            log_probs=np.concatenate(matrices),
        )


def read_emissions(path: Path) -> Emissions:
    with np.load(path) as arrays:
        matrices = np.split(arrays["log_probs"], arrays["lengths"].cumsum()[:-1])
        return Emissions(arrays["labels"].tolist(), dict(zip(arrays["utterances"].tolist(), matrices)))
