"""From the benchmark's JSON to the tables and the plot of `docs/benchmarks.md`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Figures = dict[str, Any]


def _table(header: str, rows: list[list[str]]) -> str:
    lines = [header.split(" | "), ["---"] * len(header.split(" | ")), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _spread(values: Figures, layout: str = ",.0f") -> str:
    median, low, high = (format(values[key], layout) for key in ("median", "min", "max"))
    return f"{median} ({low} to {high})" if values["runs"] > 1 else median


def _training(figures: Figures) -> str:
    kaldi = figures["kaldi"]
    kaldi_seconds, kaldi_dev = kaldi["curve"][-1]
    rows = [["Kaldi's recipe", f"{kaldi_dev:.1f}", "", f"{kaldi_seconds:,.0f}", "1", "", "", ""]]
    for name, one in figures["presets"].items():
        rows.append([f"`{name}`", f"{one['dev']:.1f}", f"{one['test']:.1f}", _spread(one["seconds"], ".1f")])
        rows[-1] += [f"{kaldi_seconds / one['seconds']['median']:.1f}", f"{one['megabytes']:,.0f}"]
        rows[-1] += [f"{one['log_normalizer_rms']:.3f}", f"{one['share_of_limit']:.0%}"]
    how = "was trained to its best"
    if not kaldi["is_full"]:
        how = "was not trained to its best: its perplexity is the recipe's published one, and its time is 13.9 million "
        how += "words at its measured speed"
    return (
        _table("model | dev | test | seconds | times sooner | peak MB | rms of ln Z | share of the limit", rows)
        + f"\n\nKaldi {how}. On {kaldi['threads']} threads, its best, it read {_spread(kaldi['words_per_second'])} "
        f"words/s. The matmul limit was {figures['matmul_limit'] / 1e9:.0f} GFLOP/s."
    )


def _speeds(one: Figures) -> list[str]:
    ratio = one["ours"]["median"] / one["kaldi"]["median"]
    return [_spread(one["kaldi"]), str(one["kaldi_threads"]), _spread(one["ours"]), f"{ratio:.2f}"]


def _method(figures: Figures) -> str:
    rows = [[name, *_speeds(one), f"{one['share_of_limit']:.0%}"] for name, one in figures.items()]
    return _table("network | Kaldi, words/s | its threads | ours, words/s | ratio | share of the limit", rows)


def _scoring(figures: Figures) -> str:
    return _table("`rnnlm-sentence-probs`, words/s | its threads | `rnnlm score`, words/s | ratio", [_speeds(figures)])


def _rescoring(figures: Figures) -> str:
    rows = [["none: the first pass", "", "", f"{figures['first_pass']:.2f}", "", "", ""]]
    for name, one in figures["models"].items():
        raw, normalized = one["raw"], one["normalized"]
        rows.append([name, f"{one['dev']:.1f}", "ours", f"{raw['wer']:.2f}", _spread(raw["seconds"], ".1f")])
        rows[-1] += [f"{normalized['wer']:.2f}", _spread(normalized["seconds"], ".1f")]
    if kaldi := figures.get("kaldi"):
        rows.insert(1, [*rows[1][:2], "Kaldi's pruned", f"{kaldi['wer']:.2f}", f"{kaldi['seconds']:.1f}", "", ""])
    return _table("model | its PTB dev | rescorer | WER, raw scores | seconds | WER, normalised | seconds", rows)


def _cells(one: Figures, **layouts: str) -> list[str]:
    return [format(one[key], layout) if key in one else "" for key, layout in layouts.items()]


def _texts(figures: Figures) -> str:
    layouts = {"training_words": ",", "vocabulary": ",", "trigram": ".1f", "dev": ".1f"}
    layouts |= {"log_normalizer_rms": ".3f", "seconds": ".0f", "megabytes": ",.0f"}
    rows = [[name, *_cells(one, **layouts)] for name, one in figures.items()]
    return _table("text | words | vocabulary | Kneser-Ney trigram | `quick` | rms of ln Z | seconds | peak MB", rows)


def _adapting(figures: Figures) -> str:
    layouts = {"dev": ".1f", "new_words": ",.0f", "old_dev": ",.1f", "seconds": ".0f"}
    rows = [[name, *_cells(one, **layouts)] for name, one in figures["rows"].items()]
    return (
        _table("model | the Gospels' dev | its new words alone | PTB dev | seconds", rows)
        + f"\n\nThere are {figures['new_words']:,} new words, which are {figures['share_of_dev']:.0%} of dev."
    )


def _jobs(figures: Figures) -> str:
    alone = figures["runs"][0]["dev"]
    rows = [
        [*_cells(one, jobs="", average="", dev=".1f"), f"{one['dev'] / alone - 1:+.1%}", f"{one['seconds']:.0f}"]
        for one in figures["runs"]
    ]
    return _table("jobs | `--average` | dev | against one job | seconds", rows)


def _corpus(figures: Figures) -> str:
    rows = [
        [
            *_cells(one, words=",", vocabulary=",", seconds=".1f"),
            f"{one['words'] / one['seconds']:,.0f}",
            *_cells(one, megabytes=",.0f", words_per_second=",.0f", trainer_megabytes=",.0f"),
        ]
        for one in figures["runs"]
    ]
    return _table("words | vocabulary | `prepare`, seconds | words/s | peak MB | `train`, words/s | peak MB", rows)


def _vocabulary(figures: Figures) -> str:
    rows = [
        [
            f"{one['vocabulary']:,}",
            _spread(one["speed"]),
            f"{figures['runs'][0]['speed']['median'] / one['speed']['median']:.2f}",
            *_cells(one, training_megabytes=",.0f", perplexity_seconds=".1f", perplexity_megabytes=",.0f"),
        ]
        for one in figures["runs"]
    ]
    return _table("vocabulary | `train`, words/s | cost of a step | peak MB | `perplexity`, seconds | peak MB", rows)


def _costs(figures: Figures) -> str:
    rows = [
        "the model | {megabytes:,.0f} MB",
        "starting a job: Python, the model and a split | {start:.1f} s",
        "making minibatches of {minibatch:,} words, with their samples | {sampling:,.0f} words/s",
        "the network and the sampled scores | {flops:,.0f} operations a word",
        "saving a job's model and state | {saving:.2f} s",
        "checking and merging, for each of 16 jobs | {merging:.2f} s",
    ]
    return _table("what | costs", [row.format(**figures).split(" | ") for row in rows])


def _gpu(figures: Figures) -> str:
    rows = [
        [f"{one['vocabulary']:,}", f"{one['plain']:,.0f}", f"{one['ours']:,.0f}", f"{one['ours'] / one['plain']:.1f}"]
        for one in figures["speeds"]
    ]
    table = _table("vocabulary | plain PyTorch, words/s | `base`, words/s | ratio", rows)
    return f"{table}\n\nOn {figures['device']}. {figures['agreement']}"


_WRITERS: dict[str, Callable[[Figures], str]] = {
    "training": _training,
    "method": _method,
    "scoring": _scoring,
    "rescoring": _rescoring,
    "texts": _texts,
    "adapting": _adapting,
    "jobs": _jobs,
    "corpus": _corpus,
    "vocabulary": _vocabulary,
    "costs": _costs,
    "gpu": _gpu,
}


def section(name: str, result: Figures) -> str:
    return f"{_WRITERS[name](result['figures'])}\n\nMeasured on {result['machine']}."


def update_page(page: Path, name: str, text: str) -> None:
    """Replace what stands between the part's two markers."""
    pattern = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda _: f"{text}\n", page.read_text(encoding="utf-8"), count=1), encoding="utf-8")


def plot(figures: Figures, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    kaldi = figures["kaldi"]
    label = "Kaldi" if kaldi["is_full"] else "Kaldi (published perplexities,\nmeasured speed)"
    axes.plot(*zip(*kaldi["curve"]), "o-", color="0.35", label=label)
    axes.axhline(kaldi["curve"][-1][1], color="0.35", linewidth=0.8, linestyle=":")
    for name, one in figures["presets"].items():
        axes.plot(*zip(*one["curve"]), ".-", label=f"rnnlm-kit {name}")
    axes.set(xscale="log", xlabel="wall time (s)", ylabel="dev perplexity", title="Penn Treebank", ylim=(None, 240))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9, loc="upper center", bbox_to_anchor=(0.58, 1.02))
    figure.savefig(path, dpi=110)
