"""Using every core for NumPy's work. BLAS spreads only its own products, which leaves `exp` and the rest to one."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLAS_SETTING = threading.Lock()  # the number of its threads is one setting for the whole process


def _renew_lock() -> None:
    """A thread that held it at a fork does not exist in the child."""
    global _BLAS_SETTING
    _BLAS_SETTING = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def map_on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`map` on as many threads as BLAS may use. Meanwhile BLAS has one, so that no more cores are taken."""
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    if threads == 1:
        yield from map(function, items)
        return
    with _BLAS_SETTING, blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items)
