"""Seeing jobs through: starting them as room allows, noticing those that die or hang, and running those again."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from rnnlm.launch.job import SECONDS_FOR_LATE_FILES, End, Job, Launcher
from rnnlm.launch.remote import refresh

_log = logging.getLogger(__name__)
_DEFAULT_TIMEOUT = 3600
_MAX_PREEMPTIONS = 100
_SECONDS_BETWEEN_TOUCHES = 10


@dataclass
class _Attempt:
    job: Job
    end: End | None = None
    log_size: int | None = None  # None until the job starts
    changed_at: float = field(default_factory=time.monotonic)
    touched_at: float = field(default_factory=time.monotonic)

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self.changed_at

    def look(self, launcher: Launcher) -> None:
        if time.monotonic() > self.touched_at + _SECONDS_BETWEEN_TOUCHES:
            self.job.lease.touch()
            self.touched_at = time.monotonic()
        size = self.job.log.stat().st_size if self.job.log.exists() else None
        self.end = launcher.poll(self.job)
        if self.end or size != self.log_size:
            self.log_size, self.changed_at = size, time.monotonic()


@dataclass(frozen=True)
class Supervisor:
    launcher: Launcher
    max_retries: int
    timeout: float | None

    def run(self, jobs: list[Job], has_result: Callable[[Job], bool], before_retry: Callable[[Job], None]) -> list[Job]:
        """Returns those that failed for good. The others are first let finish, so that their work is kept."""
        waiting, failed = deque(jobs), []
        running: list[_Attempt] = []
        failures: Counter[tuple[Job, bool]] = Counter()
        try:
            while waiting or running:
                while waiting and len(running) < self.launcher.capacity(waiting[0].threads):
                    running.append(_Attempt(job := waiting.popleft()))
                    job.log.unlink(missing_ok=True)
                    job.lease.touch()
                    self.launcher.start(job, must_be_apart=len(jobs) > 1 or self.timeout is not None)
                for attempt in list(running):
                    if (trouble := self._outcome(attempt, has_result)) is None:
                        continue
                    running.remove(attempt)
                    attempt.job.lease.unlink(missing_ok=True)
                    if not trouble:
                        continue
                    if not self.launcher.can_retry:
                        return [attempt.job]
                    is_preempted = attempt.end is End.PREEMPTED
                    failures[attempt.job, is_preempted] += 1
                    if failures[attempt.job, is_preempted] > (_MAX_PREEMPTIONS if is_preempted else self.max_retries):
                        failed.append(attempt.job)
                    else:
                        _log.warning("%s: the job %s, and is run again.", attempt.job.log, trouble)
                        before_retry(attempt.job)
                        waiting.append(attempt.job)
                if running:
                    time.sleep(0.25 if self.launcher.is_queue else 0.01)
        finally:
            for attempt in running:
                attempt.job.lease.unlink(missing_ok=True)
                if not attempt.end:
                    self.launcher.stop(attempt.job)
        return failed

    def _outcome(self, attempt: _Attempt, has_result: Callable[[Job], bool]) -> str | None:
        """None if it is too soon to say, "" for success, or else what went wrong."""
        job, timeout = attempt.job, self.timeout or _DEFAULT_TIMEOUT
        if not attempt.end:
            attempt.look(self.launcher)
        if not attempt.end:
            if (attempt.log_size is None and self.launcher.is_queue) or attempt.quiet_seconds < timeout:
                return None
            self.launcher.stop(job)
            with job.log.open("a", encoding="utf-8") as log:
                log.write(f"# Stopped after {timeout:g} seconds of silence; see --job-timeout\n")
            return "" if has_result(job) else "hung"
        if has_result(job):
            return ""
        if attempt.end is not End.SUCCEEDED:
            return attempt.end.value
        if self.launcher.is_queue and attempt.quiet_seconds < SECONDS_FOR_LATE_FILES:
            refresh(job.task.parent)
            return None
        return "left no whole result"
