"""Ways to get from `quick` of the Penn Treebank's news to a model of the Gospels."""

import shutil

import texts
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.workdir.layout import WorkDir


def measure(benchmark: Benchmark) -> Figures:
    old, text = benchmark.trained(benchmark.data / "text", "quick").path, benchmark.out / "gospels.txt"
    text.write_text(texts.gospels(benchmark.out / "packages"), encoding="ascii")
    fine_tuning = "--init-from", old, "--min-count", 2
    tuned = benchmark.trained(text, "fine_tuned", *fine_tuning)
    same_words = "--vocab", tuned.config.words

    both, weights, changed = benchmark.out / "both_texts", benchmark.out / "weights.txt", benchmark.out / "changed"
    for folder in (both, changed):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(tuned.held_out, both)
    shutil.copy(benchmark.data / "text/ptb.txt", both)
    weights.write_text(benchmark.rnnlm("weigh", both).output, encoding="utf-8")
    benchmark.rnnlm("change-vocab", "--text", tuned.held_out / text.name, tuned.config.words, old, changed)

    models = {
        "`change-vocab --text`, with no training": WorkDir(changed),
        "the new text alone": benchmark.trained(text, "new_alone", *same_words),
        "`--init-from`": tuned,
        "`--init-from` with `--old-share 0.3`": benchmark.trained(text, "old_share", *fine_tuning, "--old-share", 0.3),
        "both texts": benchmark.trained(both, "both", *same_words),
        "both, with the weights of `weigh`": benchmark.trained(both, "weighed", *same_words, "--data-weights", weights),
    }
    devs = {"new": tuned.held_out / "dev.txt", "old": benchmark.data / "text/dev.txt"}
    return {
        name: {key: benchmark.perplexity(model.path, dev)["perplexity"] for key, dev in devs.items()}
        for name, model in models.items()
    }


def table(figures: Figures) -> str:
    rows = [[name, *cells(one, new=".1f", old=",.0f")] for name, one in figures.items()]
    return markdown("dev perplexity | the Gospels | PTB", rows)
