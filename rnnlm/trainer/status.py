"""Where a run stands: its stages, and which of them are done. `status --json` gives these fields under these names."""

from dataclasses import dataclass
from enum import StrEnum

from rnnlm.options.declaration import Settings
from rnnlm.trainer.plan import Stage
from rnnlm.trainer.resume import Run, resolve_run
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import is_locked
from rnnlm.workdir.records import Metrics, has_ended, read_typed_record


class StageState(StrEnum):
    DONE = "done"
    TO_DO = "to do"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class StageStatus:
    stage: int
    state: StageState
    makes: str  # a file's name


@dataclass(frozen=True)
class IterationStatus(StageStatus):
    num_jobs: int
    splits: list[int]  # one for each job, or several for a lone one
    passes: float
    learning_rate: float
    metrics: Metrics | None  # of its model, once that is made


@dataclass(frozen=True)
class Status:
    directory: str
    num_done: int  # iterations
    num_epochs: float
    optimizer: str
    has_word_units: bool
    is_running: bool
    iterations: list[IterationStatus]
    last_stages: list[StageStatus]  # the choice of the best model, and the report
    best: Metrics | None  # on all of dev, once the run has ended
    has_earlier_final: bool  # which stays until this run ends
    notes: list[str]


def read_status(work: WorkDir, given: Settings) -> Status:
    """As it would be with the `given` options of `train`."""
    run = resolve_run(work, given)
    is_trained = not run.has_iterations_left
    last_stages = []
    for number, path in enumerate([work.network(FINAL), work.report], start=len(run.plan)):
        state = _state(is_done=is_trained and has_ended(work) and path.exists(), is_skipped=run.stops_before(number))
        last_stages.append(StageStatus(number, state, path.name))
    return Status(
        directory=str(work.path),
        num_done=len(run.done),
        num_epochs=run.options.num_epochs,
        optimizer=run.options.optimizer,
        has_word_units=run.has_word_units,
        is_running=is_locked(work),
        iterations=[_iteration_status(work, run, stage, is_trained) for stage in run.plan],
        last_stages=last_stages,
        best=read_typed_record(work.final_record, Metrics) if is_trained else None,
        has_earlier_final=not has_ended(work) and work.has_model(FINAL),
        notes=run.notes,
    )


def _state(is_done: bool, is_skipped: bool) -> StageState:
    if is_done:
        return StageState.DONE
    return StageState.SKIPPED if is_skipped else StageState.TO_DO


def _iteration_status(work: WorkDir, run: Run, stage: Stage, is_trained: bool) -> IterationStatus:
    is_done = stage.number < len(run.done)
    return IterationStatus(
        stage=stage.number,
        state=_state(is_done, is_skipped=is_trained or run.stops_before(stage.number)),
        makes=work.network(stage.number + 1).name,
        num_jobs=stage.num_jobs,
        splits=[shard.split for shard in stage.shards],
        passes=float(stage.passes),
        learning_rate=stage.rate,
        metrics=run.done[stage.number] if is_done else None,
    )
