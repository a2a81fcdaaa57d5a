"""Steady training speed of Kaldi's networks with Kaldi's method, on both sides."""

import shutil
import statistics

import kaldi_recipe as kaldi
from measuring import RNNLM, SECONDS_OF_STEADY_SPEED, flops_per_word, matmul_limit, spread, steady_speed
from parts import Benchmark
from tables import Figures, markdown, speed_cells

from rnnlm.workdir.layout import WorkDir


def measure(benchmark: Benchmark) -> Figures:
    figures, limit = {}, matmul_limit()
    for network in kaldi.NETWORKS:
        ours = WorkDir(benchmark.out / f"ours_{network}")
        shutil.rmtree(ours.path, ignore_errors=True)
        kaldi.prepare(benchmark.data / "text", network, ours.path)
        command = [*RNNLM, "train", "--use-gpu", "false", "--num-epochs", kaldi.EPOCHS, ours.path]
        kaldi_speeds, our_speeds = [], []
        for _ in range(benchmark.runs):
            kaldi_speeds.append(kaldi.speed(benchmark, network, kaldi.best_threads(benchmark, network)))
            our_speeds.append(steady_speed(command, benchmark.log, ours.train_log(0, 1), SECONDS_OF_STEADY_SPEED)[0])
        figures[network] = {
            "kaldi": spread(kaldi_speeds),
            "kaldi_threads": kaldi.best_threads(benchmark, network),
            "ours": spread(our_speeds),
            "share_of_limit": statistics.median(our_speeds) * flops_per_word(ours.path) / limit,
        }
    return figures


def table(figures: Figures) -> str:
    rows = [[name, *speed_cells(one), f"{one['share_of_limit']:.0%}"] for name, one in figures.items()]
    return markdown("network | Kaldi, words/s | its threads | ours, words/s | ratio | share of the limit", rows)
