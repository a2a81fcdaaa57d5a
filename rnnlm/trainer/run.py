"""The stages of training: one for each iteration, then the choice of the best model, then the report."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.job_log import Objective
from rnnlm.formats.settings import write_settings
from rnnlm.formats.text_file import read_blocks
from rnnlm.launch.choice import choose_launcher
from rnnlm.launch.job import Launcher
from rnnlm.model.device import job_settings
from rnnlm.options.declaration import Settings, parse_setting
from rnnlm.options.training import TrainOptions, storable, train_options
from rnnlm.report.text import figure, kaldi_report_lines
from rnnlm.trainer.dispatch import Dispatcher, Result
from rnnlm.trainer.final import link_final
from rnnlm.trainer.history import model_checksums, write_history, write_info
from rnnlm.trainer.plan import Stage
from rnnlm.trainer.progress import Progress
from rnnlm.trainer.reporting import analysed_files, write_report
from rnnlm.trainer.resume import Run, check_prepared, goes_on, resolve_run
from rnnlm.trainer.status import status_lines
from rnnlm.training.job import MIN_WORDS_FOR_PERPLEXITY, TrainingJob
from rnnlm.training.merging import merge_jobs
from rnnlm.workdir import cleanup
from rnnlm.workdir.layout import FINAL, WorkDir
from rnnlm.workdir.lock import locked
from rnnlm.workdir.records import Metrics, best_model, finite, read_record, write_metrics, write_record

_log = logging.getLogger(__name__)
_TIMES_WORSE_THAN_THE_BEST_JOB = 3


def train(
    work: WorkDir, given: Settings, program: str, tests: Sequence[Path] = (), launcher: Launcher | None = None
) -> None:
    """`program` starts the lines that Kaldi's trainer starts with its own name. A `launcher` overrides `--cmd`."""
    for path in tests:
        next(read_blocks(path), None)  # so that a wrong name is found now, not after the training
    if parse_setting(TrainOptions, "dry_run", given.get("dry_run", "false")):
        print("\n".join(status_lines(work, given)))
        return
    check_prepared(work)
    with locked(work):
        run = resolve_run(work, given)
        with nullcontext(launcher) if launcher else closing(choose_launcher(run.options.cmd)) as chosen:
            _Trainer(work, run, program, chosen).run(list(tests))


def _healthy(results: list[Result]) -> dict[int, Result]:
    """By job number. Splits are dealt out evenly, so a job that is far behind the best has gone wrong too."""
    perplexities = {
        number: Objective(**result["objective"]).perplexity
        for number, result in enumerate(results, 1)
        if not result["diverged"]
    }
    is_telling = all(results[number - 1]["words"] >= MIN_WORDS_FOR_PERPLEXITY for number in perplexities)
    limit = _TIMES_WORSE_THAN_THE_BEST_JOB * min(perplexities.values(), default=0) if is_telling else math.inf
    return {number: results[number - 1] for number, perplexity in perplexities.items() if perplexity <= limit}


def _dev_fields(result: Result, max_dev_words: int) -> dict[str, Any]:
    return {
        "dev_perplexity": result["perplexity"],
        "log_normalizer_rms": result["log_normalizer_rms"],
        "dev_words": result["words"],
        "max_dev_words": max_dev_words,
    }


class _Trainer:
    def __init__(self, work: WorkDir, run: Run, program: str, launcher: Launcher) -> None:
        self._work, self._run, self._options = work, run, run.options
        self._program = program
        self._done = list(run.done)
        self._dispatcher = Dispatcher(work, run.options, launcher)

    def _say(self, text: str) -> None:
        print(f"{self._program}: {text}", flush=True)

    def _is_wanted(self, stage: int) -> bool:
        return self._options.stop_stage is None or stage <= self._options.stop_stage

    def _goes_on(self) -> bool:
        return goes_on(self._options, self._run.plan, self._done)

    def run(self, tests: list[Path]) -> None:
        plan, first = self._run.plan, self._options.stage or 0
        for note in self._run.notes:
            _log.warning("%s", note)
        self._commit_to_the_plan()
        self._say(f"will train for {len(plan)} iterations")
        self._evaluate_earlier_models()
        stages = [stage for stage in plan[len(self._done) :] if self._is_wanted(stage.number)]
        with closing(Progress(stages, len(plan))) as progress:
            for stage in stages:
                if self._goes_on():
                    self._iterate(stage, progress)
        if self._goes_on():
            self._say(f"stopped with {len(self._done)} iterations done; run again to continue.")
            return
        if len(self._done) < len(plan):
            self._say(f"stopping early, since the last {self._options.patience} iterations gave no better model.")
        if self._is_wanted(len(plan)) and (first <= len(plan) or not self._work.final_record.exists()):
            self._choose_best()
        if self._is_wanted(len(plan) + 1) and first <= len(plan) + 1:
            lines = write_report([self._work.path], tests, {}, self._work)
            print("\n".join([*lines, *kaldi_report_lines(self._done)]))

    def _commit_to_the_plan(self) -> None:
        work, run = self._work, self._run
        if self._goes_on() or any(number > len(self._done) for number, _ in work.model_files()):
            cleanup.discard_after(work, len(self._done), keep_next_jobs=self._options.stage is None)
        write_metrics(work, self._done)
        self._tidy()
        write_settings(work.config.train_conf, storable(run.settings))
        write_history(work, run.segments, run.inputs)
        write_info(work, run.segments[-1].settings, len(run.plan))

    def _tidy(self) -> None:
        cleanup.remove_job_files(self._work, up_to=len(self._done))
        if self._options.cleanup or (self._options.cleanup is None and cleanup.is_crowded(self._work)):
            cleanup.clean_up(self._work, self._done, self._options.cleanup_strategy, self._options.cleanup_keep_iters)

    def _evaluate_earlier_models(self) -> None:
        """Models are comparable only if one program measured them on the same words."""
        limit = self._options.max_dev_words
        if not self._done:
            self._dispatcher.evaluate(0, limit)
        for index, record in enumerate(self._done):
            if record.max_dev_words != limit and self._work.has_model(record.iteration):
                _log.info("Evaluating model %d", record.iteration)
                self._done[index] = replace(
                    record, **_dev_fields(self._dispatcher.evaluate(record.iteration, limit), limit)
                )
                write_metrics(self._work, self._done)

    def _iterate(self, stage: Stage, progress: Progress) -> None:
        work, options, model = self._work, self._options, stage.number + 1
        started = time.monotonic()
        if not progress.is_bar:
            print(f"Training neural net (pass {stage.number})", flush=True)
        previous = self._done[-1] if self._done else None
        checksums = previous.checksums if previous else self._run.inputs
        has_state = work.optimizer_state(stage.number).name in checksums
        jobs = [
            TrainingJob(stage.number, number, len(stage.readings), reading, stage.rate, stage.progress, has_state)
            for number, reading in enumerate(stage.readings, 1)
        ]
        with progress.following(stage, [work.train_log(stage.number, job.number) for job in jobs]):
            results = self._dispatcher.train(stage.settings, jobs, checksums)
        healthy = self._merge(stage, jobs, results)
        words = sum(result["words"] for result in healthy)
        record = Metrics(
            iteration=model,
            train_perplexity=finite(
                sum((Objective(**result["objective"]) for result in healthy), Objective()).perplexity
            ),
            words=words + (previous.words if previous else 0),
            learning_rate=stage.rate,
            num_jobs=len(jobs),
            trained_on=healthy[0]["device"],
            checksums=model_checksums(work, model),
            **_dev_fields(self._dispatcher.evaluate(model, options.max_dev_words), options.max_dev_words),
            seconds=round(time.monotonic() - started + (previous.seconds if previous else 0), 3),
        )
        self._done.append(record)
        write_metrics(work, self._done)
        self._tidy()
        summary = f"train perplexity {figure(record.train_perplexity)}, dev {figure(record.dev_perplexity)}"
        progress.finished(stage, words, summary)

    def _merge(self, stage: Stage, jobs: list[TrainingJob], results: list[Result]) -> list[Result]:
        """Make the iteration's model from the jobs that did not diverge, and return their results."""
        if not (healthy := _healthy(results)):
            raise RnnlmError(
                f"{self._work.train_log(stage.number, 1)}: training diverged; "
                f"run again with --stage {stage.number} and a lower --initial-effective-lrate."
            )
        if len(healthy) < len(jobs):
            _log.warning("in iteration %d only jobs %s were averaged; the rest diverged.", stage.number, list(healthy))
        with job_settings(self._dispatcher.threads(len(jobs))):
            merge_jobs(self._work, train_options(stage.settings), [job for job in jobs if job.number in healthy])
        if len(jobs) > 1:
            write_lines(self._work.average_log(stage.number + 1), [f"Averaged the models of jobs {list(healthy)}."])
        return list(healthy.values())

    def _choose_best(self) -> None:
        work = self._work
        if (best := best_model(work, self._done)) is None:
            raise RnnlmError(
                f"{work.metrics}: no model has a finite dev perplexity; run again with --stage 0 and a lower "
                "--initial-effective-lrate."
            )
        self._say(f"best iteration (out of {len(self._run.plan)}) was {best.iteration}, linking it to final iteration.")
        final = read_record(work.final_record)
        if not final or final["checksums"] != best.checksums or not work.has_model(FINAL):
            cleanup.remove_final(work)
            link_final(work, best.iteration)
            result = self._dispatcher.evaluate(FINAL, 0, in_depth=True)
            write_record(work.analysis, {"of": analysed_files(work, FINAL)} | result["in_depth"])
            write_record(work.final_record, final := vars(replace(best, **_dev_fields(result, 0))))
        self._say(f"train/dev perplexity was {figure(final['train_perplexity'])} / {figure(final['dev_perplexity'])}.")
