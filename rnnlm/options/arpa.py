"""The options of `export-arpa`."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import option
from rnnlm.options.scoring import DeviceOptions

DISTILLED_NGRAMS, _NGRAMS_FOR_A_WORD = 2_000_000, 6
# Dev has only the user's kind of text, so alone it would leave general speech too little. With 0.3 of the mixture,
# that loses about 1.2 nats a word at worst.
LEAST_MIX_WEIGHT, MIX_WEIGHT, MOST_MIX_WEIGHT = 0.3, 0.5, 0.9
MIX_WEIGHT_RULE = f"By default tuned on dev, from {LEAST_MIX_WEIGHT} to {MOST_MIX_WEIGHT}, or {MIX_WEIGHT} without dev."

_MODEL, _MIXING = "The n-gram model", "Mixing"


def distilled_ngrams(training_words: int) -> int:
    """The default size, for a text of this length. 0 is for a model that comes without its text."""
    return min(DISTILLED_NGRAMS, _NGRAMS_FOR_A_WORD * (training_words or DISTILLED_NGRAMS))


@dataclass(frozen=True)
class ArpaOptions(DeviceOptions):
    order: int = option(3, "The length of the longest n-grams.", _MODEL, at_least=2, at_most=6)
    max_ngrams: int | None = option(
        None,
        f"Prune to this many n-grams in all. By default {_NGRAMS_FOR_A_WORD} for each word of the text are kept beside "
        f"the 1-grams, up to {DISTILLED_NGRAMS:,}; "
        "with --distil false, all; and with --mix, all of that file's too.",
        _MODEL,
        at_least=1,
    )
    distil: bool = option(True, "Distil the network. With false, only count its training text (Kneser-Ney).", _MODEL)
    sample_words: int | None = option(
        None,
        "Words of text to sample from the network. By default sized to the vocabulary and to --max-ngrams.",
        _MODEL,
        at_least=1,
    )
    mix: Path | None = option(None, "An ARPA file to mix in, such as a general LM.", _MIXING)
    mix_weight: float | None = option(None, f"That file's share. {MIX_WEIGHT_RULE}", _MIXING, above=0, below=1)

    def __post_init__(self) -> None:
        if self.mix_weight is not None and self.mix is None:
            raise RnnlmError("--mix-weight is the share of another LM; name its ARPA file with --mix.")
