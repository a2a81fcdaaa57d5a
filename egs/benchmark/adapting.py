"""The part that adapts `quick`, and Kaldi's model if there is one, from the Penn Treebank's news to the Gospels."""

import math
import shutil
from pathlib import Path

import kaldi_recipe
import numpy as np
import texts
from parts import Benchmark
from tables import Figures, cells, markdown

import rnnlm
from rnnlm.formats.symbols import EOS
from rnnlm.text.counts import count_words
from rnnlm.workdir.layout import WorkDir


def _perplexities(scores: list[float], is_new: list[bool]) -> Figures:
    return {"dev": math.exp(-np.mean(scores)), "new_words": math.exp(-np.mean(scores, where=is_new))}


def measure(benchmark: Benchmark) -> Figures:
    def run(*arguments: object) -> float:
        return benchmark.rnnlm(*arguments).seconds

    out, old, ptb_dev = (
        benchmark.out,
        benchmark.trained(benchmark.data / "text", "quick").path,
        benchmark.data / "text/dev.txt",
    )
    text, folder = out / "gospels.txt", out / "adapting"
    text.write_text(texts.gospels(out / "packages"), encoding="ascii")
    shutil.rmtree(folder, ignore_errors=True)
    tuned = WorkDir(folder / "fine-tuned")
    preparations: dict[str, list[object]] = {
        "fine-tuned": ["--init-from", old, "--min-count", 2],
        "fine-tuned with `--old-share 0.3`": ["--init-from", old, "--min-count", 2, "--old-share", 0.3],
        "`quick` on the new text alone": ["--vocab", tuned.config.words],
    }
    if kaldis := kaldi_recipe.trained(benchmark):
        from_kaldi = ["--init-from", kaldis.path, "--vocab", tuned.config.words]
        preparations["Kaldi's model, fine-tuned"] = from_kaldi
        preparations["Kaldi's model, with `--old-share 0.3`"] = [*from_kaldi, "--old-share", 0.3]

    def prepare_and_train(name: str, source: Path, *options: object) -> float:
        return run("prepare", *options, source, folder / name) + run("train", "--use-gpu", "false", folder / name)

    seconds = {name: prepare_and_train(name, text, *options) for name, options in preparations.items()}
    train = tuned.held_out / text.name

    both, weights = folder / "both", folder / "weights.txt"
    shutil.copytree(tuned.held_out, both)
    shutil.copy(benchmark.data / "text/ptb.txt", both)
    weights.write_text(benchmark.rnnlm("weigh", both).output, encoding="utf-8")
    weightings: dict[str, list[object]] = {
        "`quick` on both texts": [],
        "`quick` on both, weighted by `weigh`": ["--data-weights", weights],
    }
    for name, options in weightings.items():
        seconds[name] = prepare_and_train(name, both, "--vocab", tuned.config.words, *options)

    changes: dict[str, list[object]] = {"`change-vocab`": [], "`change-vocab --text`": ["--text", train]}
    seconds = {
        name: run("change-vocab", *options, tuned.config.words, old, folder / name) for name, options in changes.items()
    } | seconds

    dev, news = ((path.read_text(encoding="utf-8").splitlines()) for path in (tuned.held_out / "dev.txt", ptb_dev))
    before, after = rnnlm.load(old), rnnlm.load(tuned.path)
    as_unknown = [one for line in dev for one in before.word_scores(line)]
    is_new = [one.is_unknown and one.word in after for one in as_unknown]
    # The unknown word's probability is shared between the new words and what is still unknown.
    counts = {word: count for word, count in count_words(train).items() if word not in before and word != EOS}
    added = {word: count for word, count in counts.items() if word in after}
    rest = sum(counts.values()) - sum(added.values())
    shares = {
        "new words as `<unk>`, in equal shares": lambda word: 1 / (len(added) + 1),
        "new words as `<unk>`, shared by frequency": lambda word: added.get(word, rest) / sum(counts.values()),
    }
    rows = {
        name: _perplexities([one.score + one.is_unknown * math.log(share(one.word)) for one in as_unknown], is_new)
        | {"old_dev": before.perplexity(news)}
        for name, share in shares.items()
    }
    for name in seconds:
        model = rnnlm.load(folder / name)
        rows[name] = _perplexities([one.score for line in dev for one in model.word_scores(line)], is_new)
        rows[name] |= {"old_dev": model.perplexity(news), "seconds": seconds[name]}
    return {"new_words": len(added), "share_of_dev": float(np.mean(is_new)), "rows": rows}


def table(figures: Figures) -> str:
    layouts = {"dev": ".1f", "new_words": ",.0f", "old_dev": ",.1f", "seconds": ".0f"}
    rows = [[name, *cells(one, **layouts)] for name, one in figures["rows"].items()]
    return (
        markdown("model | the Gospels' dev | its new words alone | PTB dev | seconds", rows)
        + f"\n\nThere are {figures['new_words']:,} new words, which are {figures['share_of_dev']:.0%} of dev."
    )
