"""What a second core gains, what a busy machine costs, and what an earlier commit took."""

import io
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import more_cores
from measuring import RNNLM, Command, spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

_ROOT = Path(__file__).resolve().parents[2]
_TORCHRUN = [sys.executable, "-P", "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
_ON_CPU = "--use-gpu", "false"


def _ratios(runs: int, first: Callable[[], float], others: dict[str, Callable[[], float]]) -> Figures:
    """Of the first's seconds to each other's, by name. They take turns, since a shared machine's speed drifts."""
    firsts, *columns = zip(*([run() for run in (first, *others.values())] for _ in range(runs)))
    return {
        name: {
            "first": spread(firsts),
            "second": spread(seconds),
            "ratio": spread([one / other for one, other in zip(firsts, seconds)]),
        }
        for name, seconds in zip(others, columns)
    }


def _prepare_and_train(benchmark: Benchmark, start: Command, name: str, preset: str, *train_options: object) -> float:
    """`start` stands for the word `rnnlm`."""
    folder, log = benchmark.out / name, benchmark.out / f"{name}.log"
    shutil.rmtree(folder, ignore_errors=True)
    commands = ["prepare", "--preset", preset, benchmark.data / "text"], ["train", *_ON_CPU, *train_options]
    return sum(timed([*start, *command, folder], log).seconds for command in commands)


def _seconds_per_run_on_every_core(benchmark: Benchmark) -> float:
    """Each core has a run of its own. No sharing of one run can beat that, since cores slow each other down."""

    def run_on(core: int) -> float:
        return _prepare_and_train(benchmark, ["taskset", "-c", core, *RNNLM], f"core_{core}", "quick")

    cores = os.sched_getaffinity(0)
    with ThreadPoolExecutor(len(cores)) as pool:
        return statistics.harmonic_mean(pool.map(run_on, cores)) / len(cores)


def _train_a_copy(benchmark: Benchmark, prepared: Path, command: Command, threads: int | None = None) -> float:
    """A directory keeps the options of its last call, so a run on one thread would pass that on to the next."""
    folder = benchmark.out / "cores"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(prepared, folder)
    return timed([*command, folder], benchmark.log, threads).seconds


def _earlier_rnnlm(benchmark: Benchmark, commit: str) -> Command:
    archive = subprocess.run(["git", "archive", commit, "rnnlm"], cwd=_ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(benchmark.out / "earlier", filter="data")
    return ["env", f"PYTHONPATH={benchmark.out / 'earlier'}", *RNNLM]


def _gains(benchmark: Benchmark, prepared: Path) -> Figures:
    def ours(preset: str = "quick", *options: object, start: Command = RNNLM) -> Callable[[], float]:
        return lambda: _prepare_and_train(benchmark, start, "cores", preset, *options)

    def training(*command: object) -> Callable[[], float]:
        return partial(_train_a_copy, benchmark, prepared, [*command, *_ON_CPU])

    one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), *RNNLM]
    on_every_core = partial(_seconds_per_run_on_every_core, benchmark)
    against: dict[str, Callable[[], float]] = {
        "`quick`: one core, against all": ours(),
        "the same, against a run's share of the time when each core has one": on_every_core,
    }
    rows = _ratios(benchmark.runs, ours(start=one_core), against)
    torchrun = *_TORCHRUN, "--nproc-per-node", 2, "-m", "rnnlm.train"
    against = {
        "its `train`: one core, against torchrun with two processes": training(*torchrun),
        "the same, with `--num-threads 1`": training(*torchrun, "--num-threads", 1),
    }
    rows |= _ratios(benchmark.runs, training(*one_core, "train"), against)
    if benchmark.against:
        earlier, first_epoch = _earlier_rnnlm(benchmark, benchmark.against), ("base", "--stop-stage", 3)
        against = {f"`quick`: commit {benchmark.against}, against this": ours()}
        rows |= _ratios(benchmark.runs, ours(start=earlier), against)
        against = {"the same for the first epoch of `base`": ours(*first_epoch)}
        rows |= _ratios(1, ours(*first_epoch, start=earlier), against)
    return rows


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _losses(benchmark: Benchmark, prepared: Path) -> Figures:
    def training(*command: object) -> Callable[[int | None], float]:
        return partial(_train_a_copy, benchmark, prepared, command)

    def scoring(*arguments: object) -> Callable[[int | None], float]:
        return lambda threads: timed([*RNNLM, *arguments], benchmark.log, threads).seconds

    quick = benchmark.trained(benchmark.data / "text", "quick").path
    library_call = "import sys, rnnlm; rnnlm.train(sys.argv[1], use_gpu=False, stop_stage=0)"
    with_threads = {
        "an iteration of `train`": training(*RNNLM, "train", *_ON_CPU, "--stop-stage", 0),
        "the same by `rnnlm.train()`": training(sys.executable, "-P", "-c", library_call),
        "`perplexity --context true`": scoring("perplexity", "--context", "true", quick, benchmark.data / "test.txt"),
    }
    if lattices := benchmark.lattices:
        folders = lattices / "lang", quick, lattices / "dev", benchmark.out / "rescored"
        with_threads["`rescore-lattices`"] = scoring("rescore-lattices", *folders)

    rows: Figures = {}
    with _busy_process():
        for name, run in with_threads.items():
            rows |= _ratios(benchmark.runs, partial(run, None), {name: partial(run, 1)})
    return rows


def measure(benchmark: Benchmark) -> Figures:
    prepared = benchmark.prepare("prepared", benchmark.data / "text").path
    return {
        "gains": _gains(benchmark, prepared),
        "losses": _losses(benchmark, prepared),
        "more_cores": more_cores.measure(benchmark),
    }


def table(figures: Figures) -> str:
    def rows(of: Figures) -> list[list[str]]:
        return [
            [name, f"{one['first']['median']:.1f}", f"{one['second']['median']:.1f}", with_range(one["ratio"], ".2f")]
            for name, one in of.items()
        ]

    tables = [
        markdown("on an idle machine | seconds | against | ratio", rows(figures["gains"])),
        markdown("beside a busy process | seconds, by default | on one thread | ratio", rows(figures["losses"])),
        more_cores.table(figures["more_cores"]),
    ]
    return "\n\n".join(tables)
