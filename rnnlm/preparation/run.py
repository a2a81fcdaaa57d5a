"""Running the stages that turn text into a working directory."""

import itertools
import logging
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rnnlm.adapting.described_model import check_apart
from rnnlm.errors import RnnlmError
from rnnlm.formats.files.output import check_output_folder
from rnnlm.formats.files.text import is_stream
from rnnlm.options.declaration import Settings, parse_settings
from rnnlm.options.preparing import PrepareOptions
from rnnlm.preparation.context import Preparation
from rnnlm.preparation.pipes import as_file
from rnnlm.preparation.prose_default import style_for, with_style
from rnnlm.preparation.record import (
    NOT_STORED,
    NUM_STAGES,
    VOCABULARY_STAGE,
    PrepareRecord,
    describe_sources,
    only_changes_batches,
    read_prepare_record,
    write_prepare_record,
)
from rnnlm.preparation.stage_0_validate import validate
from rnnlm.preparation.stage_1_count import count
from rnnlm.preparation.stage_2_vocabulary import choose_vocabulary, write_vocabulary
from rnnlm.preparation.stage_3_features import write_features
from rnnlm.preparation.stage_4_splits import write_splits
from rnnlm.preparation.stage_5_initial_model import write_initial_model
from rnnlm.preparation.stage_6_sampling_lm import write_sampling_lm
from rnnlm.preparation.written_files import claim_files, release_unwritten_files, was_prepared_without_a_record
from rnnlm.text.storage import load_style
from rnnlm.workdir.cleanup import discard_run
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import locked
from rnnlm.workdir.ownership import has_trained_models, was_trained_in
from rnnlm.workdir.records import checksum

_log = logging.getLogger(__name__)
_STAGES: list[tuple[str, Callable[[Preparation], None]]] = [
    ("validate", validate),
    ("count", count),
    ("vocabulary", write_vocabulary),
    ("letter features", write_features),
    ("splits", write_splits),
    ("initial model", write_initial_model),
    ("sampling LM", write_sampling_lm),
]
# Stages 3 and 4 do not read each other's files, and nor do 5 and 6. The second task of each pair runs in a copy of the
# process, so it must start no workers, need neither torch nor a GPU, and log nothing.
_PAIRS = {3: (write_splits, write_features), 5: (write_initial_model, write_sampling_lm)}
_IDS_WORTH_A_COPY = 200_000
_MOST_IDS_FOR_THE_LAST_PAIR = 1_500_000  # With more, 5 and 6 together would take more memory than training does.


def prepare(text: Path, work: WorkDir, given: Settings, keeps_old_run: bool = False) -> None:
    """With `keeps_old_run`, models of other inputs are copied aside and not refused, since a recipe cannot be asked."""
    _check_paths(text, work)
    settings = given
    if parse_settings(PrepareOptions, given).stage > 0 and (record := read_prepare_record(work)):
        settings = record.settings | given
    options = parse_settings(PrepareOptions, settings)
    if options.init_from:
        check_apart(options.init_from, work)
    with ExitStack() as stack:
        text = stack.enter_context(as_file(text, "train.txt"))
        for name, path in options.paths().items():
            file: Any = stack.enter_context(as_file(path, name))
            options = replace(options, **{name: file})
        work.path.mkdir(parents=True, exist_ok=True)
        with locked(work):
            _prepare_unless_done(text, work, options, settings, keeps_old_run)


def _check_paths(text: Path, work: WorkDir) -> None:
    if work.path.is_file():
        raise RnnlmError(f"{work.path}: this is a file, and DIR is the folder to make; give the text first, then DIR.")
    check_output_folder(work.path, "the model")
    if is_stream(text):
        return
    if not (text.is_dir() or text.is_file()):
        raise RnnlmError(f"{text}: there is no such file or folder; give a text file, or a folder with a dev.txt.")
    folder = (text if text.is_dir() else text.parent).resolve()
    if folder == work.splits.path.resolve():
        raise RnnlmError(f"{work.splits.path}: preparing would overwrite the text in it; choose another DIR.")
    if text.is_file() and folder == work.held_out.resolve():
        raise RnnlmError(f"{text}: preparing would overwrite it; give its folder as TEXT instead.")


def _prepare_unless_done(
    text: Path, work: WorkDir, options: PrepareOptions, settings: Settings, keeps_old_run: bool
) -> None:
    found = read_prepare_record(work)
    earlier = found or PrepareRecord(complete=was_prepared_without_a_record(work))
    sources = describe_sources(text, options)
    changes = earlier.changes(sources)
    first = max(0, min(options.stage, earlier.first_stale_stage(sources)))

    keeps_its_text = first > 0 or not changes
    if options.clean_text is None:
        has_style = keeps_its_text and earlier.num_stages_done > VOCABULARY_STAGE
        options = with_style(options, load_style(work.config) if has_style else style_for(text, options))
        keeps_its_text = has_style
    if keeps_its_text and options.clean_text and options.cleaning_version is None:
        options = replace(options, cleaning_version=load_style(work.config).cleaning_version)
    is_trained = has_trained_models(work)
    models_still_fit = not changes or (first > VOCABULARY_STAGE and only_changes_batches(changes))
    preparation = Preparation(text, work, options, is_trained and models_still_fit, keeps_old_run)
    if preparation.keeps_its_models and options.stage <= 0 and earlier.num_stages_done == NUM_STAGES:
        _log.info("%s is already prepared from this text with these options.", work.path)
        return

    what_changed = f"{changes[0]} has changed" if changes and earlier.sources else None
    if is_trained and changes and not (options.overwrite or keeps_old_run):
        reason = f" and {what_changed} since" if what_changed else ""
        raise RnnlmError(f"{work.path}: it has trained models{reason}; choose another DIR, or add --overwrite true.")
    if first < min(options.stage, NUM_STAGES):
        reason = what_changed or "the stages before are not all done"
        _log.warning("%s: %s, so preparing starts at stage %d.", work.path, reason, first)
    if first == NUM_STAGES:
        return
    stored = {name: value for name, value in settings.items() if name not in NOT_STORED}
    files = claim_files(preparation, found)
    try:
        _run_stages(preparation, first, replace(earlier, files=files), PrepareRecord(stored, sources, files=files))
    finally:
        release_unwritten_files(work)


def _run_stages(preparation: Preparation, first: int, earlier: PrepareRecord, record: PrepareRecord) -> None:
    work = preparation.work
    write_prepare_record(work, replace(earlier, stages_done=min(first, earlier.num_stages_done)))
    for number in range(first, VOCABULARY_STAGE):
        _run_stage(number, preparation)
    if first <= VOCABULARY_STAGE:
        choose_vocabulary(preparation)

    # The inputs have passed their checks. Up to here, nothing has changed that training or scoring reads.
    if not preparation.keeps_its_models:
        _discard_earlier_run(preparation, earlier)
    number = max(first, VOCABULARY_STAGE)
    while number < NUM_STAGES:
        write_prepare_record(work, replace(record, complete=False, stages_done=number))
        if _starts_a_pair(number, preparation):
            _run_pair(number, preparation)
            number += 2
        else:
            _run_stage(number, preparation)
            number += 1
    write_prepare_record(work, replace(record, stages_done=NUM_STAGES))


def _starts_a_pair(number: int, preparation: Preparation) -> bool:
    # An old model's features are needed again in this process, and a budget times training on all the cores.
    if number not in _PAIRS or preparation.old_model or preparation.options.budget:
        return False
    size = preparation.epoch_size
    return size >= _IDS_WORTH_A_COPY and (number != 5 or size <= _MOST_IDS_FOR_THE_LAST_PAIR)


def _announce(number: int) -> None:
    name, _ = _STAGES[number]
    _log.info("Stage %d: %s", number, name)


def _run_stage(number: int, preparation: Preparation) -> None:
    _announce(number)
    _, run = _STAGES[number]
    run(preparation)


def _run_pair(first: int, preparation: Preparation) -> None:
    from rnnlm.launch.workers import run_with_a_copy  # late, since a small text does not need joblib

    _announce(first)
    _announce(first + 1)
    own, other = _PAIRS[first]
    run_with_a_copy(partial(own, preparation), partial(other, preparation))


def _copy_aside(work: WorkDir) -> Path:
    path = work.path.resolve()
    names = (path.with_name(f"{path.name}.old.{number}") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    unfinished = copy.with_name(f"{copy.name}.partial")
    shutil.rmtree(unfinished, ignore_errors=True)
    shutil.copytree(path, unfinished, symlinks=True, ignore=shutil.ignore_patterns(f"{work.lock.name}*"))
    return unfinished.rename(copy)


def _discard_earlier_run(preparation: Preparation, earlier: PrepareRecord) -> None:
    work = preparation.work
    config, is_kaldis = preparation.given_config, earlier.complete and not earlier.sources
    if is_kaldis and config and checksum(config.words) == checksum(work.config.words):
        # A recipe may prepare again and then resume Kaldi's training, whose models Kaldi's script would leave.
        if work.network(FINAL).is_symlink():
            work.network(FINAL).unlink()
    elif has_trained_models(work) or was_trained_in(work):
        if preparation.keeps_old_run and has_trained_models(work):
            _log.warning("%s: the models of its earlier inputs are kept in %s.", work.path, _copy_aside(work))
        _log.info("Clearing %s of the models that were trained on other inputs.", work.path)
        discard_run(work)
