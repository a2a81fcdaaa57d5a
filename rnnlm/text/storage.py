"""A tokenizer as files of a config folder."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_file, write_lines
from rnnlm.formats.files.text import open_bytes, read_blocks
from rnnlm.formats.settings import write_settings
from rnnlm.formats.symbols import BOS, BRK, EOS, EPS, Vocabulary, read_vocabulary
from rnnlm.options.declaration import as_settings, option, parse_settings, read_settings_file
from rnnlm.options.text import NEWEST_CLEANING, TextOptions
from rnnlm.text.token_table import read_token_table
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.text.units import Units
from rnnlm.workdir.inputs import load_unknown_word, read_cached
from rnnlm.workdir.layout import ConfigDir

_SYMBOLS = [EPS, BOS, EOS, BRK]


@dataclass(frozen=True)
class _TextConf(TextOptions):
    """What `text.conf` may hold."""

    reverse: bool = option(False, "The model reads each sentence from its end.", "Model")
    running_text: bool = option(False, "The model was trained with --context true.", "Model")
    has_units: bool = option(False, "words.txt lists units smaller than words.", "Model")
    has_table: bool = option(False, "A recogniser's tokens.txt fixed the units.", "Model")
    has_bpe_model: bool = option(False, "bpe.model splits the words.", "Model")
    spells_bytes: bool = option(False, "The table's units for bytes are used.", "Model")
    spaces_characters: bool = option(False, "Each Chinese or Japanese character starts a word.", "Model")


def unit_vocabulary(units: list[str]) -> Vocabulary:
    return Vocabulary(_SYMBOLS + units)


def tokenizer_files(config: ConfigDir) -> list[Path]:
    """All that `save_tokenizer` may write or delete."""
    lists = [config.words, config.oov, config.rare_words, config.letter_counts, config.known_words]
    return [*lists, config.text_conf, config.tokens, config.bpe_model]


def files_in_use(config: ConfigDir) -> list[Path]:
    """Those of them that loading reads."""
    conf = _read_text_conf(config)
    is_read = {config.tokens: conf.has_table, config.bpe_model: conf.has_bpe_model}
    return [path for path in tokenizer_files(config) if is_read.get(path, True)]


def save_tokenizer(config: ConfigDir, tokenizer: Tokenizer) -> None:
    write_lines(config.words, tokenizer.vocabulary.lines())
    write_lines(config.oov, [tokenizer.unknown] if tokenizer.unknown else [])
    save_beside_vocabulary(config, tokenizer)


def save_beside_vocabulary(config: ConfigDir, tokenizer: Tokenizer) -> None:
    """All but Kaldi's own two files, `words.txt` and `oov.txt`."""
    _write_or_remove(config.rare_words, tokenizer.rare_words)
    _write_or_remove(config.letter_counts, (f"{count} |{ngram}|" for ngram, count in tokenizer.letter_counts.items()))
    _write_or_remove(config.known_words, tokenizer.frequent_words)
    _write_or_remove(config.tokens, tokenizer.table.lines() if tokenizer.table else [])
    if tokenizer.units and tokenizer.units.bpe_model:
        with atomic_file(config.bpe_model) as file:
            file.write(tokenizer.units.bpe_model)
    else:
        config.bpe_model.unlink(missing_ok=True)
    _save_text_conf(config.text_conf, tokenizer)


def _write_or_remove(path: Path, lines: Iterable[str]) -> None:
    if listed := list(lines):
        write_lines(path, listed)
    else:
        path.unlink(missing_ok=True)


def _save_text_conf(path: Path, tokenizer: Tokenizer) -> None:
    style, units = tokenizer.style, tokenizer.units
    values: dict[str, object] = {
        "reverse": tokenizer.reverse,
        "running_text": tokenizer.running_text,
        "lowercase": style.lowercase,
        "uppercase": style.uppercase,
        "clean_text": style.clean_text,
        "language": style.language,
        "has_units": units is not None,
        "has_table": tokenizer.table is not None,
        "has_bpe_model": units is not None and units.bpe_model is not None,
        "spells_bytes": units is not None and units.spells_bytes,
        "spaces_characters": units is not None and units.spaces_characters,
    }
    if style.clean_text and style.cleaning_version != 1:
        values["cleaning_version"] = style.cleaning_version or NEWEST_CLEANING
    settings = as_settings({name: value for name, value in values.items() if value})
    if settings:
        write_settings(path, settings)
    else:
        path.unlink(missing_ok=True)


def load_tokenizer(config: ConfigDir) -> Tokenizer:
    """Only `words.txt` must be there, so Kaldi's folders will do."""
    vocabulary = read_cached(read_vocabulary, config.words)
    conf, style = _read_text_conf(config), load_style(config)
    if style.cleaning_version is None and "<|" in "".join(vocabulary.words):
        style = replace(style, cleaning_version=2)  # It has learnt control tokens as words, so they must stay.
    return Tokenizer(
        vocabulary,
        load_unknown_word(config, vocabulary),
        conf.reverse,
        style,
        _load_units(config, conf, vocabulary) if conf.has_units else None,
        _read_words(config.rare_words) if config.rare_words.exists() else (),
        _read_words(config.known_words) if config.known_words.exists() else (),
        conf.running_text,
        letter_counts=_read_letter_counts(config.letter_counts) if config.letter_counts.exists() else {},
    )


def load_style(config: ConfigDir) -> TextOptions:
    """The text options that a model keeps to."""
    conf = _read_text_conf(config)
    version = conf.cleaning_version
    if conf.clean_text and version is None:  # The first release wrote no version.
        version = 1
    return TextOptions(
        lowercase=conf.lowercase,
        uppercase=conf.uppercase,
        clean_text=conf.clean_text,
        language=conf.language,
        cleaning_version=version,
    )


def _read_text_conf(config: ConfigDir) -> _TextConf:
    if not config.text_conf.exists():
        return _TextConf()
    return parse_settings(_TextConf, read_settings_file(_TextConf, config.text_conf))


def _read_words(path: Path) -> list[str]:
    return [word for block in read_blocks(path) for word in block.text.split("\n") if word]


def _read_letter_counts(path: Path) -> dict[str, int]:
    try:
        return {ngram[1:-1]: int(count) for count, ngram in (line.split(" ", 1) for line in _read_words(path))}
    except ValueError:
        raise RnnlmError(f"{path}: the file is damaged; copy or export the model again.") from None


def read_bpe_model(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read()


def _load_units(config: ConfigDir, conf: _TextConf, vocabulary: Vocabulary) -> Units:
    names = vocabulary.words[len(_SYMBOLS) :]
    table = read_token_table(config.tokens) if conf.has_table else None
    if table and table.units() != names:
        raise RnnlmError(f"{config.tokens}: it is not the table that the model was prepared with; restore the file.")
    bpe_model = read_bpe_model(config.bpe_model) if conf.has_bpe_model else None
    return Units(names, table, bpe_model, conf.spells_bytes, conf.spaces_characters)
