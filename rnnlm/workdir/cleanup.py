"""Deleting a run's files: old models to save space, and later ones when the run is redone."""

from collections.abc import Iterable
from pathlib import Path

from rnnlm.workdir.layout import FINAL, WorkDir, job_model
from rnnlm.workdir.ownership import is_ours, last_model_begun, was_trained_in
from rnnlm.workdir.records import Metrics, ranked

_BYTES_BEFORE_CLEANING_UP = 2 * 10**9


def _final_files(work: WorkDir) -> list[Path]:
    """The network comes first, since a directory that has `final.raw` is taken to have a final model."""
    return [work.network(FINAL), work.embedding(FINAL, features=True), work.embedding(FINAL, features=False)]


def _delete(work: WorkDir, paths: Iterable[Path]) -> None:
    """A file that `final.*` links to takes the link's place instead, so that the final model stays usable."""
    links = {work.path / link.readlink(): link for link in _final_files(work) if link.is_symlink()}
    for path in paths:
        if path in links and path.exists():
            path.replace(links[path])
        else:
            path.unlink(missing_ok=True)


def clean_up(work: WorkDir, models: list[Metrics], strategy: str, keep: int) -> list[Metrics]:
    """Returns the models that stay. The best and the newest always do, as does any that has not been evaluated."""
    present = [record for record in models if work.has_model(record.iteration)]
    best_first = ranked(present)
    preferred = best_first if strategy == "keep_best" else present[::-1]
    unevaluated = [record for record in models if not record.is_evaluated]
    kept = {record.iteration for record in [*preferred[:keep], *best_first[:1], *models[-1:], *unevaluated]}
    unwanted = [record.iteration for record in models if record.iteration not in kept]
    _delete(work, (path for model in unwanted for path in work.files_of_model(model)))
    return [record for record in models if record.iteration in kept]


class Cleaner:
    """Cleans up as a run goes on. It counts the models and their bytes, so it need not list the directory each time."""

    def __init__(self, work: WorkDir, models: list[Metrics], is_wanted: bool | None, strategy: str, keep: int) -> None:
        """If `is_wanted` is None, it cleans up whenever the models take much room."""
        self._work, self._is_wanted, self._strategy, self._keep = work, is_wanted, strategy, keep
        self._models = list(models)
        self._num_bytes = self._size_of(models)

    def _size_of(self, models: list[Metrics]) -> int:
        paths = (path for record in models for path in self._work.files_of_model(record.iteration))
        return sum(path.stat().st_size for path in paths if path.exists())

    def add(self, newest: Metrics) -> None:
        self._models.append(newest)
        self._num_bytes += self._size_of([newest])
        is_crowded = self._num_bytes > _BYTES_BEFORE_CLEANING_UP
        if self._is_wanted or (self._is_wanted is None and is_crowded):
            self.clean_up()

    def clean_up(self) -> None:
        self._models = clean_up(self._work, self._models, self._strategy, self._keep)
        self._num_bytes = self._size_of(self._models)


def remove_job_files(work: WorkDir, iteration: int, num_jobs: int) -> None:
    """What an iteration's jobs leave for the trainer is of no use once its model is recorded."""
    for job in range(1, num_jobs + 1):
        task = work.task(work.train_log(iteration, job))
        _delete(work, [*work.files_of_model(job_model(iteration + 1, job)), work.task_result(task), task])


def remove_stale_job_files(work: WorkDir, num_done: int) -> None:
    """Those of recorded models, which a kill can leave."""
    numbered = work.model_files(jobs_only=True) + work.task_files()
    _delete(work, (path for number, path in numbered if 0 < number <= num_done))


def discard_after(work: WorkDir, model: int, keep_next_jobs: bool) -> None:
    """Newest first and models before logs, so that whatever a kill leaves is a true beginning of the old run."""
    last = last_model_begun(work)
    job_files = work.log_files() + work.task_files()
    kept = set()
    if keep_next_jobs:
        kept = {path for number, path in work.model_files(jobs_only=True) + job_files if number == model + 1}
    newest_first = sorted(work.model_files() + job_files, key=lambda entry: entry[0], reverse=True)
    _delete(work, (path for number, path in newest_first if model < number <= last and path not in kept))


def remove_conclusions(work: WorkDir) -> None:
    """Delete all that says that the run has ended, but not the final model."""
    for path in (work.final_record, work.analysis, work.report, work.report_json, work.report_page):
        if is_ours(work, path) and not path.is_symlink():
            path.unlink()
    if was_trained_in(work):
        work.dev_log(FINAL).unlink(missing_ok=True)


def remove_final(work: WorkDir) -> None:
    remove_conclusions(work)
    for path in _final_files(work):
        path.unlink(missing_ok=True)


def discard_run(work: WorkDir) -> None:
    """Leave the directory as it was before any training. If this is killed, calling it again finishes the work."""
    remove_final(work)
    discard_after(work, 0, keep_next_jobs=False)
    if was_trained_in(work) or is_ours(work, work.metrics):
        first_log, first_task = work.dev_log(0), work.task(work.dev_log(0))
        _delete(work, [first_log, work.failed_log(first_log), first_task, work.task_result(first_task), work.metrics])
    _delete(work, [path for path in (work.info, work.run_record) if is_ours(work, path)])
