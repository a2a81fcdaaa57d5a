"""The program that a queue runs for a job: `python -m rnnlm.launch.remote MODULE TASK LEASE`."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rnnlm.launch.job import SECONDS_FOR_LATE_FILES
from rnnlm.launch.memory import keep_freed_memory
from rnnlm.launch.orphans import exit_with_lease


def refresh(folder: Path) -> None:
    """Listing a folder makes NFS forget that a file was absent from it."""
    with suppress(OSError):
        os.scandir(folder).close()


def wait_for_files(folder: Path, have_come: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + SECONDS_FOR_LATE_FILES
    while not have_come():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.5)
        refresh(folder)
    return True


def main(module: str, task: Path, lease: Path) -> int:
    if not wait_for_files(task.parent, lambda: task.exists() and lease.exists()):
        print(f"Error: {lease}: the trainer has stopped, or this machine does not share its files.", file=sys.stderr)
        return 1
    exit_with_lease(lease)
    keep_freed_memory()
    return importlib.import_module(module).run(task, sys.stderr, is_remote=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
