"""Stage 5: make model 0, and the training options that suit it and the text."""

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.matrix import write_matrix
from rnnlm.formats.nnet3 import Nnet, write_nnet
from rnnlm.formats.settings import write_settings
from rnnlm.formats.text_file import read_lines
from rnnlm.model.initial_embedding import counted_vectors, embedding_with_biases, kaldi_embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.storage import Model
from rnnlm.options.declaration import Settings, as_settings, read_settings_file
from rnnlm.options.presets import fine_tuning_settings, stretch_length
from rnnlm.options.training import TrainOptions, overridden
from rnnlm.preparation.budget import choose_for_budget
from rnnlm.preparation.config_folder import copy_text, is_same_file
from rnnlm.preparation.context import Preparation
from rnnlm.workdir.inputs import load_word_features

_WORDS_SAMPLED = 1000


def write_initial_model(preparation: Preparation) -> None:
    work = preparation.work
    if not preparation.options.budget:
        work.config.budget_conf.unlink(missing_ok=True)
    elif not (preparation.keeps_its_models and work.config.budget_conf.exists()):
        choose_for_budget(preparation)
    if preparation.old_model:
        nnet, table = preparation.adapted_model.model.nnet, preparation.adapted_model.model.table
    else:
        nnet, table = _new_model(preparation)
    has_features = work.word_feats.exists()
    write_nnet(work.network(0), nnet)
    work.embedding(0, features=not has_features).unlink(missing_ok=True)
    write_matrix(work.embedding(0, features=has_features), table)
    if not preparation.keeps_its_models:
        _write_train_conf(preparation)


def _new_model(preparation: Preparation) -> tuple[Nnet, Floats]:
    work, vocabulary = preparation.work, preparation.tokenizer.vocabulary
    if preparation.xconfig:
        copy_text(preparation.xconfig, work.config.xconfig)
    elif preparation.preset:
        write_lines(work.config.xconfig, preparation.preset.xconfig())
    rng = np.random.default_rng(preparation.options.seed)
    nnet = build_network(read_lines(work.config.xconfig), work.config.xconfig, rng)
    graph = Graph(nnet)
    definitions = preparation.features if work.word_feats.exists() else None
    if not graph.has_word_bias:
        return nnet, kaldi_embedding(len(vocabulary), graph.dim, definitions, rng)
    vectors = counted_vectors(preparation.splits(), preparation.unigram, graph.dim - 1, vocabulary.special)
    features = (definitions, load_word_features(work)) if definitions else None
    return nnet, embedding_with_biases(vectors, preparation.unigram, features, rng)


def _write_train_conf(preparation: Preparation) -> None:
    config, target = preparation.given_config, preparation.work.config.train_conf
    given = config.train_conf if config and config.train_conf.exists() else None
    tuned, tokenizer = _tuned_settings(preparation), preparation.tokenizer
    if tokenizer.running_text:
        tuned = (tuned or {}) | as_settings({"chunk_length": stretch_length(tokenizer.has_word_units)})
    if tuned:
        if given and not is_same_file(given, target):
            tuned = overridden(tuned, read_settings_file(TrainOptions, given))
        write_settings(target, tuned)
    elif given:
        copy_text(given, target)
    else:
        target.unlink(missing_ok=True)


def _tuned_settings(preparation: Preparation) -> Settings | None:
    epoch_size, vocab_size = preparation.epoch_size, len(preparation.tokenizer.vocabulary)
    if preparation.old_model:
        model = preparation.old_model.model
        return fine_tuning_settings(epoch_size, vocab_size, _vector_spread(model), Graph(model.nnet).has_word_bias)
    return preparation.preset.settings(epoch_size, vocab_size) if preparation.preset else None


def _vector_spread(model: Model) -> float:
    """The typical size of an element of a word's vector. The median over the columns leaves out a bias."""
    words = np.arange(1, model.num_words, max(1, model.num_words // _WORDS_SAMPLED))
    if model.features is None:
        return float(np.median(model.table[words].std(0)))
    vectors = [np.fromiter(row.values(), float) @ model.table[list(row)] for row in model.features.take(words).rows()]
    return float(np.median(np.std(vectors, 0)))
