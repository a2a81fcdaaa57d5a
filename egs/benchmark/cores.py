"""What a second core gains, what a busy machine costs, and what an earlier commit took."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import more_cores
from measuring import RNNLM, Command, spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

_ROOT = Path(__file__).resolve().parents[2]
_TORCHRUN = [sys.executable, "-P", "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
_ON_CPU = "--use-gpu", "false"


def _ratios(runs: int, first: Callable[[], float], second: Callable[[], float]) -> Figures:
    """Of their seconds. They take turns, since a shared machine's speed drifts."""
    pairs = [(first(), second()) for _ in range(runs)]
    firsts, seconds = zip(*pairs)
    return {"first": spread(firsts), "second": spread(seconds), "ratio": spread([one / other for one, other in pairs])}


def _prepare_and_train(benchmark: Benchmark, start: Command, preset: str, *train_options: object) -> float:
    """`start` stands for the word `rnnlm`."""
    folder = benchmark.out / "cores"
    shutil.rmtree(folder, ignore_errors=True)
    commands = ["prepare", "--preset", preset, benchmark.data / "text"], ["train", *_ON_CPU, *train_options]
    return sum(timed([*start, *command, folder], benchmark.log).seconds for command in commands)


def _earlier_rnnlm(benchmark: Benchmark, commit: str) -> Command:
    archive = subprocess.run(["git", "archive", commit, "rnnlm"], cwd=_ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(benchmark.out / "earlier", filter="data")
    return ["env", f"PYTHONPATH={benchmark.out / 'earlier'}", *RNNLM]


def _gains(benchmark: Benchmark) -> Figures:
    def ours(preset: str = "quick", *options: object, start: Command = RNNLM) -> Callable[[], float]:
        return lambda: _prepare_and_train(benchmark, start, preset, *options)

    def again(*start: object) -> Callable[[], float]:
        return lambda: timed([*start, *_ON_CPU, "--stage", 0, benchmark.out / "cores"], benchmark.log).seconds

    one_core = ["taskset", "-c", min(os.sched_getaffinity(0)), *RNNLM]
    rows = {"`quick`: one core, against all": _ratios(benchmark.runs, ours(start=one_core), ours())}
    torchrun = *_TORCHRUN, "--nproc-per-node", 2, "-m", "rnnlm.train"
    for name, options in (
        ("against torchrun with two processes", ()),
        ("against that with `--num-threads 1`", ("--num-threads", 1)),
    ):
        rows[f"its `train`: one core, {name}"] = _ratios(1, again(*one_core, "train"), again(*torchrun, *options))
    if benchmark.against:
        earlier, first_epoch = _earlier_rnnlm(benchmark, benchmark.against), ("base", "--stop-stage", 3)
        rows[f"`quick`: commit {benchmark.against}, against this"] = _ratios(
            benchmark.runs, ours(start=earlier), ours()
        )
        rows["the same for the first epoch of `base`"] = _ratios(
            1, ours(*first_epoch, start=earlier), ours(*first_epoch)
        )
    return rows


@contextmanager
def _busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def _losses(benchmark: Benchmark) -> Figures:
    quick = benchmark.trained(benchmark.data / "text", "quick").path
    folder = benchmark.prepare("cores", benchmark.data / "text").path
    library_call = "import sys, rnnlm; rnnlm.train(sys.argv[1], use_gpu=False, stage=0, stop_stage=0)"
    commands: dict[str, Command] = {
        "an iteration of `train`": [*RNNLM, "train", *_ON_CPU, "--stage", 0, "--stop-stage", 0, folder],
        "the same by `rnnlm.train()`": [sys.executable, "-P", "-c", library_call, folder],
        "`perplexity --context true`": [*RNNLM, "perplexity", "--context", "true", quick, benchmark.data / "test.txt"],
    }
    if lattices := benchmark.lattices:
        folders = lattices / "lang", quick, lattices / "dev", benchmark.out / "rescored"
        commands["`rescore-lattices`"] = [*RNNLM, "rescore-lattices", *folders]

    def with_threads(command: Command, threads: int | None) -> Callable[[], float]:
        return lambda: timed(command, benchmark.log, threads).seconds

    with _busy_process():
        return {
            name: _ratios(benchmark.runs, with_threads(command, None), with_threads(command, 1))
            for name, command in commands.items()
        }


def measure(benchmark: Benchmark) -> Figures:
    return {"gains": _gains(benchmark), "losses": _losses(benchmark), "more_cores": more_cores.measure(benchmark)}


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
