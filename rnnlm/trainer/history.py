"""The options that a directory's run has had, from its start until now."""

import re
from dataclasses import dataclass, replace

from rnnlm.errors import located, place
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.settings import read_settings
from rnnlm.options.declaration import Settings, as_text, is_retired, parse_setting, read_settings_file
from rnnlm.options.training import TrainOptions, shaping_options, train_options, with_defaults
from rnnlm.trainer.plan import Segment
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.ownership import is_ours
from rnnlm.workdir.records import read_typed_record, write_typed_record

# Those that Kaldi's trainer leaves in info.txt, in its order.
_INFO_OPTIONS = (
    "num_epochs",
    "num_jobs_initial",
    "num_jobs_final",
    "rnnlm_max_change",
    "embedding_max_change",
    "chunk_length",
    "initial_effective_lrate",
    "final_effective_lrate",
    "embedding_lrate_factor",
    "sample_group_size",
    "num_samples",
    "backstitch_training_scale",
    "backstitch_training_interval",
)
_LONGEST_COMMAND = 10_000
_EMBEDDING_L2 = re.compile(rb"--embedding\.l2[-_]regularize=(\d+\.?\d*(?:e-\d+)?)")
_SHARE_OF_A_JOB = re.compile(rb"--rnnlm\.l2[-_]regularize[-_]factor=(1|0\.0*[1-9]\d*)")


@dataclass(frozen=True)
class RunRecord:
    """`run.json`."""

    segments: list[Segment]
    inputs: dict[str, str]  # checksums of the prepared files, by their path in the directory


@dataclass(frozen=True)
class History:
    stored: Settings  # the options that the directory carries
    segments: list[Segment]
    inputs: dict[str, str] | None  # None in a directory that we have not trained in


def shaping_settings(settings: Settings) -> Settings:
    """All of them, defaults too, so that a later release's defaults cannot change a run that has started."""
    options, as_typed = train_options(settings), with_defaults(settings)
    return {name: as_typed.get(name, as_text(getattr(options, name))) for name in shaping_options()}


def _without_retired_options(segment: Segment) -> Segment:
    kept = {name: text for name, text in segment.settings.items() if not is_retired(TrainOptions, name)}
    return replace(segment, settings=kept)


def read_history(work: WorkDir) -> History:
    conf = work.config.train_conf
    stored = read_settings_file(TrainOptions, conf) if conf.exists() else {}
    record = read_typed_record(work.run_record, RunRecord)
    if record:
        return History(stored, list(map(_without_retired_options, record.segments)), record.inputs)
    if is_ours(work, work.info):
        stored = _read_info(work) | _options_in_kaldis_logs(work) | stored
    return History(stored, [Segment(0, shaping_settings(stored))], None)


def write_history(work: WorkDir, segments: list[Segment], inputs: dict[str, str]) -> None:
    write_typed_record(work.run_record, RunRecord(segments, inputs))


def write_info(work: WorkDir, settings: Settings, num_iterations: int) -> None:
    write_lines(work.info, [f"num_iters={num_iterations}", *(f"{name}={settings[name]}" for name in _INFO_OPTIONS)])


def _read_info(work: WorkDir) -> Settings:
    settings = {}
    for number, name, text in read_settings(work.info):
        if name in _INFO_OPTIONS:
            with located(place(work.info, number)):
                parse_setting(TrainOptions, name, text)
            settings[name] = text
    return settings


def _options_in_kaldis_logs(work: WorkDir) -> Settings:
    """info.txt lacks `--embedding-l2`, but each job's log starts with its command, which has that job's share."""
    logs = [path for _, path in sorted(work.log_files()) if path.name.startswith("train.")]
    for path in logs:
        with path.open("rb") as log:
            command = log.readline(_LONGEST_COMMAND)
        share, jobs = _EMBEDDING_L2.search(command), _SHARE_OF_A_JOB.search(command)
        if share and jobs:
            return {"embedding_l2": f"{float(share[1]) / float(jobs[1]):.6g}"}
    return {}
