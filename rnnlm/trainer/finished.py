"""The models that a directory's run has finished, whether we trained them or Kaldi did."""

from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.job_log import Objective, is_kaldi_log, read_overall, read_seconds
from rnnlm.trainer.history import read_history
from rnnlm.trainer.integrity import is_intact, is_readable
from rnnlm.trainer.plan import Stage, make_plan
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.ownership import last_model_begun
from rnnlm.workdir.records import Metrics, checksums, finite, read_metrics


def finished_models(work: WorkDir, plan: list[Stage]) -> list[Metrics]:
    """The records of models 1, 2, ..., with new ones for damaged lines and for the models that Kaldi has trained."""
    recorded = _still_true(work, read_metrics(work))
    newest = next((model for model in range(last_model_begun(work), 0, -1) if work.has_model(model)), 0)
    last_recorded = max(recorded, default=0)
    done: list[Metrics] = []
    for model in count(1):
        if model in recorded:
            done.append(recorded[model])
        elif model < last_recorded or _was_finished(work, model, newest):
            done.append(_record_from_logs(work, model, plan, done[-1] if done else None))
        else:
            break
    # Kaldi writes in place, so a job that was killed leaves a truncated file.
    while done and len(done) not in recorded and not is_readable(work, len(done)):
        done.pop()
    return done


def records_by_logs(work: WorkDir) -> list[Metrics]:
    """The finished models, going by Kaldi's dev logs for those that we have not evaluated."""
    try:
        plan = make_plan(read_history(work).segments, *load_split_counts(work))
    except RnnlmError:  # it only supplies the rates
        plan = []
    return [_with_logged_perplexity(work, record) for record in finished_models(work, plan)]


def _with_logged_perplexity(work: WorkDir, record: Metrics) -> Metrics:
    if record.is_evaluated:
        return record
    logged = read_overall(work.dev_log(record.iteration))
    if logged is None:
        return record
    return replace(record, dev_perplexity=finite(logged.perplexity), max_dev_words=0)


def _still_true(work: WorkDir, recorded: dict[int, Metrics]) -> dict[int, Metrics]:
    """Those before the first model that Kaldi has since trained again."""
    for model, record in sorted(recorded.items()):
        if is_kaldi_log(work.train_log(model - 1, 1)) and work.has_model(model) and not is_intact(work, record):
            return {earlier: recorded[earlier] for earlier in recorded if earlier < model}
    return recorded


def _job_logs(work: WorkDir, model: int) -> list[Path]:
    """Of the jobs that made it."""
    return list(takewhile(Path.exists, (work.train_log(model - 1, job) for job in count(1))))


def _was_finished(work: WorkDir, model: int, newest_model: int) -> bool:
    logs = _job_logs(work, model)
    if not logs:  # Where they were deleted, this model or any later one shows that the iteration was done.
        return model <= newest_model
    if any(read_overall(log) is None for log in logs):
        return False
    return is_kaldi_log(logs[0]) or not work.task(logs[0]).exists()  # our tasks stay until their model is recorded


def _record_from_logs(work: WorkDir, model: int, plan: list[Stage], previous: Metrics | None) -> Metrics:
    logs = _job_logs(work, model)
    total = sum((read_overall(log) or Objective() for log in logs), Objective())
    earlier_words, earlier_seconds = (previous.words, previous.seconds) if previous else (0, 0.0)
    is_by_kaldi = is_kaldi_log(work.train_log(model - 1, 1))
    files = [work.network(model), work.embedding(model)]
    if not is_by_kaldi:  # Beside a model of Kaldi's, a state can only be left over from one of ours.
        files.append(work.optimizer_state(model))
    return Metrics(
        iteration=model,
        train_perplexity=finite(total.perplexity) if total.weight else None,
        words=earlier_words + round(total.weight),
        seconds=earlier_seconds + max(map(read_seconds, logs), default=0),
        learning_rate=plan[model - 1].rate if model <= len(plan) else 0.0,
        num_jobs=max(1, len(logs)),
        trained_on="Kaldi" if is_by_kaldi else "unknown",
        checksums=checksums(files),
    )
