"""The part that exports `quick` as a trigram, and judges it by KenLM's scorer and by rescoring real speech."""

import json
from pathlib import Path

import speech_folds
from parts import Benchmark
from tables import Figures, cells, markdown

_COUNTED = "Kneser-Ney"
_LARGE = 5_000_000


def _export(benchmark: Benchmark, model: Path, arpa: Path, *options: object) -> Figures:
    timing = benchmark.rnnlm("export-arpa", "--json", "--use-gpu", "false", *options, model, arpa)
    return {
        "ngrams": sum(json.loads(timing.output)["ngrams"]),
        "seconds": timing.seconds,
        "megabytes": timing.megabytes,
        "over_training": timing.seconds / benchmark.training_figures(model.name)["seconds"],
    }


def _kenlm_perplexity(arpa: Path, text: Path) -> float:
    import kenlm  # which the tests do without, as it takes minutes to compile

    model, lines = kenlm.Model(str(arpa)), text.read_text(encoding="utf-8").splitlines()
    return 10 ** (-sum(map(model.score, lines)) / sum(len(line.split()) + 1 for line in lines))


def _on_ptb(benchmark: Benchmark, arpa: Path) -> Figures:
    model = benchmark.trained(benchmark.data / "text", "quick").path

    def row(*options: object) -> Figures:
        figures = _export(benchmark, model, arpa, *options)
        figures["dev"] = _kenlm_perplexity(arpa, benchmark.data / "text/dev.txt")
        figures["test"] = _kenlm_perplexity(arpa, benchmark.data / "test.txt")
        return figures

    rows = {_COUNTED: row("--distil", "false")}
    rows["distilled, as many n-grams"] = row("--max-ngrams", rows[_COUNTED]["ngrams"])
    rows[f"distilled, `--max-ngrams {_LARGE}`"] = row("--max-ngrams", _LARGE)
    return rows


def _on_speech(benchmark: Benchmark, arpa: Path) -> Figures:
    model = benchmark.trained(speech_folds.speech_file(benchmark, "text/novels_2m.txt.xz"), "speech_quick").path
    dev = speech_folds.dev_set(benchmark)

    def row(name: str, *options: object) -> Figures:
        figures = _export(benchmark, model, arpa, *options)
        return figures | speech_folds.two_fold_of_ngram(benchmark, name, arpa, model, dev)

    return {_COUNTED: row("counted", "--distil", "false"), "distilled": row("distilled")}


def measure(benchmark: Benchmark) -> Figures:
    arpa = benchmark.out / "distilling.arpa"
    figures = {"ptb": _on_ptb(benchmark, arpa)}
    if benchmark.speech is not None:
        figures["speech"] = _on_speech(benchmark, arpa)
    arpa.unlink()
    return figures


def _table(rows: Figures, judged_by: str, header: str, **layouts: str) -> str:
    lines = []
    for name, row in rows.items():
        change = row[judged_by] / rows[_COUNTED][judged_by] - 1
        costs = cells(row, seconds=".0f", over_training=".2f", megabytes=",.0f")
        lines.append([name, f"{row['ngrams']:,}", f"{change:+.1%}", *cells(row, **layouts), *costs])
    return markdown(f"{header} | seconds | over the time to train | peak MB", lines)


def table(figures: Figures) -> str:
    header = "trigram of PTB | n-grams | dev, against Kneser-Ney | dev | test"
    tables = [_table(figures["ptb"], "dev", header, dev=".1f", test=".1f")]
    if "speech" in figures:
        header = "trigram of the novels | n-grams | WER, against Kneser-Ney | WER | gain on the first pass"
        tables.append(_table(figures["speech"], "wer", header, wer=".2f", gain=".2f"))
    return "\n\n".join(tables)
