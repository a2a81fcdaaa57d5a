"""Running an iterator ahead of its consumer."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterator[Item], ahead: int = 8) -> Generator[Item, None, None]:
    """One thread does all the work in order, so the items do not depend on timing. No item may be None."""
    pool = ThreadPoolExecutor(max_workers=1, thread_name_prefix="egs")
    try:
        pending = deque(pool.submit(next, items, None) for _ in range(ahead))
        while True:
            item = pending.popleft().result()
            if item is None:
                return
            pending.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
