"""Lattice rescoring, against Kaldi's pruned rescorer."""

import json
from pathlib import Path

import joblib
import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

from rnnlm.workdir.layout import WorkDir

_RESCORING_WEIGHT = 0.8


def measure(benchmark: Benchmark) -> Figures:
    if not benchmark.lattices:
        return {}
    lang, decode, out = benchmark.lattices / "lang", benchmark.lattices / "dev", benchmark.out / "rescored"

    def wer(folder: Path) -> float:
        return json.loads(benchmark.rnnlm("wer", "--json", "--lang", lang, decode / "text", folder).output)["systems"][
            0
        ]["wer"]

    def ours(model: Path, normalize: str, runs: int) -> Figures:
        options = ["--weight", _RESCORING_WEIGHT, "--normalize", normalize]
        timings = [benchmark.rnnlm("rescore-lattices", *options, lang, model, decode, out) for _ in range(runs)]
        return {
            "wer": wer(out),
            "seconds": spread([one.seconds for one in timings]),
            "megabytes": timings[0].megabytes,
        }

    figures: Figures = {"weight": _RESCORING_WEIGHT, "first_pass": wer(decode), "models": {}}
    models = {
        preset: benchmark.out / preset
        for preset in benchmark.presets
        if WorkDir(benchmark.out / preset).final_record.exists()
    }
    if work := kaldi.trained(benchmark):
        models = {"Kaldi's TDNN": work.path} | models
        command = kaldi.rescoring_command(work, lang, decode, benchmark.out / "rescored_by_kaldi", _RESCORING_WEIGHT)
        seconds = min(timed(command, benchmark.log, threads).seconds for threads in {1, joblib.cpu_count()})
        figures["kaldi"] = {"wer": wer(benchmark.out / "rescored_by_kaldi"), "seconds": seconds}
    for name, model in models.items():
        figures["models"][name] = {
            "dev": benchmark.perplexity(model, benchmark.data / "text/dev.txt")["perplexity"],
            "raw": ours(model, "false", benchmark.runs if name not in benchmark.presets else 1),
            "normalized": ours(model, "true", 1),
        }
    return figures


def table(figures: Figures) -> str:
    rows = [["none: the first pass", "", "", f"{figures['first_pass']:.2f}", "", "", ""]]
    for name, one in figures["models"].items():
        raw, normalized = one["raw"], one["normalized"]
        rows.append([name, f"{one['dev']:.1f}", "ours", f"{raw['wer']:.2f}", with_range(raw["seconds"], ".1f")])
        rows[-1] += [f"{normalized['wer']:.2f}", with_range(normalized["seconds"], ".1f")]
    if kaldi := figures.get("kaldi"):
        rows.insert(1, [*rows[1][:2], "Kaldi's pruned", f"{kaldi['wer']:.2f}", f"{kaldi['seconds']:.1f}", "", ""])
    return markdown("model | its PTB dev | rescorer | WER, raw scores | seconds | WER, normalised | seconds", rows)
