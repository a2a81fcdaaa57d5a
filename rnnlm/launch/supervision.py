"""Seeing jobs through: starting them as room allows, noticing those that die or hang, and running those again."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from rnnlm.launch.job import SECONDS_FOR_LATE_FILES, End, Job, Launcher
from rnnlm.launch.remote import refresh

_log = logging.getLogger(__name__)
_DEFAULT_TIMEOUT = 3600
_MAX_PREEMPTIONS = 100
_SECONDS_BETWEEN_TOUCHES = 10
_SECONDS_BETWEEN_LOCAL_POLLS = 0.01
_SECONDS_BETWEEN_QUEUE_POLLS = 0.25


class _Outcome(Enum):
    """Of one attempt. Each value completes the sentence "the job ..."."""

    UNDECIDED = "may yet succeed"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    PREEMPTED = "was pre-empted"
    HUNG = "hung"
    NO_RESULT = "left no whole result"


@dataclass
class _Attempt:
    job: Job
    end: End | None = None
    log_size: int | None = None  # None until the job starts
    changed_at: float = field(default_factory=time.monotonic)  # when the log last grew, or the job ended
    touched_at: float = field(default_factory=time.monotonic)

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self.changed_at

    def update(self, launcher: Launcher) -> None:
        """Renew the job's lease, and see whether it has logged anything or ended."""
        if time.monotonic() > self.touched_at + _SECONDS_BETWEEN_TOUCHES:
            self.job.lease.touch()
            self.touched_at = time.monotonic()
        size = self.job.log.stat().st_size if self.job.log.exists() else None
        self.end = launcher.poll(self.job)
        if self.end or size != self.log_size:
            self.log_size, self.changed_at = size, time.monotonic()


class _Retries:
    """Being pre-empted is no fault of a job's, so it is counted apart."""

    def __init__(self, max_retries: int) -> None:
        self._max_retries = max_retries
        self._failures: Counter[Job] = Counter()
        self._preemptions: Counter[Job] = Counter()

    def grant(self, job: Job, outcome: _Outcome) -> bool:
        if outcome is _Outcome.PREEMPTED:
            self._preemptions[job] += 1
            return self._preemptions[job] <= _MAX_PREEMPTIONS
        self._failures[job] += 1
        return self._failures[job] <= self._max_retries


@dataclass(frozen=True)
class Supervisor:
    launcher: Launcher
    max_retries: int
    timeout: float | None

    def run(self, jobs: list[Job], has_result: Callable[[Job], bool], before_retry: Callable[[Job], None]) -> list[Job]:
        """Returns those that failed for good. The others are first let finish, so that their work is kept."""
        waiting, retries = deque(jobs), _Retries(self.max_retries)
        running: list[_Attempt] = []
        failed: list[Job] = []
        must_be_apart = len(jobs) > 1 or self.timeout is not None
        try:
            while waiting or running:
                while waiting and len(running) < self.launcher.capacity(waiting[0].threads):
                    job = waiting.popleft()
                    running.append(_Attempt(job))
                    self._start(job, must_be_apart)
                for attempt in list(running):
                    job, outcome = attempt.job, self._outcome(attempt, has_result)
                    if outcome is _Outcome.UNDECIDED:
                        continue
                    running.remove(attempt)
                    job.lease.unlink(missing_ok=True)
                    if outcome is _Outcome.SUCCEEDED:
                        continue
                    if not self.launcher.can_retry:
                        return [job]
                    if retries.grant(job, outcome):
                        _log.warning("%s: the job %s, and is run again.", job.log, outcome.value)
                        before_retry(job)
                        waiting.append(job)
                    else:
                        failed.append(job)
                if running:
                    time.sleep(_SECONDS_BETWEEN_QUEUE_POLLS if self.launcher.is_queue else _SECONDS_BETWEEN_LOCAL_POLLS)
        finally:
            for attempt in running:
                attempt.job.lease.unlink(missing_ok=True)
                if not attempt.end:
                    self.launcher.stop(attempt.job)
        return failed

    def _start(self, job: Job, must_be_apart: bool) -> None:
        job.log.unlink(missing_ok=True)
        job.lease.touch()
        self.launcher.start(job, must_be_apart)

    def _outcome(self, attempt: _Attempt, has_result: Callable[[Job], bool]) -> _Outcome:
        """A whole result makes a success of any ending."""
        if not attempt.end:
            attempt.update(self.launcher)
        if not attempt.end:
            if not self._stop_if_hung(attempt):
                return _Outcome.UNDECIDED
            return _Outcome.SUCCEEDED if has_result(attempt.job) else _Outcome.HUNG
        if has_result(attempt.job):
            return _Outcome.SUCCEEDED
        if attempt.end is End.FAILED:
            return _Outcome.FAILED
        if attempt.end is End.PREEMPTED:
            return _Outcome.PREEMPTED
        if self.launcher.is_queue and attempt.quiet_seconds < SECONDS_FOR_LATE_FILES:
            refresh(attempt.job.task.parent)
            return _Outcome.UNDECIDED
        return _Outcome.NO_RESULT

    def _stop_if_hung(self, attempt: _Attempt) -> bool:
        """Returns whether it did."""
        timeout = self.timeout or _DEFAULT_TIMEOUT
        is_still_queued = self.launcher.is_queue and attempt.log_size is None
        if is_still_queued or attempt.quiet_seconds < timeout:
            return False
        self.launcher.stop(attempt.job)
        attempt.job.note(f"Stopped after {timeout:g} seconds of silence; see --job-timeout")
        return True
