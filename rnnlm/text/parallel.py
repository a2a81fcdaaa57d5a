"""Working through a large text file on all cores, in order, with little of it in memory."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from rnnlm.formats.text_file import Block, read_blocks

Result = TypeVar("Result")
_BLOCKS_WORTH_WORKERS = 4  # for fewer, starting the workers costs more than they save


def map_blocks(function: Callable[[Block], Result], path: Path, encoding: str) -> Iterator[Result]:
    blocks = read_blocks(path, encoding)
    first = list(islice(blocks, _BLOCKS_WORTH_WORKERS))
    if len(first) < _BLOCKS_WORTH_WORKERS:
        yield from map(function, first)
        return

    import joblib

    from rnnlm.launch.workers import parallel

    blocks = chain(first, blocks)
    with parallel() as pool:
        # In rounds, because joblib would otherwise keep results for as long as the caller is busy.
        while some := list(islice(blocks, 4 * joblib.cpu_count())):
            yield from pool(joblib.delayed(function)(block) for block in some)
