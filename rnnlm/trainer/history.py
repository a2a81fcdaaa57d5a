"""What a directory has been through: the options of each stretch of its run, and the models that are done."""

from dataclasses import asdict, dataclass, replace

from rnnlm.errors import RnnlmError, located, place
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.job_log import read_overall, read_seconds
from rnnlm.formats.settings import read_settings
from rnnlm.model.storage import load_model
from rnnlm.options.declaration import Settings, as_text, parse_setting, read_settings_file
from rnnlm.options.training import TrainOptions, shaping_options, train_options, with_defaults
from rnnlm.trainer.plan import Segment, Stage, make_plan
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import (
    NOT_EVALUATED,
    Metrics,
    are_intact,
    checksum,
    checksums,
    finite,
    read_metrics,
    read_record,
    write_record,
)

_INFO_OPTIONS = (
    *("num_epochs", "num_jobs_initial", "num_jobs_final", "rnnlm_max_change", "embedding_max_change", "chunk_length"),
    *("initial_effective_lrate", "final_effective_lrate", "embedding_lrate_factor", "sample_group_size"),
    *("num_samples", "backstitch_training_scale", "backstitch_training_interval"),
)


def shaping_settings(settings: Settings) -> Settings:
    """All of them, defaults too, so that a later release's defaults cannot change a run that has started."""
    options, typed = train_options(settings), with_defaults(settings)
    return {name: typed.get(name, as_text(getattr(options, name))) for name in shaping_options()}


def write_info(work: WorkDir, settings: Settings, num_iters: int) -> None:
    write_lines(work.info, [f"num_iters={num_iters}", *(f"{name}={settings[name]}" for name in _INFO_OPTIONS)])


def _read_info(work: WorkDir) -> Settings:
    settings = {}
    for number, name, text in read_settings(work.info) if work.info.exists() else ():
        if name in _INFO_OPTIONS:
            with located(place(work.info, number)):
                parse_setting(TrainOptions, name, text)
            settings[name] = text
    return settings


def input_checksums(work: WorkDir, num_splits: int) -> dict[str, str]:
    """Of the prepared files that training reads."""
    splits = work.splits
    paths = [work.config.words, work.word_feats, work.network(0), work.embedding(0), work.sampling_lm, splits.dev]
    paths += [splits.num_repeats, *(splits.split(number + 1) for number in range(num_splits))]
    return {str(path.relative_to(work.path)): checksum(path) for path in paths if path.exists()}


@dataclass(frozen=True)
class History:
    stored: Settings  # the options that the directory carries
    segments: list[Segment]
    inputs: dict[str, str] | None  # None in a directory that we have not trained in


def read_history(work: WorkDir) -> History:
    conf = work.config.train_conf
    stored = read_settings_file(TrainOptions, conf) if conf.exists() else {}
    if record := read_record(work.run_record):
        return History(stored, [Segment(**segment) for segment in record["segments"]], record["inputs"])
    # Kaldi's trainer leaves its options in info.txt.
    stored = _read_info(work) | stored
    return History(stored, [Segment(0, shaping_settings(stored))], None)


def write_history(work: WorkDir, segments: list[Segment], inputs: dict[str, str]) -> None:
    write_record(work.run_record, {"segments": [asdict(segment) for segment in segments], "inputs": inputs})


def model_checksums(work: WorkDir, model: int, with_state: bool = True) -> dict[str, str]:
    return checksums(path for path in work.files_of_model(model) if with_state or path != work.optimizer_state(model))


def is_intact(work: WorkDir, record: Metrics) -> bool:
    return len(record.checksums) >= 2 and are_intact(work.path, record.checksums)


def _adopted(work: WorkDir, model: int, plan: list[Stage], earlier: list[Metrics]) -> Metrics | None:
    """A record for a model that has none, from its logs; None if it was never finished."""
    logs = [work.train_log(model - 1, 1)]
    while work.train_log(model - 1, len(logs) + 1).exists():
        logs.append(work.train_log(model - 1, len(logs) + 1))
    objectives = [objective for log in logs if (objective := read_overall(log))]
    by_kaldi = read_overall(logs[0], kaldi_only=True) is not None
    is_unfinished = len(objectives) < len(logs) or (work.task(logs[0]).exists() and not by_kaldi)
    # Where the logs were deleted, this model or any later one shows that the iteration was done.
    later = (number for number, _ in work.model_files() if number >= model)
    if is_unfinished and (logs[0].exists() or not any(map(work.has_model, later))):
        return None
    total = sum(objectives[1:], objectives[0]) if objectives else None
    return Metrics(
        iteration=model,
        dev_perplexity=None,
        train_perplexity=finite(total.perplexity) if total else None,
        words=(earlier[-1].words if earlier else 0) + (round(total.weight) if total else 0),
        seconds=(earlier[-1].seconds if earlier else 0.0) + max(map(read_seconds, logs)),
        learning_rate=plan[model - 1].rate if model <= len(plan) else 0.0,
        num_jobs=len(logs),
        dev_words=0,
        max_dev_words=NOT_EVALUATED,
        log_normalizer_rms=None,
        trained_on="Kaldi" if by_kaldi else "unknown",
        checksums=model_checksums(work, model, with_state=not by_kaldi),
    )


def _is_readable(work: WorkDir, model: int) -> bool:
    try:
        load_model(work, model)
    except RnnlmError:  # Kaldi writes in place, so a job that was killed leaves a truncated file.
        return False
    return True


def finished_models(work: WorkDir, plan: list[Stage]) -> list[Metrics]:
    """The records of models 1, 2, ..., with new ones for damaged lines and for the models that Kaldi has trained."""
    recorded = read_metrics(work)
    for number, record in sorted(recorded.items()):
        by_kaldi = read_overall(work.train_log(number - 1, 1), kaldi_only=True)
        if by_kaldi and work.has_model(number) and not is_intact(work, record):
            recorded = {earlier: recorded[earlier] for earlier in recorded if earlier < number}
            break
    done: list[Metrics] = []
    while found := recorded.get(len(done) + 1) or _adopted(work, len(done) + 1, plan, done):
        done.append(found)
    while done and len(done) not in recorded and not _is_readable(work, len(done)):
        done.pop()
    return done


def records_by_logs(work: WorkDir) -> list[Metrics]:
    """The finished models, going by Kaldi's dev logs for those that we have not evaluated."""

    def completed(record: Metrics) -> Metrics:
        logged = read_overall(work.dev_log(record.iteration)) if record.max_dev_words == NOT_EVALUATED else None
        return replace(record, dev_perplexity=finite(logged.perplexity), max_dev_words=0) if logged else record

    try:
        plan = make_plan(read_history(work).segments, *load_split_counts(work))
    except RnnlmError:  # it only supplies the rates
        plan = []
    return list(map(completed, finished_models(work, plan)))
