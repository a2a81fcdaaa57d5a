"""Progress of work that goes through named steps."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Never

from tqdm import tqdm

_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bars:
    def __init__(self) -> None:
        self._step: str | None = None
        self._bar: tqdm[Never] | None = None

    def show(self, step: str, share: float) -> None:
        if step != self._step:
            self.close()
            self._step = step
            if sys.stderr.isatty():
                self._bar = tqdm(desc=step, total=1, bar_format=_BAR_FORMAT)
            else:
                print(f"{step}...", file=sys.stderr, flush=True)
        if self._bar is not None:
            self._bar.update(share - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float], None]]:
    """Gives a function of a step's name and the share of it that is done. In a log, each step is one line."""
    bars = _Bars()
    try:
        yield bars.show
    finally:
        bars.close()
