"""What `train` prints. Standard output has the lines of Kaldi's trainer, and standard error the progress."""

import logging
import sys
import threading
import time

from tqdm import tqdm

from rnnlm.cli.common import print_lines
from rnnlm.formats.kaldi.job_log import read_progress
from rnnlm.report.text import kaldi_report_lines
from rnnlm.trainer.events import Event, IterationFinished, IterationStarted, Planned, PlanShown, Reported
from rnnlm.trainer.plan import Stage
from rnnlm.workdir.records import record_as_json

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_LINES = 30


class TrainingPrinter:
    """The trainer's listener. `program` starts the lines that Kaldi's trainer starts with its own name.

    With `as_json`, standard output has only the report, or the plan of a dry run.
    """

    def __init__(self, program: str, as_json: bool = False) -> None:
        self._program, self._as_json = program, as_json
        self._plan = Planned(0, [], has_word_units=True)
        self._progress: _Progress | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, IterationStarted):
            self._progress = self._progress or _Progress(self._plan)
            if not (self._progress.is_bar or self._as_json):
                print_lines([str(event)])
            self._progress.start(event)
        elif isinstance(event, IterationFinished):
            assert self._progress
            self._progress.finish(event)
        else:
            self.close()
            if isinstance(event, Planned):
                self._plan = event
            print_lines(self._json_of(event) if self._as_json else self._lines_of(event))

    def _json_of(self, event: Event) -> list[str]:
        if isinstance(event, Reported):
            return [record_as_json(event.report)]
        if isinstance(event, PlanShown):
            return [record_as_json(event.status)]
        _log.info("%s: %s", self._program, event)
        return []

    def _lines_of(self, event: Event) -> list[str]:
        if isinstance(event, Reported):
            return [str(event), *kaldi_report_lines(event.report.runs[0])]
        if isinstance(event, PlanShown):
            return [str(event)]
        return [f"{self._program}: {event}"]

    def close(self) -> None:
        if self._progress:
            self._progress.close()
            self._progress = None


def _total_passes(stage: Stage) -> float:
    return float(stage.passes * len(stage.shards))


class _Progress:
    """A bar on a terminal, plain lines elsewhere. It follows the jobs' logs, so it works wherever they run."""

    def __init__(self, plan: Planned) -> None:
        self._num_iterations = plan.num_iterations
        self._unit_name = "word" if plan.has_word_units else "unit"
        self._passes_in_all = sum(map(_total_passes, plan.stages_ahead))
        self._passes_done, self._words_done = 0.0, 0
        self._started_at = self._printed_at = time.monotonic()
        self.is_bar = sys.stderr.isatty()
        self._bar = tqdm(
            total=self._passes_in_all,
            disable=not self.is_bar,
            leave=False,
            bar_format="{percentage:3.0f}%|{bar}| {desc}",
        )
        self._stop = threading.Event()
        self._follower: threading.Thread | None = None

    def start(self, iteration: IterationStarted) -> None:
        self._stop.clear()
        self._follower = threading.Thread(target=self._follow, args=[iteration], daemon=True)
        self._follower.start()

    def finish(self, iteration: IterationFinished) -> None:
        self._stop_following()
        self._passes_done += _total_passes(iteration.stage)
        self._words_done += iteration.words
        self._print(f"{iteration}, {self._pace(self._passes_done, self._words_done)}")

    def close(self) -> None:
        self._stop_following()
        self._bar.close()

    def _stop_following(self) -> None:
        self._stop.set()
        if self._follower:
            self._follower.join()

    def _follow(self, iteration: IterationStarted) -> None:
        stage = iteration.stage
        while not self._stop.wait(_SECONDS_BETWEEN_LOOKS):
            jobs = [job for job in map(read_progress, iteration.logs) if job]
            if not jobs:
                continue
            share_done = sum(job.words / job.total_words for job in jobs) / stage.num_jobs
            passes = self._passes_done + _total_passes(stage) * share_done
            pace = self._pace(passes, self._words_done + sum(job.words for job in jobs))
            perplexity = f"{jobs[0].recent_perplexity:.1f} per {self._unit_name}"
            text = f"iteration {stage.number + 1}/{self._num_iterations}, perplexity {perplexity}, {pace}"
            self._bar.n = min(passes, self._passes_in_all)
            self._bar.set_description_str(text)
            if not self.is_bar and time.monotonic() > self._printed_at + _SECONDS_BETWEEN_LINES:
                self._print(f"{passes / self._passes_in_all:.0%} {text}")

    def _pace(self, passes: float, words: int) -> str:
        seconds = time.monotonic() - self._started_at
        seconds_left = seconds * max(0, self._passes_in_all - passes) / passes
        return f"{words / seconds:,.0f} {self._unit_name}s/s, {tqdm.format_interval(seconds_left)} left"

    def _print(self, line: str) -> None:
        self._printed_at = time.monotonic()
        tqdm.write(line, file=sys.stderr)
