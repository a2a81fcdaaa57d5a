"""One iteration: train its jobs, merge them into the next model, evaluate that, and record it."""

import logging
import time
from dataclasses import replace

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.kaldi.job_log import Objective
from rnnlm.optimization.merging import merge_jobs
from rnnlm.optimization.records import MIN_WORDS_FOR_PERPLEXITY, TrainingJob
from rnnlm.optimization.team import team_of
from rnnlm.options.training import train_options
from rnnlm.trainer.dispatch import Dispatcher
from rnnlm.trainer.events import IterationFinished, IterationStarted, Listener
from rnnlm.trainer.plan import Stage
from rnnlm.trainer.resume import Run
from rnnlm.trainer.tasks import EvaluationResult, TrainingResult
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import Metrics, append_metrics, checksums, finite

_log = logging.getLogger(__name__)
_TIMES_WORSE_THAN_THE_BEST_JOB = 3


def run_iteration(work: WorkDir, run: Run, stage: Stage, dispatcher: Dispatcher, listener: Listener) -> Metrics:
    started = time.monotonic()
    model = stage.number + 1
    has_state = work.optimizer_state(stage.number).name in run.start_checksums
    jobs = [
        TrainingJob(
            stage.number, number, stage.num_jobs, stage.shards_of(number), stage.rate, stage.progress, has_state
        )
        for number in range(1, stage.num_jobs + 1)
    ]
    listener(IterationStarted(stage, [work.train_log(stage.number, job.number) for job in jobs]))
    results = _healthy(dispatcher.train(stage.settings, jobs, run.start_checksums))
    _merge(work, stage, results, dispatcher.threads())

    words = sum(result.words for result in results)
    objective = sum((result.objective for result in results), Objective())
    earlier_words, earlier_seconds = (run.done[-1].words, run.done[-1].seconds) if run.done else (0, 0.0)
    model_checksums = checksums(work.files_of_model(model))
    evaluation = dispatcher.evaluate(model, model_checksums, run.options.max_dev_words)
    unevaluated = Metrics(
        iteration=model,
        train_perplexity=finite(objective.perplexity),
        words=earlier_words + words,
        seconds=round(earlier_seconds + time.monotonic() - started, 3),
        learning_rate=stage.rate,
        num_jobs=len(jobs),
        trained_on=results[0].device,
        checksums=model_checksums,
    )
    record = with_dev_figures(unevaluated, evaluation)
    append_metrics(work, record)
    cleanup.remove_job_files(work, stage.number, len(jobs))
    listener(IterationFinished(stage, len(run.plan), words, record, run.has_word_units))
    return record


def with_dev_figures(record: Metrics, evaluation: EvaluationResult) -> Metrics:
    figures = evaluation.figures
    return replace(
        record,
        dev_perplexity=finite(figures.perplexity),
        dev_unit_perplexity=finite(figures.unit_perplexity),
        log_normalizer_rms=finite(figures.log_normalizer_rms),
        dev_words=figures.words,
        max_dev_words=evaluation.task.max_dev_words,
    )


def _healthy(results: list[TrainingResult]) -> list[TrainingResult]:
    """Splits are dealt out evenly, so a job that is far behind the best has gone wrong, as one that diverged has."""
    finished = [result for result in results if not result.diverged]
    if not finished or any(result.words < MIN_WORDS_FOR_PERPLEXITY for result in finished):
        return finished
    limit = _TIMES_WORSE_THAN_THE_BEST_JOB * min(result.objective.perplexity for result in finished)
    return [result for result in finished if result.objective.perplexity <= limit]


def _merge(work: WorkDir, stage: Stage, healthy: list[TrainingResult], threads: int) -> None:
    if not healthy:
        raise RnnlmError(
            f"{work.train_log(stage.number, 1)}: training diverged; "
            f"run again with --stage {stage.number} and a lower --initial-effective-lrate."
        )
    jobs = [result.task.job for result in healthy]
    numbers = [job.number for job in jobs]
    if len(jobs) < stage.num_jobs:
        _log.warning("in iteration %d only jobs %s were averaged; the rest diverged.", stage.number, numbers)
    with team_of(threads) as team:
        merge_jobs(work, train_options(stage.settings), jobs, team)
    if stage.num_jobs > 1:
        write_lines(work.average_log(stage.number + 1), [f"Averaged the models of jobs {numbers}."])
