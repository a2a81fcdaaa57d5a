"""Using every core for NumPy's work. BLAS spreads only its own products, which leaves `exp` and the rest to one."""

import functools
import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from rnnlm.cores import within_quota

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The number of BLAS's threads is one setting for the whole process, so the last to leave puts it back."""

    lock = threading.Lock()
    users, usual_threads, undo = 0, 1, ExitStack()


def _after_fork() -> None:
    """The threads that held the lock, or the limit, do not exist in the child."""
    _Limit.lock, _Limit.users = threading.Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Gives the number that it had, or a CPU quota if that is less.

    On a busy machine, its threads make small products several times slower.
    """
    with _Limit.lock:
        if _Limit.users == 0:
            _Limit.usual_threads = within_quota(min((library["num_threads"] for library in _blas().info()), default=1))
            _Limit.undo.enter_context(_blas().limit(limits=1))
        _Limit.users += 1
    try:
        yield _Limit.usual_threads
    finally:
        with _Limit.lock:
            _Limit.users = max(0, _Limit.users - 1)
            if _Limit.users == 0:
                _Limit.undo.close()


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` on as many threads as BLAS may use. Meanwhile BLAS has one, so that no more cores are taken."""
    with one_blas_thread() as threads:
        if threads == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(function, items)


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    """Their results, from as many threads as `map_on_threads` has."""
    return list(map_on_threads(operator.call, tasks))
