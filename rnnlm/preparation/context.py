"""What the stages of preparing share."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from rnnlm.adapting.described_model import DescribedModel, load_described_model
from rnnlm.adapting.vocabulary_change import with_vocabulary
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.symbols import EOS
from rnnlm.model.nnet3.graph import Graph
from rnnlm.options.declaration import parse_settings, read_settings_file
from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.presets import PRESETS, Preset, TextProfile
from rnnlm.options.text import TextOptions
from rnnlm.options.training import environment_settings
from rnnlm.options.unit_presets import preset_for_units
from rnnlm.scoring.network.backend import has_cuda_device
from rnnlm.text.corpus import TextFolder, find_corpora
from rnnlm.text.counts import DataWeight, read_counts, read_data_weights, training_words
from rnnlm.text.features import Feature, read_features
from rnnlm.text.profile import profile_of
from rnnlm.text.splits import Split, read_split
from rnnlm.text.storage import load_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import read_unigram_probs, unigram_probs
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import FINAL, ConfigDir, WorkDir, counts_file

_log = logging.getLogger(__name__)
OLD_CORPUS = "(old text)"


@dataclass
class Preparation:
    """What a stage makes is read back from the directory if that stage did not run, so any of them can be the first."""

    source: Path  # a text folder or one file
    work: WorkDir
    options: PrepareOptions
    keeps_its_models: bool  # which were trained on this same text, vocabulary and network
    keeps_old_run: bool = False  # in a copy, if its models do not fit
    started: float = field(default_factory=time.monotonic)
    _splits: dict[int, Split] = field(default_factory=dict)

    @property
    def given_config(self) -> ConfigDir | None:
        return ConfigDir(self.options.config_dir) if self.options.config_dir else None

    @property
    def has_config_in_place(self) -> bool:
        """Kaldi's recipes make their config folder inside the working directory."""
        return self.given_config is not None and self.given_config.path.resolve() == self.work.config.path.resolve()

    @cached_property
    def old_model(self) -> DescribedModel | None:
        return load_described_model(self.options.init_from) if self.options.init_from else None

    @cached_property
    def adds_branch(self) -> bool:
        """To an old network without word biases, which is Kaldi's kind. Models already trained without one stay so."""
        if self.old_model is None or Graph(self.old_model.model.nnet).has_word_bias:
            return False
        if self.keeps_its_models:
            networks = [path for _, path in self.work.model_files() if path.suffix == ".raw"]
            return Graph(read_nnet(min(networks, default=self.work.network(FINAL)))).has_word_bias
        return True

    @cached_property
    def style(self) -> TextOptions:
        given = self.options.text_options
        if self.old_model:
            return self.old_model.tokenizer.with_text_options(given).style
        return given

    @property
    def has_context(self) -> bool:
        if self.options.context is None and self.old_model:
            return self.old_model.tokenizer.running_text
        return bool(self.options.context)

    def as_asked(self, tokenizer: Tokenizer) -> Tokenizer:
        """With the direction, the context and the text options that the new model is to have."""
        reverse = self.old_model.tokenizer.reverse if self.old_model else self.options.reverse
        return replace(tokenizer, reverse=reverse, style=self.style, running_text=self.has_context)

    @property
    def xconfig(self) -> Path | None:
        """The user's network, if the preset's is not to be used."""
        config = self.given_config
        if self.options.xconfig or config is None:
            return self.options.xconfig
        if self.options.preset_name and not config.xconfig.exists():
            return None
        return config.xconfig

    @cached_property
    def given_text(self) -> TextFolder:
        if self.source.is_dir():
            return find_corpora(self.source, self.style)
        return find_corpora(self.work.held_out)

    @cached_property
    def text(self) -> TextFolder:
        """The given text, and any of the old model's."""
        if not self.options.old_share:
            return self.given_text
        return replace(self.given_text, corpora=self.given_text.corpora | {OLD_CORPUS: self.work.old_text})

    @cached_property
    def given_weights(self) -> dict[str, DataWeight]:
        path = self.options.data_weights or (self.given_config or ConfigDir(self.source)).data_weights
        if not (self.options.data_weights or path.exists()):
            return dict.fromkeys(self.given_text.corpora, DataWeight())
        _log.info("The corpora are weighted by %s.", path)
        return read_data_weights(path, self.given_text.corpora)

    @cached_property
    def counts(self) -> dict[str, Counter[str]]:
        """Of the words of each corpus and of dev."""
        return {name: read_counts(counts_file(self.work.counts, name)) for name in self.text.files}

    @cached_property
    def training_counts(self) -> Counter[str]:
        """Of the given corpora together."""
        total: Counter[str] = Counter()
        for name in self.given_text.corpora:
            total.update(self.counts[name])
        return total

    @cached_property
    def weights(self) -> dict[str, DataWeight]:
        return read_data_weights(self.work.config.data_weights, self.text.corpora)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.as_asked(load_tokenizer(self.work.config))

    @cached_property
    def is_for_gpu(self) -> bool:
        if self.options.for_gpu is not None:
            return self.options.for_gpu
        return environment_settings().get("use_gpu") not in ("false", "no") and has_cuda_device()

    @cached_property
    def text_profile(self) -> TextProfile:
        """It needs the splits."""
        return profile_of(self.splits(), self.tokenizer, max(weight.repeats for weight in self.weights.values()))

    def preset_named(self, name: str) -> Preset:
        if self.tokenizer.has_word_units:
            preset = PRESETS[name]
        else:
            preset = preset_for_units(name, len(self.tokenizer.vocabulary))
        return replace(preset, for_gpu=self.is_for_gpu)

    @property
    def preset(self) -> Preset | None:
        """With a budget, it is the default one until stage 5 has chosen."""
        options, choice = self.options, self.work.config.budget_conf
        if options.budget and choice.exists():
            options = parse_settings(PrepareOptions, read_settings_file(PrepareOptions, choice))
        if options.preset_name is None:
            return None
        preset = replace(self.preset_named(options.preset_name), fixed_epochs=options.num_epochs)
        return preset.with_dim(options.dim) if options.dim else preset

    @cached_property
    def epoch_size(self) -> int:
        """In ids, `</s>` included."""
        units = self.tokenizer.units
        if units is None:
            return training_words(self.counts, self.weights)
        size = 0
        for name, weight in self.weights.items():
            for word, count in self.counts[name].items():
                length = 1 if word == EOS else len(units.split(word))
                size += weight.repeats * count * length
        return size

    @cached_property
    def unigram(self) -> list[float]:
        if self.keeps_its_models and self.work.unigram_probs.exists():
            # The models' features were made from this one, and the first release made a backward model's otherwise.
            return read_unigram_probs(self.work.unigram_probs, len(self.tokenizer.vocabulary))
        return unigram_probs(self.tokenizer, self.counts, self.weights)

    @cached_property
    def features(self) -> list[Feature]:
        return read_features(self.work.config.features)

    @cached_property
    def adapted_model(self) -> DescribedModel:
        """The old model with the new vocabulary."""
        assert self.old_model
        if not self.tokenizer.has_word_units:
            return replace(self.old_model, tokenizer=self.tokenizer)
        return with_vocabulary(self.old_model, self.tokenizer, self.training_counts)

    def splits(self) -> Iterator[Split]:
        """Two stages read the first few million words, so those that were asked for are kept."""
        num_splits, _ = load_split_counts(self.work)
        for number in range(1, num_splits + 1):
            if number not in self._splits:
                self._splits[number] = read_split(self.work.splits.split(number), self.tokenizer.vocabulary)
            yield self._splits[number]
