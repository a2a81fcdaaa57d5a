"""Stage 4: write the text as ids, in splits that one job each reads."""

import logging
import math
import tempfile
from pathlib import Path

from rnnlm.adapting.old_text import old_sentences
from rnnlm.errors import counted
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.symbols import EOS
from rnnlm.model.final_model import model_folder
from rnnlm.options.presets import BRANCH, FINE_TUNING, WORDS_OF_A_JOB_ON_A_GPU, stretch_length
from rnnlm.preparation.context import OLD_CORPUS, Preparation
from rnnlm.text import split_writer
from rnnlm.text.splits import split_counts

_log = logging.getLogger(__name__)
_KALDI_WORDS_PER_SPLIT = 5_000_000
_SPLITS_OF_A_SMALL_TEXT = 4
_FEWEST_UNITS_PER_SPLIT = 10_000  # or a few sentences would make many iterations of one step each


def _default_split_size(preparation: Preparation) -> int:
    if not (preparation.preset or preparation.old_model):
        return _KALDI_WORDS_PER_SPLIT
    num_lines = sum(preparation.counts[name][EOS] for name, weight in preparation.weights.items() if weight.repeats)
    largest = WORDS_OF_A_JOB_ON_A_GPU if preparation.is_for_gpu else _KALDI_WORDS_PER_SPLIT
    size = min(largest, math.ceil(preparation.epoch_size / min(_SPLITS_OF_A_SMALL_TEXT, num_lines)))
    return size if preparation.tokenizer.has_word_units else max(size, _FEWEST_UNITS_PER_SPLIT)


def choose_split_counts(preparation: Preparation) -> tuple[int, int]:
    """How many splits there are, and how many times a job reads its split."""
    size = preparation.options.words_per_split or _default_split_size(preparation)
    num_splits, num_repeats = split_counts(preparation.epoch_size, size)
    num_lines = sum(preparation.counts[name][EOS] * weight.repeats for name, weight in preparation.weights.items())
    if num_lines < num_splits:
        raise split_writer.too_few_lines(num_splits)
    return num_splits, num_repeats


def _write_old_pool(preparation: Preparation, stretch: int) -> None:
    """With `--old-share`: enough of the old text for each epoch to have sentences of its own."""
    work, options = preparation.work, preparation.options
    work.old_pool.unlink(missing_ok=True)
    if not (options.init_from and options.old_share):
        return
    preset = BRANCH if preparation.adds_branch else FINE_TUNING
    epochs = math.ceil(preset.num_epochs(preparation.epoch_size))
    if epochs == 1:
        return
    num_words = epochs * preparation.counts[OLD_CORPUS].total()
    with tempfile.TemporaryDirectory(prefix="rnnlm-") as folder:
        text = Path(folder) / work.old_pool.name
        write_lines(text, old_sentences(model_folder(options.init_from), num_words, options.seed))
        style = preparation.text.style_of(work.old_text)
        split_writer.write_as_one_split(text, style, preparation.tokenizer, stretch, work.old_pool)


def write_splits(preparation: Preparation) -> None:
    work, splits, tokenizer = preparation.work, preparation.work.splits, preparation.tokenizer
    num_splits, num_repeats = choose_split_counts(preparation)
    stretch = 0
    if tokenizer.running_text:  # A very short text still has to fill every split.
        stretch = max(1, min(stretch_length(tokenizer.has_word_units), preparation.epoch_size // (4 * num_splits)))
    num_lines = split_writer.write_splits(preparation.text, preparation.weights, tokenizer, num_splits, splits, stretch)
    if not preparation.keeps_its_models:  # A branch has rows for the pool's words.
        _write_old_pool(preparation, stretch)
    old_lines_per_split = num_lines.get(OLD_CORPUS, 0) // num_splits
    if old_lines_per_split and work.old_pool.exists():
        write_lines(work.old_lines_per_split, [str(old_lines_per_split)])
    else:
        work.old_lines_per_split.unlink(missing_ok=True)
    write_lines(splits.num_repeats, [str(num_repeats)])
    ids = "words" if tokenizer.has_word_units else "units"
    _log.info("There are %s %s in %s.", f"{preparation.epoch_size:,}", ids, counted(num_splits, "split"))
