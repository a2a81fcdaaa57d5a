"""The presets, fitted to units that are smaller than words."""

from dataclasses import replace

from rnnlm.options.presets import PRESETS, Preset


def preset_for_units(name: str, vocab_size: int) -> Preset:
    preset = replace(PRESETS[name], features=False)
    return replace(preset, num_samples=0) if vocab_size <= 2 * preset.num_samples else preset
