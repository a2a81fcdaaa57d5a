"""Cleaning prose unasked. As it stands, `word`, `Word` and `word,` are three words, and a recogniser says one."""

import logging
from dataclasses import replace
from pathlib import Path

from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.text import TextOptions
from rnnlm.text.corpus import find_corpora
from rnnlm.text.markup import TAG
from rnnlm.text.mistakes import looks_like_prose
from rnnlm.text.sentences import read_sentences
from rnnlm.text.unit_choice import given_units
from rnnlm.text.vocabulary import read_decoder_symbols

_log = logging.getLogger(__name__)
_NEARLY_ALL = 0.98


def _recognisers_symbols(options: PrepareOptions) -> list[str]:
    if options.tokens or options.bpe_model:
        return given_units(options.tokens, options.bpe_model, options.space_characters).vocabulary.words
    return read_decoder_symbols(options.vocab) if options.vocab else []


def style_for(text: Path, options: PrepareOptions) -> TextOptions:
    """The options that suit this text. Kaldi's config folder and an old model each fix the form themselves."""
    style = options.text_options
    if options.config_dir or options.init_from:
        return style
    paths = find_corpora(text).files.values() if text.is_dir() else [text]
    prose = next((path for path in paths if looks_like_prose(read_sentences(path, style))), None)
    if prose is None:
        return style
    symbols = [symbol for symbol in _recognisers_symbols(options) if not TAG.fullmatch(symbol)]
    if any(symbol.endswith((",", "，")) for symbol in symbols):  # The recogniser writes punctuation.
        return style
    _log.info("%s looks like prose, so it is cleaned; --clean-text false keeps it as it is.", prose)
    cased = [symbol for symbol in symbols if symbol.lower() != symbol.upper()]
    is_lower, is_upper = (sum(map(test, cased)) >= _NEARLY_ALL * len(cased) for test in (str.islower, str.isupper))
    return replace(style, clean_text=True, lowercase=is_lower or None, uppercase=(is_upper and not is_lower) or None)


def with_style(options: PrepareOptions, style: TextOptions) -> PrepareOptions:
    """A letter case that was given stays."""
    if not style.clean_text:
        return options
    options = replace(options, clean_text=True)
    if options.lowercase is None and options.uppercase is None:
        return replace(options, lowercase=style.lowercase, uppercase=style.uppercase)
    return options
