"""The options of `export-arpa`."""

from dataclasses import dataclass
from pathlib import Path

from rnnlm.options.declaration import option
from rnnlm.options.scoring import DeviceOptions

_MODEL, _MIXING = "The n-gram model", "Mixing"


@dataclass(frozen=True)
class ArpaOptions(DeviceOptions):
    order: int = option(3, "The length of the longest n-grams.", _MODEL, at_least=2, at_most=6)
    max_ngrams: int | None = option(
        None,
        "Prune to this many n-grams in all. By default a distilled model has up to 2 million, and a counted one all.",
        _MODEL,
        at_least=1,
    )
    distil: bool = option(True, "Distil the network. With false, only count its training text (Kneser-Ney).", _MODEL)
    sample_words: int | None = option(
        None, "Words of text to sample from the network for distilling. By default sized to the model.", _MODEL
    )
    mix: Path | None = option(None, "An ARPA file to mix in, such as a general LM.", _MIXING)
    mix_weight: float | None = option(
        None, "The share of that file. By default tuned on dev, or 0.5 where there is none.", _MIXING, above=0, below=1
    )
