"""What every launcher is given."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Job:
    """`module` has a function `run(task: Path, log: TextIO) -> int`, and does the same when run as a program."""

    module: str
    task: Path
    log: Path
    threads: int
    gpu: bool

    @property
    def command(self) -> list[str]:
        # -P, because a Kaldi recipe has a folder of its own named rnnlm.
        return [sys.executable, "-P", "-m", self.module, str(self.task.absolute())]


class Launcher(Protocol):
    @property
    def is_queue(self) -> bool:
        """Whether jobs run on other machines."""

    def run(self, jobs: list[Job]) -> list[bool]:
        """Run them all at once, and say which succeeded."""
