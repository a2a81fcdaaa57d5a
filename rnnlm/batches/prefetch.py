"""Running an iterator ahead of its consumer."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
_AT_ONCE = 6  # Whenever the thread wakes, it takes a core and its caches from the consumer.


def prefetched(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The items are made one after another, so they do not depend on timing."""
    with ThreadPoolExecutor(max_workers=1, thread_name_prefix="egs") as pool:
        ready = list(islice(items, _AT_ONCE))
        while ready:
            following = pool.submit(list, islice(items, _AT_ONCE))
            yield from ready
            ready = following.result()
