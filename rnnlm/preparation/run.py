"""Running the stages that turn text into a working directory."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rnnlm.adapting.described_model import check_apart
from rnnlm.errors import RnnlmError
from rnnlm.formats.text_file import is_stream
from rnnlm.options.declaration import Settings, declared_options, parse_settings
from rnnlm.options.preparing import PrepareOptions
from rnnlm.preparation.context import Preparation
from rnnlm.preparation.ownership import claim_files, was_prepared_without_a_record
from rnnlm.preparation.pipes import as_file
from rnnlm.preparation.record import (
    NOT_STORED,
    PrepareRecord,
    describe_sources,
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
from rnnlm.text.storage import load_style
from rnnlm.workdir.cleanup import remove_final
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import locked
from rnnlm.workdir.records import checksum

_log = logging.getLogger(__name__)


class PrepareStage(NamedTuple):
    name: str
    run: Callable[[Preparation], None]


_STAGES = (
    PrepareStage("validate", validate),
    PrepareStage("count", count),
    PrepareStage("vocabulary", write_vocabulary),
    PrepareStage("letter features", write_features),
    PrepareStage("splits", write_splits),
    PrepareStage("initial model", write_initial_model),
    PrepareStage("sampling LM", write_sampling_lm),
)
_VOCABULARY_STAGE = 2  # the first whose files training reads


def prepare(text: Path, work: WorkDir, given: Settings) -> None:
    _check_paths(text, work)
    settings = given
    if parse_settings(PrepareOptions, given).stage > 0 and (record := read_prepare_record(work)):
        settings = record.settings | given
    options = parse_settings(PrepareOptions, settings)
    if options.init_from:
        check_apart(options.init_from, work)
    with ExitStack() as stack:
        text = stack.enter_context(as_file(text, "train.txt"))
        files = {
            name: str(stack.enter_context(as_file(Path(value), name)))
            for name, value in settings.items()
            if declared_options(PrepareOptions)[name].kind is Path
        }
        work.path.mkdir(parents=True, exist_ok=True)
        with locked(work):
            _prepare_unless_done(text, work, parse_settings(PrepareOptions, settings | files), settings)


def _check_paths(text: Path, work: WorkDir) -> None:
    if is_stream(text):
        return
    if not (text.is_dir() or text.is_file()):
        raise RnnlmError(f"{text}: there is no such file or folder; give a text file, or a folder with a dev.txt.")
    folder = (text if text.is_dir() else text.parent).resolve()
    if folder == work.splits.path.resolve():
        raise RnnlmError(f"{work.splits.path}: preparing would overwrite the text in it; choose another DIR.")
    if text.is_file() and folder == work.held_out.resolve():
        raise RnnlmError(f"{text}: preparing would overwrite it; give its folder as TEXT instead.")


def _prepare_unless_done(text: Path, work: WorkDir, options: PrepareOptions, settings: Settings) -> None:
    found = read_prepare_record(work)
    earlier = found or PrepareRecord(complete=was_prepared_without_a_record(work))
    sources = describe_sources(text, options)
    changes, is_trained = (
        earlier.changes(sources),
        work.network(FINAL).exists() or any(number > 0 for number, _ in work.model_files()),
    )
    if is_trained and changes and not options.overwrite:
        reason = f" and {changes[0]} has changed since" if earlier.sources else ""
        raise RnnlmError(f"{work.path}: it has trained models{reason}; choose another DIR, or add --overwrite true.")
    if is_trained and not changes and earlier.complete and options.stage <= 0:
        _log.info("%s is already prepared from this text with these options.", work.path)
        return

    first = max(0, min(options.stage, earlier.first_stale_stage(sources)))
    if first < min(options.stage, len(_STAGES)):
        reason = f"{changes[0]} has changed" if changes and earlier.sources else "the stages before are not all done"
        _log.warning("%s: %s, so preparing starts at stage %d.", work.path, reason, first)
    keeps_its_text = first > 0 or not changes
    if keeps_its_text and options.clean_text and options.cleaning_version is None:
        options = replace(options, cleaning_version=load_style(work.config).cleaning_version)
    preparation = Preparation(text, work, options, is_trained=is_trained and not changes)
    stored = {name: value for name, value in settings.items() if name not in NOT_STORED}
    files = claim_files(preparation, found)
    _run_stages(preparation, first, replace(earlier, files=files), PrepareRecord(stored, sources, files=files))


def _run_stages(preparation: Preparation, first: int, earlier: PrepareRecord, record: PrepareRecord) -> None:
    """`earlier` stands, and the earlier run with it, until all the inputs have passed their checks."""
    work = preparation.work
    if first >= len(_STAGES):
        return
    stages_still_done = min(first, earlier.first_stale_stage(earlier.sources))
    write_prepare_record(work, replace(earlier, stages_done=stages_still_done))
    for number, stage in list(enumerate(_STAGES))[first:]:
        _log.info("Stage %d: %s", number, stage.name)
        if number == _VOCABULARY_STAGE:
            choose_vocabulary(preparation)
        if number == max(first, _VOCABULARY_STAGE) and not preparation.is_trained:
            _discard_earlier_run(preparation, earlier)
        if number >= _VOCABULARY_STAGE:
            write_prepare_record(work, replace(record, complete=False, stages_done=number))
        stage.run(preparation)
    written = [name for name in record.files or [] if (work.path / name).exists()]
    write_prepare_record(work, replace(record, stages_done=len(_STAGES), files=written))


def _discard_earlier_run(preparation: Preparation, earlier: PrepareRecord) -> None:
    work, config = preparation.work, preparation.given_config
    is_kaldis = earlier.complete and not earlier.sources
    if is_kaldis and config and checksum(config.words) == checksum(work.config.words):
        # A recipe may prepare again and then resume Kaldi's training, whose models Kaldi's script would leave.
        if work.network(FINAL).is_symlink():
            work.network(FINAL).unlink()
    else:
        remove_final(work)
