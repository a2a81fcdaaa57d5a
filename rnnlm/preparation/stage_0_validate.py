"""Stage 0: check all that is quick to check, and hold a dev set out of a single file."""

from rnnlm.adapting.old_text import check_has_text
from rnnlm.errors import RnnlmError
from rnnlm.model.final_model import model_folder
from rnnlm.preparation.config_folder import check_config, check_xconfig
from rnnlm.preparation.context import Preparation
from rnnlm.text.held_out import hold_out
from rnnlm.text.mistakes import warn_of_form, warn_of_language
from rnnlm.text.sentences import read_sentences
from rnnlm.text.unit_choice import given_units, warn_of_table
from rnnlm.text.vocabulary import read_decoder_symbols


def validate(preparation: Preparation) -> None:
    options, source, style = preparation.options, preparation.source, preparation.style
    _check_old_model(preparation)
    if options.vocab:
        read_decoder_symbols(options.vocab)
    if table := options.tokens or options.bpe_model:
        units = given_units(options.tokens, options.bpe_model, options.space_characters).units
        assert units
        warn_of_table(table, units, is_told_of_spacing=options.space_characters is not None)
    if preparation.xconfig:
        if options.dim:
            raise RnnlmError(f"{preparation.xconfig}: this network has a width of its own; leave out --dim.")
        check_xconfig(preparation.xconfig)

    old = preparation.old_model
    has_word_units = old.tokenizer.has_word_units if old else options.has_word_units
    paths = list(preparation.given_text.files.values()) if source.is_dir() else [source]
    for path in paths:
        warn_of_form(path, read_sentences(path, style), has_word_units)
        warn_of_language(path, style)
    if not source.is_dir():
        hold_out(source, style, preparation.work.held_out, preparation.has_context)
    if preparation.given_config:
        check_config(preparation.given_config, preparation.text)
    _ = preparation.given_weights  # Reading them checks them.


def _check_old_model(preparation: Preparation) -> None:
    options, old = preparation.options, preparation.old_model
    if old is None or options.init_from is None:
        return
    if options.reverse and not old.tokenizer.reverse:
        raise RnnlmError(f"{options.init_from}: this model reads forwards; leave out --reverse.")
    if options.context and old.tokenizer.reverse:
        raise RnnlmError(f"{options.init_from}: this model reads backwards; leave out --context.")
    if not old.tokenizer.has_word_units and (options.vocab or options.min_count):
        raise RnnlmError(
            f"{options.init_from}: this model spells words in smaller units, and needs no new ones; "
            "leave out --vocab and --min-count."
        )
    if options.old_share:
        check_has_text(model_folder(options.init_from))
