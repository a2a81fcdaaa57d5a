"""Giving a model another vocabulary. A word that stays keeps its row, and so its raw scores."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.sparse_rows import exactly, sparse_row_lines
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, is_ordinary, usual_unknown_word
from rnnlm.formats.text_file import read_lines
from rnnlm.model.final_model import load_final_model, model_folder, write_text_conf
from rnnlm.model.storage import Model, in_test_mode, save_model
from rnnlm.text.features import Feature, defined_features, feature_lines, read_features
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import extended_vocabulary, read_unigram_probs, unigram_lines
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.records import write_record

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DescribedModel:
    """A model, with as much as its folder tells of how it was made."""

    model: Model
    tokenizer: Tokenizer
    definitions: list[Feature] | None
    unigram: list[float] | None
    xconfig: list[str] | None


def load_described_model(path: Path) -> DescribedModel:
    (model, tokenizer), folder = load_final_model(path), model_folder(path)
    definitions = unigram = xconfig = None
    if model.features is not None and folder.config.features.exists():
        definitions = read_features(folder.config.features)
        if len(definitions) != len(model.table):
            raise RnnlmError(
                f"{folder.config.features}: it defines {len(definitions)} features but the model has "
                f"{len(model.table)}; restore the file, or remove it."
            )
        if folder.unigram_probs.exists():
            unigram = read_unigram_probs(folder.unigram_probs, model.num_words)
    if folder.config.xconfig.exists():
        xconfig = [line for _, line in read_lines(folder.config.xconfig)]
    return DescribedModel(model, tokenizer, definitions, unigram, xconfig)


def tokenizer_for(symbols: list[str], old: Tokenizer) -> Tokenizer:
    """The unknown word may have another spelling among the new symbols."""
    unknown = old.unknown if old.unknown in symbols or not old.unknown else usual_unknown_word(symbols) or old.unknown
    return replace(old, vocabulary=extended_vocabulary(symbols, unknown), unknown=unknown)


def _old_ids(old: DescribedModel, new: Tokenizer) -> Ints:
    """For each new id, the old one whose row it takes, or -1."""
    was, now = old.tokenizer.vocabulary, new.vocabulary
    ids = np.array([was.ids.get(word, -1 if is_ordinary(word) else was.special.bos) for word in now.words])
    ids[list(vars(now.special).values())] = list(vars(was.special).values())
    if new.unknown and old.tokenizer.unknown and new.unknown not in was.ids:
        ids[now.ids[new.unknown]] = was.ids[old.tokenizer.unknown]
    return np.where(ids < old.model.num_words, ids, was.special.bos)  # a Vosk model may have no row for <brk>


def _defined_features(old: DescribedModel, words: list[str], probs: Floats) -> SparseRows:
    """[W, F] what the model's definitions, if it has any, give to new words."""
    symbols = [EPS, BOS, EOS, BRK]
    rows = defined_features(Vocabulary(symbols + words), old.definitions or [], [1.0] * len(symbols) + probs.tolist())
    return rows.take(len(symbols) + np.arange(len(words)))


def with_vocabulary(old: DescribedModel, tokenizer: Tokenizer, counts: Counter[str]) -> DescribedModel:
    """`counts` are of some text in which the new words have their due frequencies; it may be empty."""
    model, ids = old.model, _old_ids(old, tokenizer)
    new_ids = np.flatnonzero(ids < 0)
    words = [tokenizer.vocabulary.words[index] for index in new_ids]
    num_dropped = sum(
        word not in tokenizer.vocabulary.ids and is_ordinary(word) for word in old.tokenizer.vocabulary.words
    )
    if words or num_dropped:
        _log.info("%s words are new, and %s are dropped.", f"{len(words):,}", f"{num_dropped:,}")
    table, features, definitions = model.table, model.features, old.definitions
    probs: Floats = np.zeros(0)
    if words:
        from rnnlm.adapting.new_words import WordMaker  # late, since it brings torch

        maker = WordMaker(model, old.tokenizer, definitions)
        probs = maker.probabilities(words, counts)
        defined = _defined_features(old, words, probs)
        own_rows = maker.own_rows(words, probs, defined)
        # Where the definitions know a word that was dropped earlier, its old feature is its own again.
        known = {feature.argument: row for row, feature in enumerate(definitions or ()) if feature.kind == "word"}
        is_fresh = np.array([word not in known for word in words])
        own_columns = len(table) + np.cumsum(is_fresh) - 1
        table = np.concatenate([table, own_rows[is_fresh]])
        ids[new_ids] = model.num_words + np.arange(len(words))
        if features is not None:
            rows = zip(defined.rows(), own_columns.tolist(), is_fresh)
            features = features.joined(SparseRows.of([row | ({own: 1.0} if fresh else {}) for row, own, fresh in rows]))
        if definitions:
            definitions = definitions + [Feature("word", word, 1.0) for word in words if word not in known]
    model = Model(model.nnet, table[ids], None) if features is None else Model(model.nnet, table, features.take(ids))
    unigram = np.append(old.unigram, probs)[ids].tolist() if old.unigram else None
    return DescribedModel(model, tokenizer, definitions, unigram, old.xconfig)


def write_description(work: WorkDir, described: DescribedModel) -> None:
    """All but the network and the embedding. What the model lacks is removed."""
    tokenizer, features = described.tokenizer, described.model.features
    files = {
        work.config.words: tokenizer.vocabulary.lines(),
        work.config.oov: filter(None, [tokenizer.unknown]),
        work.special_symbol_opts: [tokenizer.vocabulary.special.options_line()],
        work.config.features: described.definitions and feature_lines(described.definitions),
        work.config.xconfig: described.xconfig,
        work.unigram_probs: described.unigram and unigram_lines(described.unigram),
        work.word_feats: features and sparse_row_lines(features.rows(), exactly),
    }
    for path, lines in files.items():
        if lines:
            write_lines(path, lines)
        else:
            path.unlink(missing_ok=True)
    write_text_conf(work.config, tokenizer)


def check_apart(old: Path, work: WorkDir) -> None:
    folder = model_folder(old).path.resolve()
    if work.path.resolve() in (folder, old.resolve()):
        raise RnnlmError(
            f"{work.path}: this is the old model's own folder, which is never changed; choose another DIR."
        )


def write_final_model(old: Path, work: WorkDir, described: DescribedModel, may_replace: bool = False) -> None:
    """A directory that only offers a model. `final.raw` comes last, so a kill leaves none that could be used."""
    check_apart(old, work)
    is_foreign = work.network(FINAL).exists() and not work.vocabulary_record.exists()
    if work.model_files() or work.preparation.exists() or (is_foreign and not may_replace):
        raise RnnlmError(f"{work.path}: it holds another model; choose another DIR.")
    for path in work.final_files():
        path.unlink(missing_ok=True)
    write_description(work, described)
    write_record(work.vocabulary_record, {"from": str(old)})
    save_model(work, FINAL, replace(described.model, nnet=in_test_mode(described.model.nnet)))
