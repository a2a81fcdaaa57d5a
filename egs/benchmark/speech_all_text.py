"""`dev_other`, with `quick` and KenLM's 4-gram trained on all 12.6 million words of the novels."""

from parts import Benchmark
from speech_folds import comparison, comparison_table, dev_set, kenlm_rows, plain_text, two_fold
from tables import Figures


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    dev, text = dev_set(benchmark), plain_text(benchmark, "novels_all", ["novels_2m", "novels_rest"])
    quick = benchmark.trained(text, "speech_all_quick").path
    _, rows = kenlm_rows(benchmark, text, quick, dev)
    of_quick = two_fold(benchmark, "all_quick", [quick], dev=dev)
    of_quick["training_seconds"] = benchmark.training_figures("speech_all_quick")["seconds"]
    return comparison(benchmark, dev, rows | {"`quick`": of_quick})


def table(figures: Figures) -> str:
    return comparison_table(figures)
