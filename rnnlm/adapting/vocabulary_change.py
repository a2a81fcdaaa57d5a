"""Giving a model another vocabulary. A word that stays keeps its row, and so its raw scores."""

import logging
from collections import Counter
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from rnnlm.adapting.described_model import (
    DescribedModel,
    folder_for_final_model,
    load_described_model,
    writing_final_model,
)
from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, is_ordinary, usual_unknown_word
from rnnlm.model.storage import Model
from rnnlm.options.text import TextOptions
from rnnlm.text.counts import count_words
from rnnlm.text.features import Feature, defined_features
from rnnlm.text.mistakes import warn_of_unknown_words
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import extended_vocabulary, read_decoder_symbols
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)
_NEW = -1  # in place of an old id


@dataclass(frozen=True)
class VocabularyChange:
    """How many ordinary words."""

    kept: int
    added: int
    dropped: int


def compare_vocabularies(old: Tokenizer, new: Tokenizer) -> VocabularyChange:
    was, now = set(old.known_words), set(new.known_words)
    return VocabularyChange(kept=len(was & now), added=len(now - was), dropped=len(was - now))


def tokenizer_for(symbols: list[str], old: Tokenizer) -> Tokenizer:
    """The unknown word may have another spelling among the new symbols."""
    unknown = old.unknown
    if unknown is not None and unknown not in symbols:
        unknown = usual_unknown_word(symbols) or unknown
    return replace(old, vocabulary=extended_vocabulary(symbols, unknown), unknown=unknown)


def _old_ids(old: DescribedModel, new: Tokenizer) -> Ints:
    """For each new id, the old one whose row it takes, or _NEW. Symbols such as `#0` take that of `<s>`."""
    was, now = old.tokenizer.vocabulary, new.vocabulary
    ids = np.array([was.ids.get(word, _NEW if is_ordinary(word) else was.special.bos) for word in now.words])
    ids[list(astuple(now.special))] = astuple(was.special)
    if new.unknown is not None and new.unknown not in was.ids and old.tokenizer.unknown_id is not None:
        ids[new.unknown_id] = old.tokenizer.unknown_id
    return np.where(ids < old.model.num_words, ids, was.special.bos)  # a Vosk model may have no row for <brk>


def _defined_features(definitions: list[Feature] | None, words: list[str], probs: Floats) -> SparseRows:
    """[W, F] what the model's definitions, if it has any, give to new words."""
    if not definitions:
        return SparseRows(np.zeros(len(words) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
    symbols = [EPS, BOS, EOS, BRK]
    rows = defined_features(Vocabulary(symbols + words), definitions, [1.0] * len(symbols) + probs.tolist())
    return rows.take(len(symbols) + np.arange(len(words)))


def _with_more_words(old: DescribedModel, words: list[str], counts: Counter[str]) -> DescribedModel:
    """The model, and its unigram, with the words after its own. The tokenizer is left as it is."""
    from rnnlm.adapting.new_words import WordMaker  # late, since it brings torch

    model, definitions = old.model, old.definitions
    maker = WordMaker(model, old.tokenizer, definitions)
    probs = maker.probabilities(words, counts)
    defined = _defined_features(definitions, words, probs)
    # Where the definitions know a word that was dropped earlier, its old feature is its own again.
    have_feature = {feature.argument for feature in definitions or () if feature.kind == "word"}
    need_feature = np.flatnonzero([word not in have_feature for word in words])
    table = np.concatenate([model.table, maker.own_rows(words, probs, defined)[need_feature]])
    features = model.features
    if features is not None:
        own_features = len(model.table) + np.arange(len(need_feature))
        features = features.joined(defined.with_entries(need_feature, own_features, 1.0))
    if definitions:
        definitions = definitions + [Feature("word", words[index], 1.0) for index in need_feature.tolist()]
    unigram = old.unigram + probs.tolist() if old.unigram else None
    return replace(old, model=Model(model.nnet, table, features), definitions=definitions, unigram=unigram)


def with_vocabulary(old: DescribedModel, tokenizer: Tokenizer, counts: Counter[str]) -> DescribedModel:
    """`counts` are of some text in which the new words have their due frequencies; it may be empty."""
    change = compare_vocabularies(old.tokenizer, tokenizer)
    if change.added or change.dropped:
        _log.info("%s words are new, and %s are dropped.", f"{change.added:,}", f"{change.dropped:,}")
    ids = _old_ids(old, tokenizer)
    new_ids = np.flatnonzero(ids == _NEW)
    if len(new_ids):
        ids[new_ids] = old.model.num_words + np.arange(len(new_ids))
        old = _with_more_words(old, [tokenizer.vocabulary.words[index] for index in new_ids.tolist()], counts)
    if old.model.features is None:
        model = replace(old.model, table=old.model.table[ids])
    else:
        model = replace(old.model, features=old.model.features.take(ids))
    unigram = np.take(old.unigram, ids).tolist() if old.unigram else None
    return replace(old, model=model, tokenizer=tokenizer, unigram=unigram)


def check_has_words(path: Path, tokenizer: Tokenizer) -> None:
    if not tokenizer.has_word_units:
        raise RnnlmError(f"{path}: its units are smaller than words, so it scores any word already; use it as it is.")


def _warn_of_lost_words(words: Path, old: Tokenizer, new: Tokenizer) -> None:
    """Most of what was trained would go, although the table has room for it."""
    change = compare_vocabularies(old, new)
    if change.kept >= min(change.added, change.dropped) / 4:
        return
    new_by_case = {word.casefold(): word for word in new.known_words}
    respelt = [word for word in old.known_words if not new.knows(word) and word.casefold() in new_by_case]
    if len(respelt) > change.kept:
        _log.warning(
            "%s: words such as %s differ in case from the model's %s, so they lose all that was trained; "
            "convert the table, or train on text in its case.",
            words,
            quoted(new_by_case[respelt[0].casefold()]),
            quoted(respelt[0]),
        )
    else:
        _log.warning("%s: it has only %d of the model's words; check that the two belong together.", words, change.kept)


def change_vocabulary(
    words: Path, old: Path, work: WorkDir, text: Path | None, reading: TextOptions
) -> VocabularyChange:
    folder = folder_for_final_model(old, work, [words, text])
    symbols, described = read_decoder_symbols(words), load_described_model(old)
    check_has_words(old, described.tokenizer)
    tokenizer = tokenizer_for(symbols, described.tokenizer)
    _warn_of_lost_words(words, described.tokenizer, tokenizer)
    counts: Counter[str] = Counter()
    if text is not None:
        counts = count_words(text, tokenizer.with_text_options(reading).style)
        warn_of_unknown_words(text, counts, tokenizer)
    with writing_final_model(old, folder, with_vocabulary(described, tokenizer, counts)):
        return compare_vocabularies(described.tokenizer, tokenizer)
