"""The options of the commands that score with a model."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, option

NGRAM_WEIGHT = 0.3


@dataclass(frozen=True)
class DeviceOptions:
    use_gpu: bool = option(True, "Score on a GPU if there is one.", "Device")


@dataclass(frozen=True)
class NgramOptions:
    ngram: Path | None = option(None, "An n-gram model in ARPA format, to mix in word by word.", "Scores")
    ngram_weight: float = option(NGRAM_WEIGHT, "The n-gram's share of each word's probability.", "Scores", at_most=1)


@dataclass(frozen=True)
class ScoreOptions(NgramOptions):
    spell_unknown: bool = option(
        False, "Give a word outside the vocabulary only its spelling's share of the unknown word.", "Scores"
    )


def check_ngram_settings(given: Settings) -> None:
    if "ngram_weight" in given and "ngram" not in given:
        raise RnnlmError("--ngram-weight has no effect without an n-gram; add --ngram LM.arpa.")
