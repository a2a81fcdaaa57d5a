"""Checking and copying the files of Kaldi's config folder."""

from pathlib import Path

import numpy as np

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_lines
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.options.declaration import read_settings_file
from rnnlm.options.training import TrainOptions
from rnnlm.text.corpus import TextFolder
from rnnlm.text.counts import read_data_weights
from rnnlm.text.features import read_features
from rnnlm.text.storage import load_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import ConfigDir


def check_config(config: ConfigDir, text: TextFolder) -> Tokenizer:
    """All but the xconfig, which a preset or an option may replace."""
    tokenizer = load_tokenizer(config)
    read_data_weights(config.data_weights, text.corpora)
    if config.features.exists():
        read_features(config.features)
    if config.train_conf.exists():
        read_settings_file(TrainOptions, config.train_conf)
    return tokenizer


def check_xconfig(path: Path) -> None:
    build_network(read_lines(path), path, np.random.default_rng(0), warn=False)


def is_same_file(first: Path | None, second: Path) -> bool:
    return first is not None and first.exists() and second.exists() and first.samefile(second)


def copy_text(source: Path, target: Path) -> None:
    """As plain UTF-8."""
    if not is_same_file(source, target):
        write_lines(target, [line for _, line in read_lines(source)])
