"""Timing whole commands, steady speed, and the machine's limit."""

import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rnnlm.batches.stream import EgStream, Shard
from rnnlm.cores import usable_cores
from rnnlm.model.storage import load_model
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.optimizers.precision import choose_precision
from rnnlm.optimization.team import team_of
from rnnlm.options.training import train_options
from rnnlm.trainer.history import read_history
from rnnlm.workdir.layout import WorkDir

Command = Sequence[object]
RNNLM = [sys.executable, "-P", "-m", "rnnlm"]
# Kaldi's preconditioners learn at every one of a job's first 11 minibatches, which makes those slower.
_WARM_UP_WORDS = 45_000
SECONDS_OF_STEADY_SPEED = 8
# A process inherits the peak memory of the one that starts it, so a small one stands between us and the command.
_REPORT_PEAK = """\
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\nPeak kB:", usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # peak resident memory of the largest process
    output: str


def _start(command: Command, log: Path, threads: int | None) -> subprocess.Popen[bytes]:
    limits = (
        dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RNNLM_NUM_THREADS"), str(threads)) if threads else {}
    )
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as errors:
        arguments = list(map(str, command))
        return subprocess.Popen(
            arguments, stdout=subprocess.PIPE, stderr=errors, env=os.environ | limits, start_new_session=True
        )


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def timed(command: Command, log: Path, threads: int | None = None) -> Timing:
    start = time.perf_counter()
    process = _start([sys.executable, "-S", "-c", _REPORT_PEAK, *command], log, threads)
    try:
        output = process.stdout.read() if process.stdout else b""
        status = process.wait()
        seconds = time.perf_counter() - start
    finally:
        _stop(process)
    if status:
        sys.exit(f"A command failed; see {log}.")
    return Timing(seconds, int(log.read_bytes().split()[-1]) / 1024, output.decode())


def steady_speed(
    command: Command, log: Path, watched: Path, seconds: float, threads: int | None = None
) -> tuple[float, float]:
    """Words/s of a trainer, Kaldi's or ours, after it has warmed up; and its peak megabytes. It is then stopped."""
    watched.unlink(missing_ok=True)
    process = _start(command, log, threads)
    reports: dict[float, float] = {}  # words -> when first seen
    try:
        while len(reports) < 2 or max(reports.values()) - min(reports.values()) < seconds:
            if process.poll() is not None:
                sys.exit(f"The trainer ended before it could be measured; see {log}.")
            text = watched.read_text(encoding="utf-8", errors="replace") if watched.exists() else ""
            ours = [float(words) for words in re.findall(r"Trained on (\d+) of", text)]
            words = max(ours, default=sum(map(float, re.findall(r"Objf for minibatches .* over (\S+) words", text))))
            if words > _WARM_UP_WORDS:
                reports.setdefault(words, time.perf_counter())
            time.sleep(0.05)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8"))
    finally:
        _stop(process)
    return (max(reports) - min(reports)) / (max(reports.values()) - min(reports.values())), int(peak[0]) / 1024


def lmplz_command(order: int, text: Path, arpa: Path) -> Command:
    if shutil.which("lmplz") is None:
        sys.exit("KenLM's lmplz is not on PATH; docs/benchmarks.md says how to build it.")
    options = ["-o", order, "--discount_fallback", "-S", "1G", "-T", f"{text.parent}/"]
    return ["lmplz", *options, "--text", text, "--arpa", arpa]


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values), "runs": len(values)}


def training_precision() -> str:
    precision = choose_precision(True, torch.device("cpu"), None)
    return "int16" if precision.uses_kernels else str(precision.product_type).removeprefix("torch.")


def matmul_limit() -> float:
    """The best FLOP/s of a large product on all cores, in the precision that training uses here."""
    precision, cores = choose_precision(True, torch.device("cpu"), None), usable_cores()
    left, right = (torch.ones(shape, dtype=precision.product_type) for shape in ((4096, 512), (512, 1024)))
    # In float32, NumPy's is often the quickest.
    products = partial(precision.product, left, right), partial(np.matmul, left.float().numpy(), right.float().numpy())
    with team_of(cores) as team, threadpool_limits(1):
        runs = [partial(team.run, [product] * cores) for product in products]
        seconds = min(min(timeit.repeat(run, number=1, repeat=40)) for run in runs)
    return cores * 2 * left.numel() * right.shape[1] / seconds


def flops_per_word(directory: Path) -> float:
    """Of the network and the sampled scores, forwards and backwards, padding included; not of the optimiser."""
    work = WorkDir(directory)
    model = load_model(work, 0)
    weights = model.size - model.table.size
    options = train_options(read_history(work).stored)
    layout = METHODS[options.optimizer].layout
    flops = words = 0
    for eg in islice(EgStream(work, options, Shard(1, 0, 1), layout), 20):
        assert eg.samples
        flops += 6 * eg.minibatch.inputs.size * (weights + eg.samples.words.shape[1] * model.table.shape[1])
        words += int(np.count_nonzero(eg.minibatch.weights))
    return flops / words
