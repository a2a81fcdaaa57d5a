"""Kaldi's scripts for text, vocabulary and features, as calls of our own code.

Positional parameters are a script's arguments, keyword ones its options, and the lines returned its standard output.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import STANDARD_INPUT, read_blocks
from rnnlm.formats.kaldi.sparse_rows import read_sparse_rows, sparse_row_lines
from rnnlm.formats.symbols import EOS, read_vocabulary
from rnnlm.kaldi.recipe_preset import prepare_for_recipe
from rnnlm.options.declaration import as_settings, parse_setting
from rnnlm.options.preparing import PrepareOptions
from rnnlm.preparation.config_folder import check_config, check_xconfig
from rnnlm.text import corpus, counts, feature_choice, features, splits, vocabulary
from rnnlm.text.mistakes import warn_of_form
from rnnlm.text.sentences import read_sentences, sentences
from rnnlm.text.split_writer import write_splits
from rnnlm.text.tokenizer import Tokenizer
from rnnlm.workdir.layout import ConfigDir, SplitDir, WorkDir, counts_file

# From Kaldi's stage to ours. It makes the counts in its stage 2, and the embedding in a stage of its own.
_OUR_STAGE = {0: 0, 1: 1, 2: 1, 3: 3, 4: 4, 5: 5, 6: 5, 7: 6}
_KALDI_WORDS_PER_SPLIT = 5_000_000
_CHOICE = feature_choice.FeatureChoice()


def prepare_rnnlm_dir(
    text: Path,
    config_dir: Path,
    directory: Path,
    *,
    cmd: str = "",
    stage: int = 0,
    sampling: bool = True,
    words_per_split: int | None = None,
    unigram_factor: float = 100.0,
    preset: str | None = None,
) -> None:
    """Make a working directory. It all runs here, so --cmd is not used.

    rnnlm link --preset adds --preset, which takes the place of the xconfig and the features.
    """
    if preset:
        parse_setting(PrepareOptions, "preset", preset)
    elif words_per_split is None:
        words_per_split = _KALDI_WORDS_PER_SPLIT
    work = WorkDir(directory)
    first_stage = _OUR_STAGE.get(max(0, stage), stage)
    if not work.counts.exists():  # as when Kaldi ran the earlier stages
        first_stage = 0
    options = {
        "stage": first_stage,
        "sampling": sampling,
        "words_per_split": words_per_split,
        "unigram_factor": unigram_factor,
    }
    prepare_for_recipe(text, ConfigDir(config_dir), work, preset, as_settings(options))


def _counts(text: Path) -> dict[str, Counter[str]]:
    """From the `.counts` file beside each corpus, which is made if it is absent or older than the text."""
    found = {}
    for name, path in corpus.find_corpora(text).files.items():
        cache = counts_file(text, name)
        if cache.exists():
            found[name] = counts.read_counts(cache)  # even an old one, so that no other kind of file is replaced
        if not cache.exists() or cache.stat().st_mtime_ns <= path.stat().st_mtime_ns:
            counts.write_counts(cache, counts.count_words(path))
            found[name] = counts.read_counts(cache)
    return found


def _weights(text: Path, path: Path) -> dict[str, counts.DataWeight]:
    return counts.read_data_weights(path, corpus.find_corpora(text).corpora)


def ensure_counts_present(text: Path) -> None:
    """Make a .counts file beside each corpus."""
    _counts(text)


def get_vocab(text: Path) -> Iterable[str]:
    """Print a words.txt of all the words, dev's too."""
    return vocabulary.vocabulary_by_count(sum(_counts(text).values(), Counter[str]())).lines()


def get_unigram_probs(
    text: Path, *, vocab_file: Path, data_weights_file: Path, unk_word: str = "", smooth_unigram_counts: float = 1.0
) -> Iterable[str]:
    """Print each word's smoothed unigram probability."""
    tokenizer = Tokenizer(read_vocabulary(vocab_file), unk_word or None)
    weights = _weights(text, data_weights_file)
    return vocabulary.unigram_lines(vocabulary.unigram_probs(tokenizer, _counts(text), weights, smooth_unigram_counts))


def choose_features(
    words: Path,
    *,
    unigram_probs: Path,
    min_ngram_order: int = _CHOICE.min_ngram_order,
    max_ngram_order: int = _CHOICE.max_ngram_order,
    min_frequency: float = _CHOICE.min_frequency,
    include_unigram_feature: bool = _CHOICE.include_unigram_feature,
    include_length_feature: bool = _CHOICE.include_length_feature,
    top_word_features: int = _CHOICE.top_word_features,
    special_words: str = ",".join(_CHOICE.special_words),
    use_constant_feature: bool = _CHOICE.use_constant_feature,
    max_feature_rms: float = _CHOICE.max_feature_rms,
) -> Iterable[str]:
    """Print a features.txt."""
    choice = feature_choice.FeatureChoice(
        min_ngram_order,
        max_ngram_order,
        min_frequency,
        include_unigram_feature,
        include_length_feature,
        top_word_features,
        tuple(special_words.split(",")),
        use_constant_feature,
        max_feature_rms,
    )
    table = read_vocabulary(words)
    unigram = vocabulary.read_unigram_probs(unigram_probs, len(table))
    return features.feature_lines(feature_choice.choose_features(table, unigram, choice))


def get_word_features(
    words: Path, features_file: Path, *, unigram_probs: str = "", treat_as_bos: str = ""
) -> Iterable[str]:
    """Print a word_feats.txt."""
    table = read_vocabulary(words)
    unigram = vocabulary.read_unigram_probs(Path(unigram_probs), len(table)) if unigram_probs else None
    definitions = features.read_features(features_file)
    return sparse_row_lines(features.word_features(table, definitions, unigram, treat_as_bos.split(",")))


def get_special_symbol_opts() -> Iterable[str]:
    """Print the options for the special symbols of the words.txt on standard input."""
    return [read_vocabulary(STANDARD_INPUT).special.options_line()]


def get_num_splits(words_per_split: int, text: Path, data_weights_file: Path) -> Iterable[str]:
    """Print the number of splits, or minus the number of repeats."""
    num_words = counts.training_words(_counts(text), _weights(text, data_weights_file))
    num_splits, num_repeats = splits.split_counts(num_words, max(1, words_per_split))
    return [str(-num_repeats if num_repeats > 1 else num_splits)]


def prepare_split_data(
    text: Path, out: Path, *, vocab_file: Path, data_weights_file: Path, num_splits: int, unk_word: str = ""
) -> None:
    """Write the text as splits of word ids."""
    if out.resolve() == text.resolve() or num_splits < 1:
        raise RnnlmError(f"{out}: cannot write {num_splits} splits of {text} here; give another folder, and 1 or more.")
    folder = SplitDir(out)
    weights = _weights(text, data_weights_file)
    tokenizer = Tokenizer(read_vocabulary(vocab_file), unk_word or None)
    write_splits(corpus.find_corpora(text), weights, tokenizer, num_splits, folder)


def initialize_matrix(
    rows: int,
    columns: int,
    *,
    srand: int = 0,
    stddev: float | None = None,
    first_column: float | None = None,
    first_element: float | None = None,
) -> Iterator[str]:
    """Print a random text matrix."""
    if rows < 1 or columns < 1 or srand < 0:
        raise RnnlmError(f"cannot make a {rows} x {columns} matrix from seed {srand}; give positive numbers.")
    if stddev is None:
        stddev = columns**-0.5
    rng = np.random.default_rng(srand)
    yield "["
    for row in range(rows):
        values = rng.standard_normal(columns) * stddev
        if first_column is not None:
            values[0] = first_column
        if first_element is not None and row == 0:
            values[0] = first_element
        line = " ".join(f"{value:.4g}" for value in values)
        yield f"{line} ]" if row == rows - 1 else line


def validate_text_dir(text: Path, *, spot_check: bool = True, allow_internal_eos: bool = True) -> None:
    """Check every line of a text folder, whatever --spot-check says."""
    for path in corpus.find_corpora(text).files.values():
        warn_of_form(path, read_sentences(path))
        counts.count_words(path)  # which reads, and so checks, every line
        if not allow_internal_eos:
            _refuse_internal_eos(path)


def _refuse_internal_eos(path: Path) -> None:
    for block in read_blocks(path):
        for number, words in sentences(block):
            if EOS in words:
                raise RnnlmError(f"{place(path, number)}: {EOS} is inside the line; split the line there.")


def validate_config_dir(text: Path, config_dir: Path) -> None:
    """Check a config folder against the text."""
    config, folder = ConfigDir(config_dir), corpus.find_corpora(text)
    tokenizer = check_config(config, folder)
    check_xconfig(config.xconfig)
    for name, of_corpus in _counts(text).items():
        vocabulary.check_coverage(tokenizer, folder.files[name], of_corpus)


def validate_features(features_file: Path) -> None:
    """Check a features.txt."""
    features.read_features(features_file)


def show_word_features(word_feats: Path, features_file: Path) -> Iterator[str]:
    """Print each word's features by name."""
    definitions, rows = features.read_features(features_file), read_sparse_rows(word_feats)
    if rows.columns.max(initial=0) >= len(definitions):
        raise RnnlmError(f"{word_feats}: it uses features that {features_file} does not define; make it again.")
    names = [one.kind if one.kind == "unigram" else f"{one.kind} {one.argument}".strip() for one in definitions]
    for word, row in enumerate(rows.rows()):
        yield f"{word}\t" + "".join(f' "{names[column]}"={value:.3g}' for column, value in row.items())


def validate_word_features(word_feats: Path, *, features_file: Path) -> None:
    """Check a word_feats.txt."""
    for _ in show_word_features(word_feats, features_file):
        pass
