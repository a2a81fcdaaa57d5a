"""Normalised scores of a text by `quick`, against `rnnlm-sentence-probs`."""

import joblib
import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, markdown, speed_cells

_KALDI_SENTENCES = 150


def measure(benchmark: Benchmark) -> Figures:
    work = benchmark.trained(benchmark.data / "text", "quick", "--preset", "quick")
    command, kaldi_words = kaldi.scoring_command(work, benchmark.data / "test.txt", _KALDI_SENTENCES)
    seconds = {threads: timed(command, benchmark.log, threads).seconds for threads in {1, joblib.cpu_count()}}
    threads, kaldi_speeds, our_speeds = min(seconds, key=seconds.__getitem__), [], []
    for _ in range(benchmark.runs):
        kaldi_speeds.append(kaldi_words / timed(command, benchmark.log, threads).seconds)
        ours = benchmark.rnnlm("score", work.path, benchmark.data / "test.txt")
        our_speeds.append(len(ours.output.split()) / ours.seconds)
    return {"kaldi": spread(kaldi_speeds), "kaldi_threads": threads, "ours": spread(our_speeds)}


def table(figures: Figures) -> str:
    return markdown(
        "`rnnlm-sentence-probs`, words/s | its threads | `rnnlm score`, words/s | ratio", [speed_cells(figures)]
    )
