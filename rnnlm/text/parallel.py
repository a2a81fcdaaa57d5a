"""Working through a large text file on all cores, in order, with little of it in memory."""

import logging
import time
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from rnnlm.cores import usable_cores
from rnnlm.formats.files.text import Block
from rnnlm.options.text import TextOptions
from rnnlm.text.sentences import read_text

_log = logging.getLogger(__name__)
Result = TypeVar("Result")
_BLOCKS_WORTH_WORKERS = 4  # for fewer, starting the workers costs more than they save
_SECONDS_BETWEEN_NOTES = 20


def _blocks_with_progress(path: Path, style: TextOptions) -> Iterator[Block]:
    last_note = time.monotonic()
    for block in read_text(path, style):
        if time.monotonic() - last_note > _SECONDS_BETWEEN_NOTES:
            _log.info("%s: at line %s.", block.source, f"{block.first_line:,}")
            last_note = time.monotonic()
        yield block


def map_blocks(function: Callable[[Block], Result], path: Path, style: TextOptions) -> Iterator[Result]:
    blocks = _blocks_with_progress(path, style)
    first = list(islice(blocks, _BLOCKS_WORTH_WORKERS))
    if len(first) < _BLOCKS_WORTH_WORKERS:
        yield from map(function, first)
        return

    import joblib

    from rnnlm.launch.workers import parallel

    blocks = chain(first, blocks)
    with parallel() as pool:
        # In rounds, because joblib would otherwise keep results for as long as the caller is busy.
        while some := list(islice(blocks, 4 * usable_cores())):
            yield from pool(joblib.delayed(function)(block) for block in some)
