"""Deleting models: old ones to save space, and later ones when a run is redone."""

from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import Metrics, ranked

_BYTES_BEFORE_CLEANING_UP = 2 * 10**9


def is_crowded(work: WorkDir) -> bool:
    return sum(path.stat().st_size for _, path in work.model_files()) > _BYTES_BEFORE_CLEANING_UP


def clean_up(work: WorkDir, done: list[Metrics], strategy: str, keep: int) -> None:
    """The best model and the newest always stay, as do model 0 and any that has not been evaluated."""
    present = [record for record in done if work.has_model(record.iteration)]
    preferred = ranked(present) if strategy == "keep_best" else present[::-1]
    kept = {record.iteration for record in [*preferred[:keep], *ranked(present)[:1], *done[-1:]]}
    kept |= {record.iteration for record in done if not record.is_evaluated}
    for number, path in work.model_files():
        if 0 < number <= len(done) and number not in kept:
            path.unlink(missing_ok=True)


def remove_final(work: WorkDir) -> None:
    for path in work.final_files():
        path.unlink(missing_ok=True)


def discard_after(work: WorkDir, model: int, keep_next_jobs: bool) -> None:
    """Newest first and models before logs, so that whatever a kill leaves is a true beginning of the old run."""
    remove_final(work)
    of_next_jobs = work.model_files(jobs_only=True) + work.task_files() + work.log_files()
    kept = {path for number, path in of_next_jobs if keep_next_jobs and number == model + 1}
    for number, path in sorted(work.model_files() + work.log_files() + work.task_files(), key=lambda entry: -entry[0]):
        if number > model and path not in kept:
            path.unlink(missing_ok=True)


def remove_job_files(work: WorkDir, up_to: int) -> None:
    """What jobs leave for the trainer is of no use once their model is recorded."""
    for number, path in work.model_files(jobs_only=True) + work.task_files():
        if number <= up_to:
            path.unlink(missing_ok=True)
