"""The stages of training in order: the start, one for each iteration, the choice of the best model, the report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rnnlm.launch.choice import choose_launcher
from rnnlm.launch.job import Launcher
from rnnlm.options.declaration import Settings, parse_setting
from rnnlm.options.text import PLAIN_TEXT
from rnnlm.options.training import TrainOptions
from rnnlm.report.files import check_destination, write_report
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.events import Listener, Paused, Planned, PlanShown, Reported, StoppedEarly
from rnnlm.trainer.final import choose_final
from rnnlm.trainer.iteration import run_iteration
from rnnlm.trainer.prepared import check_prepared
from rnnlm.trainer.reporting import check_tests, gather_report
from rnnlm.trainer.resume import Run, is_out_of_patience, resolve_run
from rnnlm.trainer.start import commit_to_plan, evaluate_earlier_models
from rnnlm.trainer.status import read_status
from rnnlm.trainer.tasks import GpuRequest
from rnnlm.workdir.cleanup import Cleaner
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.lock import locked
from rnnlm.workdir.records import best_of

_log = logging.getLogger(__name__)


def train(
    work: WorkDir,
    given: Settings,
    listener: Listener,
    tests: Sequence[Path] = (),
    launcher: Launcher | None = None,
) -> None:
    """`tests` are texts for the report. A `launcher` overrides `--cmd`."""
    check_tests(tests, num_runs=1)
    if parse_setting(TrainOptions, "dry_run", given.get("dry_run", "false")):
        listener(PlanShown(read_status(work, given)))
        return
    check_prepared(work)
    check_destination(work.path, tests)
    with locked(work):
        run = resolve_run(work, given)
        for note in run.notes:
            _log.warning("%s", note)
        final_stage, report_stage = len(run.plan), len(run.plan) + 1
        with _dispatcher(work, run.options, launcher) as dispatcher:
            _run_iterations(work, run, dispatcher, listener)
            if run.has_iterations_left:
                listener(Paused(len(run.done)))
                return
            if len(run.done) < len(run.plan):
                listener(StoppedEarly(run.options.patience))
            is_final_due = not run.starts_after(final_stage) or not work.final_record.exists()
            if is_final_due and not run.stops_before(final_stage):
                choose_final(work, run, dispatcher, listener)
        if not (run.starts_after(report_stage) or run.stops_before(report_stage)):
            may_use_gpu = dispatcher.gpu_for_evaluation is not GpuRequest.NONE
            report = gather_report([work.path], tests, PLAIN_TEXT, may_use_gpu)
            listener(Reported(report, write_report(report, work.path)))


@contextmanager
def _dispatcher(work: WorkDir, options: TrainOptions, launcher: Launcher | None) -> Iterator[Dispatcher]:
    if launcher:  # which is the caller's to close
        yield Dispatcher(work, options, launcher)
    else:
        has_parallel_jobs = max(options.num_jobs_initial, options.num_jobs_final) > 1
        with closing(choose_launcher(options.cmd, has_parallel_jobs)) as chosen:
            yield Dispatcher(work, options, chosen)


def _run_iterations(work: WorkDir, run: Run, dispatcher: Dispatcher, listener: Listener) -> None:
    commit_to_plan(work, run)
    stages = [stage for stage in run.plan[len(run.done) :] if not run.stops_before(stage.number)]
    listener(Planned(len(run.plan), stages, run.has_word_units))
    evaluate_earlier_models(work, run, dispatcher)
    options, best = run.options, best_of(run.done)
    cleaner = Cleaner(work, run.done, options.cleanup, options.cleanup_strategy, options.cleanup_keep_iters)
    if options.cleanup:
        cleaner.clean_up()
    for stage in stages:
        if is_out_of_patience(options, len(run.done), best):
            break
        record = run_iteration(work, run, stage, dispatcher, listener)
        run.done.append(record)
        cleaner.add(record)
        best = best_of([best, record] if best else [record])
