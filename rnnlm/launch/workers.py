"""Worker processes on this machine that end with the command that started them, even if it is killed outright."""

import functools
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from rnnlm.cores import usable_cores
from rnnlm.errors import RnnlmError

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def _can_fork() -> bool:
    """Only Linux forks safely, and the workers of a `multiprocessing.Pool` may not have any of their own."""
    return sys.platform == "linux" and not multiprocessing.current_process().daemon


def _start_copy() -> None:
    reading_end, writing_end = _pipe_to_workers()
    writing_end.close()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _start_worker(reading_end)


_forked_function: Callable[[Any], Any]


def _start_forked_worker(function: Callable[[Any], Any]) -> None:
    global _forked_function
    _forked_function = function
    _start_copy()


def _call_forked_function(item: object) -> object:
    return _forked_function(item)


@contextmanager
def forked_map(function: Callable[[Item], Result], size: int) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """Gives `map` for the function, on so many copies of this process, which share all that it has loaded.

    They are made at once, so they inherit no lock or file that is opened later.
    """
    if size < 2 or not _can_fork():
        yield functools.partial(map, function)
        return
    _pipe_to_workers()
    pool = futures.ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _start_forked_worker, (function,))

    def map_in_order(items: Iterable[Item]) -> Iterator[Result]:
        pending: deque[futures.Future[Any]] = deque()
        for item in items:
            pending.append(pool.submit(_call_forked_function, item))
            if len(pending) > 2 * size:  # so that memory does not grow with the input
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        with interrupt_postponed():
            pool.submit(int).result()  # which starts them all
        yield map_in_order
    except futures.BrokenExecutor:
        raise RnnlmError("a worker process was killed, perhaps for lack of memory; try OMP_NUM_THREADS=1.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _run_in_copy(task: Callable[[], None]) -> None:
    """It leaves without Python's cleaning up, which is the parent's to do, for joblib's workers for instance."""
    _start_copy()
    with suppress(Exception):
        task()
        os._exit(0)
    os._exit(1)


def run_with_a_copy(own: Callable[[], None], other: Callable[[], None]) -> None:
    """A copy of this process runs the `other` task meanwhile, so all that it makes must be in files.

    If there is no copy, or it fails, the task is run here afterwards, where its errors are raised as usual.
    """
    if not _can_fork() or usable_cores() < 2:
        own()
        other()
        return
    _pipe_to_workers()
    copy = multiprocessing.get_context("fork").Process(target=_run_in_copy, args=(other,))
    with ExitStack() as stack:
        with interrupt_postponed(), suppress(OSError):  # as when memory is short
            copy.start()
            stack.callback(copy.join)
            stack.callback(copy.kill)
        own()
        if copy.pid:
            copy.join()
    if copy.exitcode != 0:
        other()


def parallel() -> joblib.Parallel:
    """A worker for each core, each of which takes one task at a time."""
    reading_end, _ = _pipe_to_workers()
    return joblib.Parallel(n_jobs=usable_cores(), batch_size=1, initializer=_start_worker, initargs=(reading_end,))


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
