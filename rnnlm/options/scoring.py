"""The options of the commands that score with a model."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, flag, option

NGRAM_WEIGHT = 0.3
CACHE_WEIGHT = 0.07
MAX_PENALTY = 1000


@dataclass(frozen=True)
class DeviceOptions:
    use_gpu: bool = option(False, "Score on a GPU if there is one.", "Device")


@dataclass(frozen=True)
class ModelOptions(DeviceOptions):
    """How models are opened, for any use."""

    ngram: Path | None = option(None, "An n-gram, in ARPA format or KenLM's, to mix in word by word.", "Scores")
    ngram_weight: float = option(NGRAM_WEIGHT, "The n-gram's share of each word's probability.", "Scores", at_most=1)
    hotwords: Path | None = option(
        None, "Words or phrases to favour, one a line, each perhaps with a weight such as :3.5.", "Scores"
    )
    unk_penalty: float | None = option(
        None,
        "One cost, added to the unknown word's, for any word that the model lacks. By default that of its spelling.",
        "Scores",
        at_least=-MAX_PENALTY,
        at_most=MAX_PENALTY,
    )
    reverse: bool | None = option(None, "The model reads backwards. By default as it was prepared.", "Scores")
    context: bool = option(False, "Use what was said before, in the same document or recording.", "Context")
    cache_weight: float = option(
        CACHE_WEIGHT, "With --context: how much the recent words count; 0 leaves the cache out.", "Context", at_most=1
    )


@dataclass(frozen=True)
class ScoreOptions(ModelOptions):
    spell_unknown: bool | None = option(
        None,
        "Give a word outside the vocabulary only its spelling's share of the unknown word. "
        "By default so for scores, but not for perplexity.",
        "Scores",
    )


def check_companions(given: Settings) -> None:
    """Some options mean nothing without another."""
    has_context = given.get("context") == "true"
    if "cache_weight" in given and not has_context:
        raise RnnlmError("--cache-weight has no effect without context; add --context true.")
    for name in ("segments", "utt2spk"):
        if name in given and not (has_context or "ref" in given):
            raise RnnlmError(f"{flag(name)} has no effect without context or references; add --context true or --ref.")
    if "ngram_weight" in given and "ngram" not in given:
        raise RnnlmError("--ngram-weight has no effect without an n-gram; add --ngram LM.arpa.")
