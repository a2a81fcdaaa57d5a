"""Stage 2: choose the words or units, and store the tokenizer and the corpus weights."""

import logging
from dataclasses import replace
from pathlib import Path

from rnnlm.adapting.vocabulary_change import tokenizer_for
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.symbols import EOS, usual_unknown_word
from rnnlm.preparation.config_folder import check_config, copy_text, is_same_file
from rnnlm.preparation.context import Preparation
from rnnlm.preparation.stage_4_splits import choose_split_counts
from rnnlm.text import unit_choice
from rnnlm.text.counts import DataWeight, by_falling_count, data_weight_lines, in_one_unicode_form
from rnnlm.text.mistakes import look_unsegmented
from rnnlm.text.spelling import rare_words
from rnnlm.text.storage import save_beside_vocabulary, save_tokenizer
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.vocabulary import check_coverage, extended_vocabulary, read_decoder_symbols, vocabulary_by_count

_log = logging.getLogger(__name__)
_UNKNOWN = "<unk>"
_MAX_FREQUENT_WORDS = 100_000
_MAX_PHRASES = 2000  # They are no vocabulary, but still show the text's letter case and punctuation.
_MIN_RARE_WORDS = 1000


def choose_vocabulary(preparation: Preparation) -> None:
    """It changes no file, so a text that does not fit is refused while an earlier run is still whole."""
    text = preparation.text
    tokenizer = preparation.as_asked(_with_word_lists(_chosen_tokenizer(preparation), preparation))
    for name, path in text.files.items():
        if tokenizer.table:
            unit_choice.check_fits_table(path, preparation.counts[name], tokenizer)
        check_coverage(tokenizer, path, preparation.counts[name], text.style_of(path))
    preparation.tokenizer = tokenizer
    preparation.weights = dict.fromkeys(text.corpora, DataWeight()) | preparation.given_weights
    choose_split_counts(preparation)


def write_vocabulary(preparation: Preparation) -> None:
    work, tokenizer, config = preparation.work, preparation.tokenizer, preparation.given_config
    if preparation.has_config_in_place:
        save_beside_vocabulary(work.config, tokenizer)
    else:
        save_tokenizer(work.config, tokenizer)
    if config and not preparation.options.data_weights:
        copy_text(config.data_weights, work.config.data_weights)
    elif preparation.options.old_share or not is_same_file(preparation.options.data_weights, work.config.data_weights):
        write_lines(work.config.data_weights, data_weight_lines(preparation.weights))
    write_lines(work.special_symbol_opts, [tokenizer.vocabulary.special.options_line()])
    _log.info("The vocabulary has %d ids.", len(tokenizer.vocabulary))


def _chosen_tokenizer(preparation: Preparation) -> Tokenizer:
    options, counts = preparation.options, preparation.training_counts
    if preparation.old_model:
        return _from_old_model(preparation.old_model.tokenizer, preparation)
    if preparation.given_config:
        return check_config(preparation.given_config, preparation.text)
    if options.vocab:
        return _from_decoder(options.vocab, preparation)
    if options.tokens or options.bpe_model:
        return unit_choice.given_units(options.tokens, options.bpe_model, options.space_characters)
    counts = in_one_unicode_form(counts)
    if options.units == "bpe":
        return unit_choice.learn_bpe(counts, options.num_units or unit_choice.usual_num_units(counts.total()))
    if options.units == "chars":
        return unit_choice.learn_characters(counts)
    unknown = options.unk_word or usual_unknown_word(counts) or _UNKNOWN
    min_count = options.min_count or (1 if unknown in counts else 2)
    return Tokenizer(vocabulary_by_count(counts, unknown, min_count, options.max_vocab), unknown)


def _from_decoder(path: Path, preparation: Preparation) -> Tokenizer:
    symbols = read_decoder_symbols(path)
    unknown = preparation.options.unk_word or usual_unknown_word(symbols)
    if unknown is None:
        known = {*symbols, EOS}
        if not all(known.issuperset(counts) for counts in preparation.counts.values()):
            unknown = _UNKNOWN
    return Tokenizer(extended_vocabulary(symbols, unknown), unknown)


def _from_old_model(old: Tokenizer, preparation: Preparation) -> Tokenizer:
    options = preparation.options
    if not old.has_word_units:
        return old
    if options.vocab:
        return tokenizer_for(read_decoder_symbols(options.vocab), old)
    added = []
    if options.min_count:
        frequent = (word for word, count in preparation.training_counts.items() if count >= options.min_count)
        added = sorted(word for word in frequent if not old.knows(word))
    return tokenizer_for(old.vocabulary.words + added, old)


def _with_word_lists(tokenizer: Tokenizer, preparation: Preparation) -> Tokenizer:
    counts = preparation.training_counts
    if not tokenizer.has_word_units:
        words = list(dict.fromkeys([*by_falling_count(counts), *tokenizer.frequent_words]))
        if look_unsegmented(words[:_MAX_PHRASES]):
            return replace(tokenizer, frequent_words=words[:_MAX_PHRASES])
        tokenizer = replace(tokenizer, frequent_words=words[:_MAX_FREQUENT_WORDS])
    if preparation.old_model:  # whose text was probably the larger
        return tokenizer
    rare = rare_words(counts, tokenizer.vocabulary)
    # A decoder's long list of words shows more of spelling than a small text does.
    has_better_list = len(rare) < _MIN_RARE_WORDS and len(tokenizer.known_words) > 10 * _MIN_RARE_WORDS
    return replace(tokenizer, rare_words=() if has_better_list else rare)
