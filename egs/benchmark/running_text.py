"""What context gains in perplexity, on the Penn Treebank."""

import json

from parts import Benchmark
from tables import Figures, cells, markdown

_CONTEXT = "--context", "true"
_WAYS_TO_SCORE = {"fresh": (), "no_cache": (*_CONTEXT, "--cache-weight", 0), "context": _CONTEXT}


def _perplexities(benchmark: Benchmark, name: str, *prepare_options: str) -> Figures:
    model = benchmark.trained(benchmark.data / "text", name, *prepare_options).path

    def perplexity(*options: object) -> float:
        report = benchmark.rnnlm("perplexity", "--json", *options, model, benchmark.data / "text/dev.txt").output
        return json.loads(report)["perplexity"]

    return {way: perplexity(*options) for way, options in _WAYS_TO_SCORE.items()}


def measure(benchmark: Benchmark) -> Figures:
    return {
        "`quick`": _perplexities(benchmark, "quick"),
        "`quick --context true`": _perplexities(benchmark, "quick_context", *_CONTEXT),
    }


def table(figures: Figures) -> str:
    rows = [[name, *cells(row, **dict.fromkeys(_WAYS_TO_SCORE, ".1f"))] for name, row in figures.items()]
    return markdown("dev perplexity | each sentence alone | in context, without the cache | in context", rows)
