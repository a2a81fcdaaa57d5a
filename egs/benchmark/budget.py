"""How well `prepare --budget` keeps to its time, on the Penn Treebank."""

from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.options.declaration import read_settings_file
from rnnlm.options.preparing import PrepareOptions
from rnnlm.workdir.layout import WorkDir

_BUDGETS = 30, 180  # seconds


def measure(benchmark: Benchmark) -> Figures:
    figures = {}
    for seconds in _BUDGETS:
        run = benchmark.train(benchmark.data / "text", "budget", "--budget", f"{seconds}s")
        choice = read_settings_file(PrepareOptions, WorkDir(benchmark.out / "budget").config.budget_conf)
        figures[f"{seconds}s"] = choice | {
            "seconds": run["seconds"],
            "off": run["seconds"] / seconds - 1,
            "dev": run["dev"],
        }
    return figures


def table(figures: Figures) -> str:
    rows = [
        [budget, *cells(one, preset="", dim="", num_epochs="", seconds=".0f", off="+.0%", dev=".1f")]
        for budget, one in figures.items()
    ]
    return markdown("budget | preset | width | epochs | seconds | against the budget | dev", rows)
