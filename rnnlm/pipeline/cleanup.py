"""Deleting models: old ones to save space, and later ones when a run is redone."""

from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import Metrics, ranked


def clean_up(work: WorkDir, done: list[Metrics], strategy: str, keep: int) -> None:
    """The best model and the newest always stay, as do model 0 and any that has not been recorded."""
    present = [record for record in done if work.has_model(record.iteration)]
    preferred = ranked(present) if strategy == "keep_best" else present[::-1]
    kept = {record.iteration for record in [*preferred[:keep], *ranked(present)[:1], *done[-1:]]}
    for number, path in work.model_files():
        if 0 < number <= len(done) and number not in kept:
            path.unlink(missing_ok=True)


def remove_final(work: WorkDir) -> None:
    for path in work.final_files():
        path.unlink(missing_ok=True)


def discard_after(work: WorkDir, model: int, keep_next_jobs: bool) -> None:
    """Newest first and models before logs, so that whatever a kill leaves is a true beginning of the old run."""
    remove_final(work)
    next_jobs = {entry for entry in work.model_files(jobs_only=True) if keep_next_jobs and entry[0] == model + 1}
    models = [entry for entry in work.model_files() if entry[0] > model and entry not in next_jobs]
    logs = [entry for entry in work.log_files() if entry[0] > model + bool(next_jobs)]
    for _, path in sorted(models + logs, key=lambda entry: -entry[0]):
        path.unlink(missing_ok=True)
    if not next_jobs:
        for path in work.tasks.glob("*"):
            path.unlink(missing_ok=True)


def remove_job_models(work: WorkDir, up_to: int) -> None:
    for number, path in work.model_files(jobs_only=True):
        if number <= up_to:
            path.unlink(missing_ok=True)
