"""Ending the jobs of torchrun or of a queue when their trainer was killed outright, and could not do so itself."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SECONDS_OF_A_LEASE = 300


def _exit_when(is_orphan: Callable[[], bool], seconds_between_looks: float) -> None:
    def watch() -> None:
        while not is_orphan():
            time.sleep(seconds_between_looks)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def exit_with_parent(parent: int) -> None:
    _exit_when(lambda: os.getppid() != parent, seconds_between_looks=0.1)


def exit_with_lease(lease: Path) -> None:
    """Only changes of the file's time count, since the two machines' clocks may differ."""
    seen, seen_at = 0, time.monotonic()

    def has_lapsed() -> bool:
        nonlocal seen, seen_at
        try:
            touched = lease.stat().st_mtime_ns
        except FileNotFoundError:
            return True
        except OSError:  # the file server may be back in time
            touched = seen
        if touched != seen:
            seen, seen_at = touched, time.monotonic()
        return time.monotonic() > seen_at + _SECONDS_OF_A_LEASE

    _exit_when(has_lapsed, seconds_between_looks=1)


@contextmanager
def if_we_die(script: str, *arguments: str, environment: dict[str, str] | None = None) -> Iterator[None]:
    """Have `sh` run the script if this process dies within the block, which it learns from a pipe's closing."""
    guard = subprocess.Popen(
        ["sh", "-c", f"read -r _ || {{ {script}; }}", "sh", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        env=environment,
    )
    try:
        yield
    finally:
        with suppress(BrokenPipeError):
            guard.communicate(b"\n")
