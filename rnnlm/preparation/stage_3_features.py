"""Stage 3: choose letter features, and work out each word's."""

from dataclasses import astuple

from rnnlm.adapting.described_model import write_description
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.kaldi.sparse_rows import sparse_row_lines
from rnnlm.preparation.config_folder import copy_text, is_same_file
from rnnlm.preparation.context import Preparation
from rnnlm.text.feature_choice import FeatureChoice, choose_features
from rnnlm.text.features import Feature, feature_lines, word_features
from rnnlm.text.vocabulary import unigram_lines


def write_features(preparation: Preparation) -> None:
    work, config = preparation.work, preparation.given_config
    if preparation.old_model:
        write_description(work, preparation.adapted_model)
        return
    given = config.features if config and config.features.exists() else None
    if not _wants_features(preparation):
        work.unigram_probs.unlink(missing_ok=True)
        work.word_feats.unlink(missing_ok=True)
        if not is_same_file(given, work.config.features):
            work.config.features.unlink(missing_ok=True)
        return
    if given:
        copy_text(given, work.config.features)
    else:
        preparation.features = _chosen_features(preparation)
        write_lines(work.config.features, feature_lines(preparation.features))
    definitions, unigram = preparation.features, preparation.unigram
    if any(feature.kind == "unigram" for feature in definitions):
        write_lines(work.unigram_probs, unigram_lines(unigram))
    else:
        work.unigram_probs.unlink(missing_ok=True)
    rows = word_features(preparation.tokenizer.vocabulary, definitions, unigram)
    write_lines(work.word_feats, sparse_row_lines(rows))


def _wants_features(preparation: Preparation) -> bool:
    if preparation.options.features is not None:
        return preparation.options.features
    if preparation.given_config:
        return preparation.given_config.features.exists()
    return preparation.preset is not None and preparation.preset.features


def _chosen_features(preparation: Preparation) -> list[Feature]:
    vocabulary, unknown = preparation.tokenizer.vocabulary, preparation.tokenizer.unknown
    special = tuple(vocabulary.words[index] for index in astuple(vocabulary.special))
    if unknown:
        special += (unknown,)
    if preparation.preset is None:
        choice = FeatureChoice(use_constant_feature=True, special_words=special)
    else:
        # A feature of its own for nearly every word, and longer groups of letters beside it. That lowers dev
        # perplexity on PTB by 4, against words alone.
        choice = FeatureChoice(
            min_ngram_order=3,
            max_ngram_order=4,
            min_frequency=1e-4,
            include_length_feature=False,
            top_word_features=100_000,
            special_words=special,
            use_constant_feature=True,
            max_feature_rms=1.0,
        )
    return choose_features(vocabulary, preparation.unigram, choice)
