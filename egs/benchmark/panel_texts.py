"""The panel of texts: the default model's dev perplexity on unlike texts, beside the best of KenLM's n-grams.

No default of training changes without it.
"""

import lzma
from pathlib import Path

import texts
from measuring import lmplz_command, spread, timed
from panel_speech import TEXTS, trained_model
from parts import Benchmark
from tables import Figures, markdown, with_range

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_rows
from rnnlm.workdir.inputs import load_split_counts
from rnnlm.workdir.layout import WorkDir

_ORDERS = range(2, 7)


def _sentences_of_ids(paths: list[Path]) -> list[str]:
    """So that KenLM has the same vocabulary, with the unknown word as a word like any other."""
    return [" ".join(fields[1:]) for path in paths for _, fields in read_rows(path)]


def _best_ngram(benchmark: Benchmark, work: WorkDir) -> Figures:
    import kenlm

    training = _sentences_of_ids([work.splits.split(number + 1) for number in range(load_split_counts(work)[0])])
    dev, text, arpa = _sentences_of_ids([work.splits.dev]), benchmark.out / "ids.txt", benchmark.out / "ids.arpa"
    write_lines(text, training)
    perplexities = {}
    for order in _ORDERS:
        timed(lmplz_command(order, text, arpa), benchmark.log)
        model = kenlm.Model(str(arpa))
        perplexities[order] = 10 ** -(sum(map(model.score, dev)) / sum(len(line.split()) + 1 for line in dev))
    best = min(perplexities, key=perplexities.__getitem__)
    return {"words": sum(len(line.split()) for line in training), "order": best, "ngram": perplexities[best]}


def _row(benchmark: Benchmark, models: list[Path]) -> Figures:
    runs = [benchmark.training_figures(model.name) for model in models]
    ours = {key: spread([run[key] for run in runs]) for key in ("dev", "log_normalizer_rms")}
    return _best_ngram(benchmark, WorkDir(models[0])) | ours


def measure(benchmark: Benchmark) -> Figures:
    packages, seeds = benchmark.out / "packages", range(benchmark.runs)
    gospels = texts.gospels(packages)
    contents = {
        "seven answers to a menu": texts.menu_answers(),
        "strings of digits": texts.digit_strings(),
        "commands": lzma.decompress(Path(__file__).with_name("commands.txt.xz").read_bytes()).decode(),
        "a part of the Gospels": texts.first_words(gospels, 11_000),
        "Russian sayings": texts.first_words(texts.sayings(packages, "ru", "*.u8"), 15_000),
        "German quotations": texts.first_words(texts.sayings(packages, "de", "zitate"), 40_000),
        "the Gospels": gospels,
    }
    paths = {name: benchmark.out / f"text_{number}.txt" for number, name in enumerate(contents)}
    for name, path in paths.items():
        path.write_text(contents[name], encoding="utf-8")
    figures = {}
    for name, path in (paths | {"the Penn Treebank": benchmark.data / "text"}).items():
        models = [benchmark.trained(path, f"panel_{path.stem}_{seed}", seed=seed).path for seed in seeds]
        figures[name] = _row(benchmark, models)
    if benchmark.speech:
        for text in TEXTS:
            figures[text] = _row(benchmark, [trained_model(benchmark, text, seed) for seed in seeds])
    return dict(sorted(figures.items(), key=lambda item: item[1]["words"]))


def table(figures: Figures) -> str:
    rows = [
        [
            name,
            f"{one['words']:,}",
            f"{one['ngram']:.2f} ({one['order']}-gram)",
            with_range(one["dev"], ".2f"),
            f"{one['dev']['median'] / one['ngram']:.2f}",
            f"{one['log_normalizer_rms']['max']:.2f}",
        ]
        for name, one in figures.items()
    ]
    return markdown("text | words | KenLM's best | `quick` | ratio | highest rms of ln Z", rows)
