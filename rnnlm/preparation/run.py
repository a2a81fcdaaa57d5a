"""Running the stages that turn text into a working directory."""

import logging
from pathlib import Path

from rnnlm.adapting.vocabulary_change import check_apart
from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, parse_settings
from rnnlm.options.preparing import PrepareOptions
from rnnlm.preparation.fine_tuning import FineTuning
from rnnlm.preparation.record import (
    describe_sources,
    is_half_prepared,
    is_prepared_from,
    record_preparation,
    stored_settings,
)
from rnnlm.preparation.stages import Preparation
from rnnlm.workdir.cleanup import remove_final
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import locked

_log = logging.getLogger(__name__)
_FIRST_STAGE_THAT_TRAINING_READS = 2


def prepare(text: Path, work: WorkDir, given: Settings) -> None:
    _check_paths(text, work)
    is_partial = parse_settings(PrepareOptions, given).stage > 0
    settings = (stored_settings(work) if is_partial else {}) | given
    options = parse_settings(PrepareOptions, settings)
    if options.init_from:
        check_apart(options.init_from, work)
    work.path.mkdir(parents=True, exist_ok=True)
    with locked(work):
        sources = describe_sources(text, options)
        is_trained = work.network(FINAL).exists() or any(number > 0 for number, _ in work.model_files())
        is_unchanged = is_trained and is_prepared_from(work, sources, insist=not options.overwrite)
        if is_unchanged and not (is_partial or is_half_prepared(work)):
            _log.info("%s is already prepared from this text with these options.", work.path)
            return
        preparation = (FineTuning if options.init_from else Preparation)(text, work, options, is_unchanged)
        stages = preparation.stages()
        for number, (name, stage) in enumerate(stages.items()):
            if number == max(options.stage, _FIRST_STAGE_THAT_TRAINING_READS):
                record_preparation(work, settings, sources, is_complete=False)
                if not is_unchanged:
                    remove_final(work)
            if number >= options.stage:
                _log.info("Stage %d: %s", number, name)
                stage()
        if options.stage < len(stages):
            record_preparation(work, settings, sources, is_complete=True)


def _check_paths(text: Path, work: WorkDir) -> None:
    if not (text.is_dir() or text.is_file()):
        raise RnnlmError(f"{text}: there is no such file or folder; give a text file, or a folder with a dev.txt.")
    folder = (text if text.is_dir() else text.parent).resolve()
    has_foreign_text = work.splits.dev.exists() and not (work.splits.num_splits.exists() or work.preparation.exists())
    if folder == work.splits.path.resolve() or has_foreign_text:
        raise RnnlmError(f"{work.splits.path}: preparing would overwrite the text in it; choose another DIR.")
    if text.is_file() and folder == work.held_out.resolve():
        raise RnnlmError(f"{text}: preparing would overwrite it; give its folder as TEXT instead.")
