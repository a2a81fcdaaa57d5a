"""The threads of one job. Each takes whole tasks, such as some rows of a minibatch or the update of one matrix.

A step's matrices are too small for torch to split one operation among cores. Its threads also spin while they wait,
which on a busy machine makes them slower than a single one. A team meets only a few times in a step, and sleeps.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from queue import SimpleQueue
from typing import TypeVar

import torch

Result = TypeVar("Result")
Chore = Callable[[], None]


@dataclass(frozen=True)
class Team:
    """By default the calling thread alone."""

    size: int = 1
    helpers: ThreadPoolExecutor | None = None

    def run(
        self, tasks: Sequence[Callable[[], Result]], left_over: Callable[[Result], Iterable[Chore]] | None = None
    ) -> list[Result]:
        """Their results, in order. Whoever is free takes the next, so no task may write what another reads.

        A task may leave chores, which `left_over` finds in its result. They too go to whoever is free, so a quick core
        relieves a slow one. All are done when this returns.
        """
        waiting, results, num_ended = enumerate(tasks), {}, count(1)
        chores: SimpleQueue[Chore | None] = SimpleQueue()  # None follows the last.
        is_grad_enabled = torch.is_grad_enabled()  # Each thread has a setting of its own.

        def take_tasks() -> None:
            for number, task in waiting:
                results[number] = task()
                for chore in left_over(results[number]) if left_over else ():
                    chores.put(chore)
                if next(num_ended) == len(tasks):
                    chores.put(None)

        def work() -> None:
            try:
                with torch.set_grad_enabled(is_grad_enabled):
                    take_tasks()
                    while left_over and tasks and (chore := chores.get()):
                        chore()
            finally:
                chores.put(None)  # for the next thread, also after an error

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
