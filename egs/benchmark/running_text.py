"""What context gains in perplexity, on the Penn Treebank."""

import json
import statistics

import kaldi_recipe as kaldi
from parts import Benchmark
from tables import Figures, cells, markdown

_CONTEXT = "--context", "true"
_WAYS_TO_SCORE = {"fresh": (), "no_cache": (*_CONTEXT, "--cache-weight", 0), "context": _CONTEXT}


def _perplexities(benchmark: Benchmark, name: str, *prepare_options: str) -> Figures:
    model = benchmark.trained(benchmark.data / "text", name, *prepare_options).path

    def perplexity(text: str, *options: object) -> float:
        report = benchmark.rnnlm("perplexity", "--json", *options, model, benchmark.data / text).output
        return json.loads(report)["perplexity"]

    figures = {way: perplexity("text/dev.txt", *options) for way, options in _WAYS_TO_SCORE.items()}
    return figures | {"test": perplexity("test.txt", *_CONTEXT), "seconds": benchmark.training_figures(name)["seconds"]}


def _kaldi_seconds(benchmark: Benchmark) -> float:
    """Up to its best iteration, at its speed in this run."""
    threads = kaldi.best_threads(benchmark, "TDNN")
    speed = statistics.median(kaldi.speed(benchmark, "TDNN", threads) for _ in range(benchmark.runs))
    seconds, _ = kaldi.published_curve(speed)[-1]
    return seconds


def measure(benchmark: Benchmark) -> Figures:
    rows = {}
    for preset in benchmark.presets:
        rows[f"`{preset}`"] = _perplexities(benchmark, preset, "--preset", preset)
        rows[f"`{preset} --context true`"] = _perplexities(
            benchmark, f"{preset}_context", "--preset", preset, *_CONTEXT
        )
    return {"perplexity": rows, "kaldi_seconds": _kaldi_seconds(benchmark)}


def table(figures: Figures) -> str:
    layouts = dict.fromkeys([*_WAYS_TO_SCORE, "test"], ".1f")
    rows = [[name, *cells(row, **layouts, seconds=",.0f")] for name, row in figures["perplexity"].items()]
    header = "trained as | dev, each sentence alone | in context, no cache | in context | test, in context | seconds"
    kaldis_time = f"Kaldi's recipe needs {figures['kaldi_seconds']:,.0f} s, at its speed in this run."
    return f"{markdown(header, rows)}\n\n{kaldis_time}"
