"""What each stage of preparing does. None needs torch."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.batches.sampling_lm import estimate_sampling_lm
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.matrix import write_matrix
from rnnlm.formats.nnet3 import Nnet, write_nnet
from rnnlm.formats.sampling_lm import write_sampling_lm
from rnnlm.formats.settings import write_settings
from rnnlm.formats.sparse_rows import sparse_row_lines
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, read_symbols, read_vocabulary, usual_unknown_word
from rnnlm.formats.text_file import read_lines, split_words
from rnnlm.model.final_model import write_text_conf
from rnnlm.model.initial_embedding import counted_vectors, embedding_with_biases, kaldi_embedding
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.options import presets
from rnnlm.options.declaration import Settings, declared_options, read_settings_file
from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.text import TextOptions
from rnnlm.options.training import TrainOptions, overridden
from rnnlm.text import corpus, counts, features, splits, vocabulary
from rnnlm.text.feature_choice import FeatureChoice, choose_features
from rnnlm.text.held_out import hold_out
from rnnlm.text.mistakes import warn_of_form
from rnnlm.text.sentences import read_sentences
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir import inputs
from rnnlm.workdir.layout import ConfigDir, WorkDir, counts_file

_log = logging.getLogger(__name__)
_KALDI_WORDS_PER_SPLIT = 5_000_000
_SPLITS_OF_A_SMALL_TEXT = 4


def _feature_choice(is_for_preset: bool, special_words: list[str]) -> FeatureChoice:
    choice = FeatureChoice(use_constant_feature=True, special_words=tuple(special_words))
    if not is_for_preset:
        return choice
    # A feature of its own for nearly every word, and longer letter groups beside it: 4 points better than words alone.
    return replace(
        choice,
        min_ngram_order=3,
        max_ngram_order=4,
        min_frequency=1e-4,
        include_length_feature=False,
        top_word_features=100_000,
        max_feature_rms=1.0,
    )


def check_config(config: ConfigDir, text: corpus.TextFolder) -> Tokenizer:
    """All but the xconfig, which a preset or an option may replace."""
    words = read_vocabulary(config.words)
    counts.read_data_weights(config.data_weights, text.corpora)
    if config.features.exists():
        features.read_features(config.features)
    if config.train_conf.exists():
        read_settings_file(TrainOptions, config.train_conf)
    return Tokenizer(words, inputs.load_unknown_word(config, words))


def check_xconfig(path: Path) -> None:
    build_network(read_lines(path), path, np.random.default_rng(0), warn=False)


def _copy_text(source: Path, target: Path) -> None:
    if not (target.exists() and target.samefile(source)):
        write_lines(target, [line for _, line in read_lines(source)])


class Preparation:
    """Each stage reads what the earlier ones left in the directory, so that any of them can be the first to run."""

    def __init__(self, source: Path, work: WorkDir, options: PrepareOptions, keeps_train_conf: bool) -> None:
        self._source, self._work, self._options = source, work, options
        self._keeps_train_conf = keeps_train_conf
        self._given = ConfigDir(options.config_dir) if options.config_dir else None
        self._preset = presets.PRESETS[options.preset_name] if options.preset_name else None

    def stages(self) -> dict[str, Callable[[], None]]:
        return {
            "validate": self.validate,
            "count": self.count,
            "vocabulary": self.write_vocabulary,
            "letter features": self.write_features,
            "splits": self.write_splits,
            "initial model": self.write_initial_model,
            "sampling LM": self.write_sampling_lm,
        }

    @property
    def _style(self) -> TextOptions:
        return TextOptions(**{name: getattr(self._options, name) for name in declared_options(TextOptions)})

    @property
    def _reverse(self) -> bool:
        return self._options.reverse

    @cached_property
    def _given_text(self) -> corpus.TextFolder:
        if self._source.is_dir():
            return corpus.find_corpora(self._source, self._style)
        return corpus.find_corpora(self._work.held_out)

    @cached_property
    def _text(self) -> corpus.TextFolder:
        return self._given_text

    @cached_property
    def _given_weights(self) -> dict[str, counts.DataWeight]:
        path = self._options.data_weights or (self._given or ConfigDir(self._source)).data_weights
        if not (path.exists() or self._options.data_weights):
            return dict.fromkeys(self._given_text.corpora, counts.DataWeight())
        _log.info("The corpora are weighted by %s.", path)
        return counts.read_data_weights(path, self._given_text.corpora)

    @property
    def _num_words(self) -> int:
        return counts.training_words(self._counts, self._weights)

    @cached_property
    def _counts(self) -> dict[str, Counter[str]]:
        return {name: counts.read_counts(counts_file(self._work.counts, name)) for name in self._text.files}

    @cached_property
    def _weights(self) -> dict[str, counts.DataWeight]:
        return counts.read_data_weights(self._work.config.data_weights, self._text.corpora)

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        words = inputs.load_vocabulary(self._work)
        return Tokenizer(words, inputs.load_unknown_word(self._work.config, words), self._reverse, self._style)

    @cached_property
    def _unigram(self) -> list[float]:
        return vocabulary.unigram_probs(self._tokenizer, self._counts, self._weights)

    def _splits(self) -> Iterator[splits.Split]:
        for number in range(inputs.load_split_counts(self._work)[0]):
            yield splits.read_split(self._work.splits.split(number + 1), self._tokenizer.vocabulary)

    def _given_file(self, name: str) -> Path | None:
        """A file that the config folder may have."""
        return getattr(self._given, name) if self._given and getattr(self._given, name).exists() else None

    @property
    def _xconfig_path(self) -> Path | None:
        if self._options.xconfig or self._preset or not self._given:
            return self._options.xconfig or self._given_file("xconfig")
        return self._given.xconfig

    def validate(self) -> None:
        """Everything that is quick to check. Counting then reads every line."""
        if self._source.is_file():
            warn_of_form(self._source, read_sentences(self._source, self._style))
            hold_out(self._source, self._style, self._work.held_out)
        else:
            for path in self._given_text.files.values():
                warn_of_form(path, read_sentences(path, self._style))
        if self._given:
            check_config(self._given, self._text)
        _ = self._given_weights
        if self._options.vocab:
            read_symbols(self._options.vocab)
        if (word := self._options.unk_word) is not None and (
            split_words(word) != [word] or word in (EPS, BOS, EOS, BRK)
        ):
            raise RnnlmError(f"--unk-word cannot be {quoted(word)}; give one ordinary word, such as <unk>.")
        if self._xconfig_path:
            check_xconfig(self._xconfig_path)

    def count(self) -> None:
        text = self._given_text
        self._counts = {name: counts.count_words(path, text.style) for name, path in text.files.items()}
        for name, of_corpus in self._counts.items():
            counts.write_counts(counts_file(self._work.counts, name), of_corpus)

    def _chosen_vocabulary(self) -> Tokenizer:
        options = self._options
        if self._given:
            return check_config(self._given, self._text)
        if options.vocab:
            symbols = read_symbols(options.vocab)
            is_covered = set().union(*self._counts.values()) <= {*symbols, EOS}
            unknown = options.unk_word or usual_unknown_word(symbols) or (None if is_covered else "<unk>")
            return Tokenizer(vocabulary.extended_vocabulary(symbols, unknown), unknown)
        total = sum((self._counts[name] for name in self._text.corpora), Counter[str]())
        unknown = options.unk_word or usual_unknown_word(total) or "<unk>"
        min_count = options.min_count or (1 if unknown in total else 2)
        return Tokenizer(vocabulary.vocabulary_by_count(total, unknown, min_count, options.max_vocab), unknown)

    def write_vocabulary(self) -> None:
        work, corpora = self._work, self._text.corpora
        tokenizer = self._chosen_vocabulary()
        for name, path in self._text.files.items():
            vocabulary.check_coverage(replace(tokenizer, style=self._text.style_of(path)), path, self._counts[name])
        if not (self._given and self._given.path.resolve() == work.config.path.resolve()):
            write_lines(work.config.words, tokenizer.vocabulary.lines())
            write_lines(work.config.oov, filter(None, [tokenizer.unknown]))
        if self._given and not self._options.data_weights:
            _copy_text(self._given.data_weights, work.config.data_weights)
        else:
            weights = dict.fromkeys(corpora, counts.DataWeight()) | self._given_weights
            write_lines(work.config.data_weights, counts.data_weight_lines(weights))
        write_lines(work.special_symbol_opts, [tokenizer.vocabulary.special.options_line()])
        _log.info("The vocabulary has %d ids.", len(tokenizer.vocabulary))

    def write_features(self) -> None:
        work, words, given = self._work, self._tokenizer.vocabulary, self._given_file("features")
        wanted = self._options.features
        if wanted is None:
            wanted = bool(given) if self._given else bool(self._preset and self._preset.features)
        work.unigram_probs.unlink(missing_ok=True)
        if not wanted:
            work.word_feats.unlink(missing_ok=True)
            if not (given and given.resolve() == work.config.features.resolve()):
                work.config.features.unlink(missing_ok=True)
            return
        if given:
            _copy_text(given, work.config.features)
        else:
            write_lines(work.config.features, features.feature_lines(self._chosen_features(words)))
        definitions = features.read_features(work.config.features)
        if any(feature.kind == "unigram" for feature in definitions):
            write_lines(work.unigram_probs, vocabulary.unigram_lines(self._unigram))
        write_lines(work.word_feats, sparse_row_lines(features.word_features(words, definitions, self._unigram)))

    def _chosen_features(self, words: Vocabulary) -> list[features.Feature]:
        special = [words.words[index] for index in vars(words.special).values()] + [self._tokenizer.unknown or ""]
        return choose_features(words, self._unigram, _feature_choice(self._preset is not None, special))

    def write_splits(self) -> None:
        work, num_words = self._work, self._num_words
        most_lines = max(self._counts[name][EOS] for name, weight in self._weights.items() if weight.repeats)
        size = math.ceil(num_words / min(_SPLITS_OF_A_SMALL_TEXT, most_lines)) if self._tuned_settings() else math.inf
        num_splits, num_repeats = splits.split_counts(
            num_words, self._options.words_per_split or int(min(size, _KALDI_WORDS_PER_SPLIT))
        )
        splits.write_splits(
            self._text,
            self._weights,
            work.config.words,
            self._tokenizer.unknown,
            num_splits,
            work.splits,
            self._reverse,
        )
        write_text_conf(work.config, self._tokenizer)
        write_lines(work.splits.num_splits, [str(num_splits)])
        write_lines(work.splits.num_repeats, [str(num_repeats)])
        _log.info("There are %s words in %d splits.", f"{num_words:,}", num_splits)

    def write_initial_model(self) -> None:
        work, words = self._work, self._tokenizer.vocabulary
        if path := self._xconfig_path:
            _copy_text(path, work.config.xconfig)
        elif self._preset:
            write_lines(work.config.xconfig, self._preset.xconfig())
        rng = np.random.default_rng(self._options.seed)
        nnet = build_network(read_lines(work.config.xconfig), work.config.xconfig, rng)
        graph = Graph(nnet)
        definitions = features.read_features(work.config.features) if work.word_feats.exists() else None
        if graph.has_word_bias:
            vectors = counted_vectors(self._splits(), self._unigram, graph.dim - 1, words.special)
            of_words = (definitions, inputs.load_word_features(work)) if definitions else None
            table = embedding_with_biases(vectors, self._unigram, of_words, rng)
        else:
            table = kaldi_embedding(len(words), graph.dim, definitions, rng)
        self._save_initial_model(nnet, table)

    def _save_initial_model(self, nnet: Nnet, table: Floats) -> None:
        work, has_features = self._work, self._work.word_feats.exists()
        write_nnet(work.network(0), nnet)
        work.embedding(0, features=not has_features).unlink(missing_ok=True)
        write_matrix(work.embedding(0, features=has_features), table)
        if not self._keeps_train_conf:
            self._write_train_conf()

    def _tuned_settings(self) -> Settings | None:
        return self._preset.settings(self._num_words, len(self._tokenizer.vocabulary)) if self._preset else None

    def _write_train_conf(self) -> None:
        target, given = self._work.config.train_conf, self._given_file("train_conf")
        if tuned := self._tuned_settings():
            own = given and given.resolve() != target.resolve() and read_settings_file(TrainOptions, given)
            write_settings(target, overridden(tuned, own or {}))
        elif given:
            _copy_text(given, target)
        else:
            target.unlink(missing_ok=True)

    def write_sampling_lm(self) -> None:
        if not self._options.sampling:
            self._work.sampling_lm.unlink(missing_ok=True)
            return
        lm = estimate_sampling_lm(self._splits(), self._tokenizer.vocabulary, self._options.unigram_factor)
        write_sampling_lm(self._work.sampling_lm, lm)
