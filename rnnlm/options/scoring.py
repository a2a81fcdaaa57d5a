"""The options of the commands that score with a model."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, flag, option

NGRAM_WEIGHT = 0.3
CACHE_WEIGHT = 0.07


@dataclass(frozen=True)
class DeviceOptions:
    use_gpu: bool = option(True, "Score on a GPU if there is one.", "Device")


@dataclass(frozen=True)
class NgramOptions:
    ngram: Path | None = option(None, "An n-gram model in ARPA format, to mix in word by word.", "Scores")
    ngram_weight: float = option(NGRAM_WEIGHT, "The n-gram's share of each word's probability.", "Scores", at_most=1)


@dataclass(frozen=True)
class ContextOptions:
    context: bool = option(False, "Use what was said before, in the same document or recording.", "Context")
    cache_weight: float = option(
        CACHE_WEIGHT, "With --context: how much the recent words count; 0 leaves the cache out.", "Context", at_most=1
    )


@dataclass(frozen=True)
class ScoreOptions(NgramOptions):
    spell_unknown: bool = option(
        False, "Give a word outside the vocabulary only its spelling's share of the unknown word.", "Scores"
    )


def check_companions(given: Settings) -> None:
    """Some options mean nothing without another."""
    for name in ("cache_weight", "segments", "utt2spk"):
        if name in given and given.get("context") != "true":
            raise RnnlmError(f"{flag(name)} has no effect without context; add --context true.")
    if "ngram_weight" in given and "ngram" not in given:
        raise RnnlmError("--ngram-weight has no effect without an n-gram; add --ngram LM.arpa.")
