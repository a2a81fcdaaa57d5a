"""The threads of one job. Each takes whole tasks, such as some rows of a minibatch or the update of one matrix.

A step's matrices are too small for torch to split one operation among cores. Its threads also spin while they wait,
which on a busy machine makes them slower than a single one. A team meets only a few times in a step, and sleeps.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

Result = TypeVar("Result")


@dataclass(frozen=True)
class Team:
    """By default the calling thread alone."""

    size: int = 1
    helpers: ThreadPoolExecutor | None = None

    def run(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Their results, in order. Whoever is free takes the next, so no task may write what another reads."""
        waiting, results = enumerate(tasks), {}
        is_grad_enabled = torch.is_grad_enabled()  # Each thread has a setting of its own.

        def work() -> None:
            with torch.set_grad_enabled(is_grad_enabled):
                for number, task in waiting:
                    results[number] = task()

        helping = [self.helpers.submit(work) for _ in range(min(self.size, len(tasks)) - 1) if self.helpers]
        try:
            work()
        finally:
            for helper in helping:
                if not helper.cancel():  # One that has not got a core yet is not waited for.
                    helper.result()
        return [results[number] for number in range(len(tasks))]


@contextmanager
def team_of(size: int) -> Iterator[Team]:
    """Meanwhile each of torch's operations keeps to the thread that calls it."""
    previous = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(max(1, size - 1), "team", torch.set_num_threads, (1,)) as helpers:
            yield Team(size, helpers)
    finally:
        torch.set_num_threads(previous)
