"""What more cores than this machine has should give, from the measured time of each task of a training step."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import itemgetter

import torch
from parts import Benchmark
from tables import Figures, markdown

from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.storage import load_model
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.adaptive import AdaptiveMethod
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import Chore, Result, Team, team_of
from rnnlm.options.training import train_options
from rnnlm.trainer.history import read_history
from rnnlm.workdir.layout import WorkDir

_CORES = 1, 2, 4, 8, 16
_STEPS, _ROUNDS = 4, 9


@dataclass(frozen=True)
class _ImaginedTeam(Team):
    """Runs the tasks in turn, and notes the seconds that so many threads would have saved."""

    savings: list[float] = field(default_factory=list)

    def run(
        self, tasks: Sequence[Callable[[], Result]], left_over: Callable[[Result], Iterable[Chore]] | None = None
    ) -> list[Result]:
        results: list[Result] = []
        ends, durations = [0.0] * self.size, []  # when each thread is free

        def deal(task: Callable[[], object], ready_at: float) -> float:
            started = time.perf_counter()
            task()
            durations.append(time.perf_counter() - started)
            thread = ends.index(min(ends))
            ends[thread] = max(ends[thread], ready_at) + durations[-1]
            return ends[thread]

        def keep_result(task: Callable[[], Result]) -> None:
            results.append(task())

        ends_of_tasks = [deal(partial(keep_result, task), 0) for task in tasks]
        for result, ended in sorted(zip(results, ends_of_tasks), key=itemgetter(1)):
            for chore in left_over(result) if left_over else ():
                deal(chore, ended)
        self.savings.append(sum(durations) - max(ends))
        return results


def _seconds_of_steps(work: WorkDir, cores: int) -> float:
    options, team = train_options(read_history(work).stored), _ImaginedTeam(cores)
    learner = Learner.of(load_model(work, 0), torch.device("cpu"), 0, ProcessGroup(), team)
    method = AdaptiveMethod(learner, options, OptimizerState(options.optimizer), num_jobs=1)
    egs = islice(EgStream(work, options, Shard(1, 0, 1), method.layout), _STEPS)
    batches = list(map(BatchMaker(learner.embedding), egs))
    started = time.perf_counter()
    for batch in batches:
        method.step(batch, options.final_effective_lrate)
    return time.perf_counter() - started - sum(team.savings)


def measure(benchmark: Benchmark) -> Figures:
    figures = {}
    for preset in benchmark.presets:
        work = benchmark.prepare("cores", "--preset", preset, benchmark.data / "text")
        with team_of(1):
            rounds = [[_seconds_of_steps(work, cores) for cores in _CORES] for _ in range(_ROUNDS)]
        # Within a round, since the machine's speed drifts.
        gains = [[seconds[0] / one for one in seconds] for seconds in rounds]
        figures[preset] = list(map(statistics.median, zip(*gains)))
    return figures


def table(figures: Figures) -> str:
    rows = [[f"`{preset}`", *(f"{gain:.1f}" for gain in gains[1:])] for preset, gains in figures.items()]
    return markdown(
        " | ".join(["estimated speed of a step, over one core's", *(f"{n} cores" for n in _CORES[1:])]), rows
    )
