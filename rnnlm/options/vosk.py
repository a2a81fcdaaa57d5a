"""The options of `export-vosk`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.options.arpa import MIX_WEIGHT_RULE, ArpaOptions
from rnnlm.options.declaration import declared_options, flag, option
from rnnlm.options.rescoring import RescoringOptions
from rnnlm.options.scoring import DeviceOptions

GROWTH = 1.1  # of a grammar's number of n-grams

_RNNLM, _GRAMMAR = "The RNNLM", "The grammar, with --first-pass true"


def _as_in(options_class: type, name: str, group: str) -> Any:
    declared = dataclasses.replace(declared_options(options_class)[name], group=group)
    return dataclasses.field(default=declared.default, metadata={"option": declared})


@dataclass(frozen=True)
class VoskOptions(DeviceOptions):
    first_pass: bool = option(
        False, "Mix the model into a small Vosk model's grammar, in place of adding it as an RNNLM.", "Options"
    )
    unk_penalty: float | None = _as_in(RescoringOptions, "unk_penalty", _RNNLM)
    mix_weight: float | None = option(
        None,
        f"The old grammar's share. {MIX_WEIGHT_RULE}",
        _GRAMMAR,
        above=0,
        below=1,
    )
    max_ngrams: int | None = option(
        None, f"Prune to this many n-grams in all. By default {GROWTH} times the old grammar's.", _GRAMMAR, at_least=1
    )
    order: int = _as_in(ArpaOptions, "order", _GRAMMAR)
    distil: bool = _as_in(ArpaOptions, "distil", _GRAMMAR)
    sample_words: int | None = _as_in(ArpaOptions, "sample_words", _GRAMMAR)

    def __post_init__(self) -> None:
        for name, declared in declared_options(VoskOptions).items():
            is_changed = getattr(self, name) != declared.default
            if is_changed and declared.group == _GRAMMAR and not self.first_pass:
                raise RnnlmError(f"{flag(name)} is for the grammar; add --first-pass true, or leave it out.")
            if is_changed and declared.group == _RNNLM and self.first_pass:
                raise RnnlmError(f"{flag(name)} is for an RNNLM, which --first-pass true does not write; leave it out.")
