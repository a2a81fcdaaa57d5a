import pytest

from rnnlm.options.presets import PRESETS
from rnnlm.options.training import train_options
from rnnlm.options.unit_presets import preset_for_units


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_fits_itself_to_the_number_of_units(name):
    of_words = PRESETS[name]
    letters, pieces, chinese = (preset_for_units(name, vocab_size) for vocab_size in (40, 520, 15_000))
    assert letters.dim < pieces.dim <= chinese.dim <= of_words.dim
    assert letters.num_samples == pieces.num_samples == 0 < chinese.num_samples
    assert pieces.cell_dim > pieces.dim and not pieces.features
    for num_units in (50, 10**5, 10**9):
        options = train_options(pieces.settings(num_units, 520))
        assert options.chunk_length > train_options(of_words.settings(num_units, 10_000)).chunk_length
