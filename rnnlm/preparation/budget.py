"""Choosing the network and the epochs that give the best model within `--budget`, on this machine."""

import logging
import time
from dataclasses import dataclass, replace

import numpy as np

from rnnlm.formats.settings import write_settings
from rnnlm.model.initial_embedding import embedding_with_biases
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.storage import Model
from rnnlm.options.declaration import as_settings
from rnnlm.options.presets import MAX_EPOCHS, Preset
from rnnlm.options.training import train_options
from rnnlm.preparation.context import Preparation
from rnnlm.workdir.inputs import load_word_features

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Network:
    preset: str
    width: float  # over the preset's
    fewest_epochs: float  # of a million words. If it can read less, the narrower one before it does better.


_NETWORKS = [
    _Network("quick", 0.5, 0),
    _Network("quick", 0.8, 1),
    _Network("quick", 1.0, 1.5),
    _Network("quick", 1.4, 2.2),
    _Network("base", 1.0, 4),
    _Network("large", 1.0, 7),
    _Network("large", 1.2, 11),
    _Network("large", 2.0, 20),
]
_WIDTH_STEP = 16
_MILLIONS_THAT_SUFFICE = 4  # with more text than this, a wider network needs no more reading to pay
_FEWEST_EPOCHS = 0.001
_SHARE_FOR_MEASURING, _MOST_SECONDS_OF_MEASURING = 0.03, 30
# Beside its steps, `train` starts, writes and evaluates models, and makes the report.
_FIXED_SECONDS, _SHARE_FOR_STEPS = 4, 0.88


def choose_for_budget(preparation: Preparation) -> None:
    """Writes the choice as options of `prepare`, which give the same run on any machine."""
    budget, epoch_size = preparation.options.budget_seconds, preparation.epoch_size
    millions = min(epoch_size / 1e6, _MILLIONS_THAT_SUFFICE)

    chosen = _NETWORKS[0]
    for network in _NETWORKS[1:]:
        words_needed = min(1e6 * network.fewest_epochs * millions**0.6, MAX_EPOCHS * epoch_size)
        if _affordable_words(preparation, _preset_of(preparation, network), seconds_of_measuring=0) < words_needed:
            break
        chosen = network
    preset = _preset_of(preparation, chosen)
    # Many epochs bring dropout, which slows a step. So the longer measurement has about the right number.
    preset = replace(preset, fixed_epochs=_epochs(_affordable_words(preparation, preset, 0), epoch_size))
    words = _affordable_words(preparation, preset, min(_SHARE_FOR_MEASURING * budget, _MOST_SECONDS_OF_MEASURING))
    epochs = _epochs(words, epoch_size)

    choice = {"preset": chosen.preset, "dim": preset.dim, "num_epochs": epochs}
    write_settings(preparation.work.config.budget_conf, as_settings(choice))
    _log.info("The budget allows --preset %s --dim %d --num-epochs %g.", chosen.preset, preset.dim, epochs)
    if epochs == MAX_EPOCHS:
        _log.info("More epochs would not help on this text, so training will end early.")
    elif words <= 0:
        _log.warning("preparing has used up the budget, so training will learn next to nothing; raise --budget.")


def _epochs(num_words: float, epoch_size: int) -> float:
    return float(f"{min(MAX_EPOCHS, max(_FEWEST_EPOCHS, num_words / epoch_size)):.2g}")


def _preset_of(preparation: Preparation, network: _Network) -> Preset:
    preset = replace(preparation.preset_named(network.preset), text=preparation.text_profile)
    return preset.with_dim(_WIDTH_STEP * round(preset.dim * network.width / _WIDTH_STEP))


def _affordable_words(preparation: Preparation, preset: Preset, seconds_of_measuring: float) -> float:
    """How many this network can read in what is left of the budget."""
    speed = _speed(preparation, preset, seconds_of_measuring)
    options = preparation.options
    seconds_left = options.budget_seconds - (time.monotonic() - preparation.started) - _FIXED_SECONDS
    return speed * seconds_left * _SHARE_FOR_STEPS


def _speed(preparation: Preparation, preset: Preset, seconds: float) -> float:
    from rnnlm.optimization.pace import words_per_second  # late: without a budget, preparing needs no torch

    work, vocabulary, rng = preparation.work, preparation.tokenizer.vocabulary, np.random.default_rng(0)
    features = (preparation.features, load_word_features(work)) if work.word_feats.exists() else None
    vectors = np.zeros((len(vocabulary), preset.dim - 1), np.float32)
    model = Model(
        build_network(enumerate(preset.xconfig(), 1), work.config.xconfig, rng),
        embedding_with_biases(vectors, preparation.unigram, features, rng),
        features[1] if features else None,
    )
    options = train_options(preset.settings(preparation.epoch_size, len(vocabulary)))
    if not preparation.options.sampling:
        options = replace(options, num_samples=0)
    text = next(preparation.splits())
    return words_per_second(
        model, options, text, np.array(preparation.unigram), vocabulary.special, seconds, preparation.is_for_gpu
    )
