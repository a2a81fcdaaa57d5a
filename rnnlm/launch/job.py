"""What every launcher is given, and what it offers."""

import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

# NFS may take a minute to show a file that another machine wrote.
SECONDS_FOR_LATE_FILES = 70


@dataclass(frozen=True)
class Job:
    """`module` has a function `run(task: Path, log: TextIO, is_remote: bool = False) -> int`."""

    module: str
    task: Path
    log: Path
    lease: Path  # a job on another machine stops when this file is gone, or is no longer touched
    threads: int
    gpu: bool
    is_divisible: bool = False  # whether several processes can run it together

    @property
    def command(self) -> list[str]:
        # -P, because a Kaldi recipe has a folder of its own named rnnlm.
        paths = [str(path.absolute()) for path in (self.task, self.lease)]
        return [sys.executable, "-P", "-m", "rnnlm.launch.remote", self.module, *paths]

    def note(self, text: str) -> None:
        """Add a comment to the log of a job that has ended, if it can be written."""
        with suppress(OSError), self.log.open("a", encoding="utf-8") as log:
            log.write(f"# {text}\n")


class End(Enum):
    SUCCEEDED = auto()
    FAILED = auto()
    PREEMPTED = auto()


class Launcher(ABC):
    """It starts jobs and tells how they end. `Supervisor` decides when, and what to do about it."""

    is_queue = False  # whether jobs run on other machines
    processes_per_job = 1  # on this machine
    spans_machines = False  # whether one job's processes are on several
    can_retry = True

    def may_have_gpus(self) -> bool:
        """For a queue: whether to ask it for one when the user has not said."""
        return True

    def capacity(self, threads: int) -> int:
        """How many jobs should run at once."""
        return sys.maxsize

    @abstractmethod
    def start(self, job: Job, must_be_apart: bool) -> None:
        """Unless it must be apart from this process, the job may run in it, and end before this returns."""

    @abstractmethod
    def poll(self, job: Job) -> End | None:
        """None while it waits or runs. Once it has returned an end, it is not called for that job again."""

    @abstractmethod
    def stop(self, job: Job) -> None:
        """End a job for which `poll` has not yet returned an end."""

    def close(self) -> None:  # noqa: B027 (not every launcher holds anything)
        """After the last job."""
