"""The stages of preparing that differ with `--init-from`, where a trained model takes the place of a new one."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from rnnlm.adapting import old_text, vocabulary_change
from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.symbols import EOS, read_symbols
from rnnlm.model.final_model import model_folder
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.storage import Model
from rnnlm.options import presets
from rnnlm.options.declaration import Settings, as_settings, parse_settings
from rnnlm.options.text import TextOptions
from rnnlm.preparation.stages import Preparation
from rnnlm.text import corpus, counts
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import counts_file

_OLD_CORPUS = "(old text)"


def _vector_spread(model: Model) -> float:
    """Over some of the words. The median of the columns leaves out a bias."""
    words = np.arange(1, model.num_words, max(1, model.num_words // 1000))
    if model.features is None:
        return float(np.median(model.table[words].std(0)))
    vectors = [np.fromiter(row.values(), float) @ model.table[list(row)] for row in model.features.take(words).rows()]
    return float(np.median(np.std(vectors, 0)))


class FineTuning(Preparation):
    @property
    def _old_path(self) -> Path:
        assert self._options.init_from
        return self._options.init_from

    @cached_property
    def _old(self) -> vocabulary_change.DescribedModel:
        return vocabulary_change.load_described_model(self._old_path)

    @property
    def _style(self) -> TextOptions:
        return parse_settings(
            TextOptions, as_settings(vars(self._old.tokenizer.style)) | as_settings(vars(super()._style))
        )

    @property
    def _reverse(self) -> bool:
        return self._old.tokenizer.reverse

    @cached_property
    def _text(self) -> corpus.TextFolder:
        text = self._given_text
        return (
            replace(text, corpora=text.corpora | {_OLD_CORPUS: self._work.old_text})
            if self._options.old_share
            else text
        )

    @cached_property
    def _new_counts(self) -> Counter[str]:
        return sum((self._counts[name] for name in self._given_text.corpora), Counter[str]())

    @cached_property
    def _changed(self) -> vocabulary_change.DescribedModel:
        return vocabulary_change.with_vocabulary(self._old, self._tokenizer, self._new_counts)

    def validate(self) -> None:
        if self._options.reverse and not self._reverse:
            raise RnnlmError(f"{self._old_path}: this model reads forwards; leave out --reverse.")
        if self._options.old_share:
            old_text.check_has_text(model_folder(self._old_path))
        super().validate()

    def count(self) -> None:
        super().count()
        if share := self._options.old_share:
            wanted = round(counts.training_words(self._counts, self._given_weights) * share / (1 - share))
            sentences = old_text.old_sentences(model_folder(self._old_path), wanted, self._options.seed)
            write_lines(self._work.old_text, sentences)
            self._counts[_OLD_CORPUS] = counts.count_words(self._work.old_text)
            counts.write_counts(counts_file(self._work.counts, _OLD_CORPUS), self._counts[_OLD_CORPUS])

    def _chosen_vocabulary(self) -> Tokenizer:
        options, old = self._options, self._old.tokenizer
        if options.vocab:
            return vocabulary_change.tokenizer_for(read_symbols(options.vocab), old)
        frequent = (
            word for word, count in self._new_counts.items() if options.min_count and count >= options.min_count
        )
        added = sorted(word for word in frequent if word not in old.vocabulary.ids and word != EOS)
        return vocabulary_change.tokenizer_for(old.vocabulary.words + added, old)

    def write_features(self) -> None:
        vocabulary_change.write_description(self._work, self._changed)

    def write_initial_model(self) -> None:
        self._save_initial_model(self._changed.model.nnet, self._changed.model.table)

    def _tuned_settings(self) -> Settings | None:
        model, vocab_size = self._old.model, len(self._tokenizer.vocabulary)
        return presets.fine_tuning_settings(
            self._num_words, vocab_size, _vector_spread(model), Graph(model.nnet).has_word_bias
        )
