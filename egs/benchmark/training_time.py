"""Time to a good model on the Penn Treebank: the presets against Kaldi's recipe, KenLM and a plain LSTM."""

import shutil
import statistics
from pathlib import Path

import kaldi_recipe as kaldi
import linked
import training_peers
from measuring import flops_per_word, matmul_limit, spread, timed, training_precision
from parts import Benchmark
from tables import Figures, cells, markdown, with_range

from rnnlm.workdir.layout import WorkDir


def _kaldi_curve(benchmark: Benchmark, speed: float) -> list[list[float]]:
    if not benchmark.full:
        return kaldi.published_curve(speed)
    work, curve, seconds = kaldi.directory(benchmark, "TDNN"), [], 0.0
    for iteration in range(len(kaldi.PUBLISHED_OBJECTIVES)):
        command = kaldi.training_command(work, iteration)
        seconds += timed(command, work.train_log(iteration, 1), kaldi.best_threads(benchmark, "TDNN")).seconds
        directory = kaldi.use_model(work, iteration + 1)
        curve.append([seconds, benchmark.perplexity(directory, benchmark.data / "text/dev.txt")["perplexity"]])
    return curve


def measure(benchmark: Benchmark) -> Figures:
    threads, limit, speeds = kaldi.best_threads(benchmark, "TDNN"), matmul_limit(), []
    runs: dict[str, list[Figures]] = {preset: [] for preset in benchmark.presets}
    for run in range(benchmark.runs):
        speeds.append(kaldi.speed(benchmark, "TDNN", threads))
        for preset in benchmark.presets:
            if run == 0 or preset in ("tiny", "quick"):
                runs[preset].append(benchmark.train(benchmark.data / "text", preset, "--preset", preset))
    limit = max(limit, matmul_limit())  # A slow moment would flatter our share of it.
    presets = {}
    for preset, results in runs.items():
        seconds = spread([result["seconds"] for result in results])
        presets[preset] = results[-1] | {
            "seconds": seconds,
            "megabytes": max(result["megabytes"] for result in results),
            "test": benchmark.perplexity(benchmark.out / preset, benchmark.data / "test.txt")["perplexity"],
            "share_of_limit": results[-1]["words"] * flops_per_word(benchmark.out / preset) / seconds["median"] / limit,
        }
    recipe = linked.run_recipe(benchmark, "TDNN", kaldi.EPOCHS, "--preset", "quick")
    speeds.append(kaldi.speed(benchmark, "TDNN", threads))
    curve = _kaldi_curve(benchmark, statistics.median(speeds))
    kaldis = {"is_full": benchmark.full, "threads": threads, "words_per_second": spread(speeds), "curve": curve}
    peers = {}
    if shutil.which("lmplz"):
        peers["KenLM's 5-gram"] = training_peers.kenlm_5gram(benchmark)
    if benchmark.full:
        peers["a plain PyTorch LSTM"] = training_peers.plain_lstm(WorkDir(benchmark.out / benchmark.presets[0]))
    return {
        "limit": limit,
        "precision": training_precision(),
        "kaldi": kaldis,
        "peers": peers,
        "presets": presets,
        "linked": recipe,
    }


def _rows(figures: Figures) -> dict[str, Figures]:
    kaldi_seconds, kaldi_dev = figures["kaldi"]["curve"][-1]
    recipe = figures["linked"]
    rows = {"Kaldi's recipe": {"dev": kaldi_dev, "seconds": spread([kaldi_seconds])}}
    rows |= {name: one | {"seconds": spread([one["curve"][-1][0]])} for name, one in figures["peers"].items()}
    rows |= {f"`--preset {name}`{', the default' * (name == 'quick')}": one for name, one in figures["presets"].items()}
    rows["Kaldi's recipe after `link --preset quick`"] = recipe | {
        "seconds": spread([recipe["preparing"] + recipe["training"]])
    }
    return {name: one | {"sooner": kaldi_seconds / one["seconds"]["median"]} for name, one in rows.items()}


def _sooner(one: Figures) -> str:
    return f"{one['sooner']:.{int(1 < one['sooner'] < 10)}f}"


def table(figures: Figures) -> str:
    kaldi = figures["kaldi"]
    rows = [
        [
            name,
            *cells(one, dev=".1f", test=".1f"),
            with_range(one["seconds"], ",.1f" if one["seconds"]["max"] < 100 else ",.0f"),
            _sooner(one),
            *cells(one, megabytes=",.0f", share_of_limit=".0%"),
        ]
        for name, one in _rows(figures).items()
    ]
    how = "was trained to its best"
    if not kaldi["is_full"]:
        how = "has its recipe's published perplexity, and the time of that much training, 13.9 million words"
    return (
        markdown("model | dev | test | seconds | times sooner | peak MB | share of the limit", rows)
        + f"\n\nKaldi {how}. On {kaldi['threads']} threads, its best, it read {with_range(kaldi['words_per_second'])} "
        f"words/s. The limit was {figures['limit'] / 1e9:.0f} GFLOP/s, in {figures['precision']}."
    )


def headline(figures: Figures) -> str:
    rows = [
        [name, f"{one['dev']:.1f}", f"{one['seconds']['median']:,.0f}", _sooner(one)]
        for name, one in _rows(figures).items()
    ]
    return markdown("Penn Treebank | dev perplexity | seconds | times sooner than Kaldi", rows)


def plot(figures: Figures, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    kaldi = figures["kaldi"]
    label = "Kaldi" if kaldi["is_full"] else "Kaldi (published perplexities,\nmeasured speed)"
    axes.plot(*zip(*kaldi["curve"]), "o-", color="0.35", label=label)
    axes.axhline(kaldi["curve"][-1][1], color="0.35", linewidth=0.8, linestyle=":")
    for (name, one), marker in zip(figures["peers"].items(), ("D", "s--")):
        axes.plot(*zip(*one["curve"]), marker, color="0.6", markersize=4, label=name)
    for name, one in figures["presets"].items():
        axes.plot(*zip(*one["curve"]), ".-", label=f"rnnlm-kit {name}")
    axes.set(xscale="log", xlabel="wall time (s)", ylabel="dev perplexity", title="Penn Treebank", ylim=(None, 240))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, fontsize=9, loc="outside right upper")
    figure.savefig(path, dpi=110)
