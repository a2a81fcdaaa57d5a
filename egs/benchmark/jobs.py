"""What parallel jobs cost in perplexity."""

from measuring import RNNLM, timed
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.workdir.records import read_record

_MERGES = ((1, "mean"), (2, "mean"), (2, "momentum"), (4, "mean"), (4, "momentum"))


def measure(benchmark: Benchmark) -> Figures:
    runs = []
    for count, average in _MERGES:
        work, _ = benchmark.prepare("jobs", "--words-per-split", 30_000, benchmark.data / "text")
        options = ["--num-epochs", 4, "--num-jobs-initial", count, "--num-jobs-final", count, "--average", average]
        timing = timed([*RNNLM, "train", "--use-gpu", "false", *options, work.path], benchmark.log)
        final = read_record(work.final_record) or {}
        runs.append({"jobs": count, "average": average, "dev": final["dev_perplexity"], "seconds": timing.seconds})
    return {"runs": runs}


def table(figures: Figures) -> str:
    alone = figures["runs"][0]["dev"]
    rows = [
        [*cells(one, jobs="", average="", dev=".1f"), f"{one['dev'] / alone - 1:+.1%}", f"{one['seconds']:.0f}"]
        for one in figures["runs"]
    ]
    return markdown("jobs | `--average` | dev | against one job | seconds", rows)
