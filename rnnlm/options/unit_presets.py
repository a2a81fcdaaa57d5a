"""The presets, fitted to units that are smaller than words.

The figures in the comments are changes in dev perplexity per unit, for networks of `tiny`'s size after one epoch on a
million units of novels, with a BPE vocabulary of 500. Other sizes follow from those by rule, and are not tuned.
"""

from dataclasses import dataclass, replace
from typing import Any

from rnnlm.options.declaration import Settings, as_settings
from rnnlm.options.presets import PRESETS, Preset

_USUAL_VOCAB_SIZE = 500
_NARROWEST_EMBEDDING = 32
_WIDTH_STEP = 16  # which suits the CPU's vector instructions
# Among so many units most are rare, as words are, so they need sampling and the lower rates.
_FEWEST_UNITS_LIKE_WORDS = 2000
_MOST_EPOCHS_WITHOUT_OVERFITTING = 2
# A shorter text has nothing general to teach. It is a list of the sentences that the model should prefer.
_FEWEST_UNITS_FOR_DROPOUT = 2000


@dataclass(frozen=True)
class UnitPreset(Preset):
    def settings(self, num_words: int, vocab_size: int) -> Settings:
        """`num_words` counts units here."""
        for_words = super().settings(num_words, vocab_size)
        own: dict[str, object] = {
            # Most sentences fit, though they have twice as many pieces as words, and five times as many letters.
            "chunk_length": 128,
            # It gains 2% on that of words, and raw scores stay within about 0.25 of exact ones.
            "normalizer_penalty": 0.2,
        }
        if float(for_words["num_epochs"]) <= _MOST_EPOCHS_WITHOUT_OVERFITTING:
            # Every unit is frequent, so none is learnt by heart. A higher rate gains 4%, and less decay 5% more.
            own |= {
                "initial_effective_lrate": 0.045,
                "hold_fraction": 0.2,
                "embedding_lrate_factor": 0.5,
                "weight_decay": round(float(for_words["weight_decay"]) / 3, 4),
            }
        if num_words < _FEWEST_UNITS_FOR_DROPOUT:
            own |= {"dropout": 0, "recurrent_dropout": 0, "word_dropout": 0}
        return for_words | as_settings(own)


def _for_units(name: str, **changes: float) -> UnitPreset:
    fields: dict[str, Any] = vars(PRESETS[name]) | changes
    return replace(UnitPreset(**fields), features=False, key_dim=0)


_OF_THE_LARGER = {"num_layers": 1, "pair_dim": 0, "dropout": 0.065, "vector_decay": 18, "minibatch_size": 2000}
# For 500 units. What the scores no longer cost goes to the cell, which has to spell each word as well as choose it, and
# to a ReLU layer, which gains 6% for a fifth more time and adds little to a streaming step.
_UNIT_PRESETS = {
    "tiny": _for_units("tiny", dim=80, cell_dim=112, hidden_dim=128, minibatch_size=1100, minibatch_exponent=0.3),
    "quick": _for_units("quick", dim=96, cell_dim=176, hidden_dim=256, minibatch_size=1300, minibatch_exponent=0.3),
    "base": _for_units("base", dim=128, cell_dim=384, hidden_dim=512, **_OF_THE_LARGER),
    "large": _for_units("large", dim=160, cell_dim=480, hidden_dim=640, **_OF_THE_LARGER),
}


def preset_for_units(name: str, vocab_size: int) -> Preset:
    """More units get a wider embedding, up to that of words, and thousands of them are treated as words are."""
    if vocab_size >= _FEWEST_UNITS_LIKE_WORDS:
        return replace(PRESETS[name], features=False)
    preset = _UNIT_PRESETS[name]
    dim = _WIDTH_STEP * round(preset.dim * (vocab_size / _USUAL_VOCAB_SIZE) ** 0.25 / _WIDTH_STEP)
    return replace(preset, dim=min(max(dim, _NARROWEST_EMBEDDING), PRESETS[name].dim), num_samples=0)
