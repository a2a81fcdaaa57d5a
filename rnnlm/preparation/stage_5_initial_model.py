"""Stage 5: make model 0, and the training options that suit it and the text."""

from dataclasses import replace

import numpy as np

from rnnlm.adapting.branch import vector_spread, with_branch
from rnnlm.adapting.described_model import write_description
from rnnlm.arrays import Floats, Ints
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_lines
from rnnlm.formats.kaldi.matrix import write_matrix
from rnnlm.formats.kaldi.nnet3 import Nnet, write_nnet
from rnnlm.formats.settings import write_settings
from rnnlm.formats.symbols import EOS
from rnnlm.model.counted_vectors import counted_vectors
from rnnlm.model.initial_embedding import embedding_with_biases, kaldi_embedding, with_noise
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.options.declaration import Settings, as_settings, read_settings_file
from rnnlm.options.presets import BRANCH, branch_settings, fine_tuning_settings, stretch_length
from rnnlm.options.training import TrainOptions, overridden
from rnnlm.preparation.budget import choose_for_budget
from rnnlm.preparation.config_folder import copy_text, is_same_file
from rnnlm.preparation.context import Preparation
from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_word_features


def write_initial_model(preparation: Preparation) -> None:
    work = preparation.work
    if not preparation.options.budget:
        work.config.budget_conf.unlink(missing_ok=True)
    elif not (preparation.keeps_its_models and work.config.budget_conf.exists()):
        choose_for_budget(preparation)
    if preparation.old_model:
        nnet, table = _old_model(preparation)
    else:
        nnet, table = _new_model(preparation)
    has_features = work.word_feats.exists()
    write_nnet(work.network(0), nnet)
    work.embedding(0, features=not has_features).unlink(missing_ok=True)
    write_matrix(work.embedding(0, features=has_features), table)
    if not preparation.keeps_its_models:
        _write_train_conf(preparation)


def _old_model(preparation: Preparation) -> tuple[Nnet, Floats]:
    described = preparation.adapted_model
    if preparation.adds_branch:
        rng, special = np.random.default_rng(preparation.options.seed), preparation.tokenizer.vocabulary.special
        branch = build_network(enumerate(BRANCH.xconfig(), 1), "the branch", rng)
        vectors = counted_vectors(preparation.splits(), preparation.unigram, BRANCH.dim - 1, special, rng)
        described = with_branch(described, branch, _ids_in_training(preparation), with_noise(vectors, rng))
        write_description(preparation.work, described)
    return described.model.nnet, described.model.table


def _ids_in_training(preparation: Preparation) -> Ints:
    tokenizer, pool = preparation.tokenizer, preparation.work.old_pool
    ids = {tokenizer.vocabulary.special.bos, tokenizer.vocabulary.special.eos}
    for corpus in preparation.text.corpora:
        for word in preparation.counts[corpus].keys() - {EOS}:
            ids.update(tokenizer.word_ids(word, corpus))
    if pool.exists():
        ids.update(read_split(pool, tokenizer.vocabulary).targets.tolist())
    return np.array(sorted(ids))


def _new_model(preparation: Preparation) -> tuple[Nnet, Floats]:
    work, vocabulary = preparation.work, preparation.tokenizer.vocabulary
    if preparation.xconfig:
        copy_text(preparation.xconfig, work.config.xconfig)
    elif preparation.preset and not (preparation.keeps_its_models and work.config.xconfig.exists()):
        # Trained models may be of an earlier release, whose preset had another shape.
        write_lines(work.config.xconfig, preparation.preset.xconfig())
    rng = np.random.default_rng(preparation.options.seed)
    nnet = build_network(read_lines(work.config.xconfig), work.config.xconfig, rng)
    graph = Graph(nnet)
    definitions = preparation.features if work.word_feats.exists() else None
    if not graph.has_word_bias:
        return nnet, kaldi_embedding(len(vocabulary), graph.dim, definitions, rng)
    vectors = counted_vectors(preparation.splits(), preparation.unigram, graph.dim - 1, vocabulary.special, rng)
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
    preset, old = preparation.preset, preparation.old_model
    if old and preparation.adds_branch:
        return branch_settings(epoch_size, vocab_size, preparation.text_profile, old_dim=old.model.table.shape[1])
    if old:
        return fine_tuning_settings(epoch_size, vocab_size, preparation.text_profile, vector_spread(old.model))
    if preset is None:
        return None
    preset = replace(preset, text=preparation.text_profile, is_own_network=preparation.xconfig is None)
    return preset.settings(epoch_size, vocab_size)
