"""Worker processes on this machine that end with the command that started them, even if it is killed outright."""

import functools
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import joblib
from joblib.externals.loky import ProcessPoolExecutor


@functools.cache
def _pipe_to_workers() -> tuple[Connection, Connection]:
    """Only this process holds the writing end, and never writes. The system closes that end when the process dies."""
    return multiprocessing.Pipe(duplex=False)


def _start_worker(from_parent: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            from_parent.recv_bytes()
        os._exit(1)

    # Ctrl-C is for the parent, which then stops its workers without their tracebacks.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def parallel() -> joblib.Parallel:
    """A worker for each core, each of which takes one task at a time."""
    reading_end, _ = _pipe_to_workers()
    return joblib.Parallel(n_jobs=-1, batch_size=1, initializer=_start_worker, initargs=(reading_end,))


def single_worker(environment: dict[str, str]) -> ProcessPoolExecutor:
    """A pool of one, with these variables added to its environment."""
    reading_end, _ = _pipe_to_workers()
    return ProcessPoolExecutor(1, initializer=_start_worker, initargs=(reading_end,), env=environment)


@contextmanager
def interrupt_postponed() -> Iterator[None]:
    """Ctrl-C takes effect after the block. A worker that is left half started prints a traceback."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield  # The handler is not Python's, or this thread gets no signals.
        return
    was_interrupted = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: was_interrupted.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if was_interrupted.is_set():
            signal.raise_signal(signal.SIGINT)
