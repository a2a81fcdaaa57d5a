"""A bar on a terminal, plain lines elsewhere. It follows the jobs' logs, so it works wherever they run."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from rnnlm.formats.job_log import read_progress
from rnnlm.trainer.plan import Stage

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_BETWEEN_LINES = 30


def _size(stage: Stage) -> float:
    return float(stage.passes * len(stage.readings))


class Progress:
    def __init__(self, stages: list[Stage], num_iters: int) -> None:
        self._num_iters = num_iters
        self._total = sum(map(_size, stages))
        self._done = 0.0
        self._words = 0
        self._started = self._printed = time.monotonic()
        self.is_bar = sys.stderr.isatty()
        self._bar = tqdm(
            total=self._total, disable=not self.is_bar, leave=False, bar_format="{percentage:3.0f}%|{bar}| {desc}"
        )

    def close(self) -> None:
        self._bar.close()

    def _pace(self, done: float, words: int) -> str:
        seconds = time.monotonic() - self._started
        left = tqdm.format_interval(seconds * max(0, self._total - done) / done)
        return f"{words / seconds:,.0f} words/s, {left} left"

    def _line(self, text: str) -> None:
        self._printed = time.monotonic()
        tqdm.write(text, file=sys.stderr)

    @contextmanager
    def following(self, stage: Stage, logs: list[Path]) -> Iterator[None]:
        stop = threading.Event()

        def follow() -> None:
            while not stop.wait(_SECONDS_BETWEEN_LOOKS):
                if reports := list(filter(None, map(read_progress, logs))):
                    done = self._done + float(stage.passes) * sum(words / total for words, total, _ in reports)
                    pace = self._pace(done, self._words + sum(words for words, _, _ in reports))
                    text = f"iteration {stage.number + 1}/{self._num_iters}, perplexity {reports[0][2]:.1f}, {pace}"
                    self._bar.n = min(done, self._total)
                    self._bar.set_description_str(text)
                    if not self.is_bar and time.monotonic() > self._printed + _SECONDS_BETWEEN_LINES:
                        self._line(f"{done / self._total:.0%} {text}")

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def finished(self, stage: Stage, words: int, summary: str) -> None:
        self._done += _size(stage)
        self._words += words
        self._line(f"Model {stage.number + 1}/{self._num_iters}: {summary}, {self._pace(self._done, self._words)}")
