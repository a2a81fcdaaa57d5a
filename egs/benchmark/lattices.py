"""Lattice rescoring, against Kaldi's pruned rescorer with the same model: `quick`, and Kaldi's own if there is one."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import joblib
import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

from rnnlm.workdir.layout import WorkDir

_WEIGHT = 0.8


@dataclass(frozen=True)
class _Lattices:
    benchmark: Benchmark
    lang: Path
    decode: Path

    def wer(self, folder: Path) -> float:
        report = self.benchmark.rnnlm("wer", "--json", "--lang", self.lang, self.decode / "text", folder).output
        (system,) = json.loads(report)["systems"]
        return system["wer"]

    def by_us(self, model: WorkDir, normalize: str, runs: int) -> Figures:
        out = self.benchmark.out / "rescored"
        arguments = ["--weight", _WEIGHT, "--normalize", normalize, self.lang, model.path, self.decode, out]
        seconds = [self.benchmark.rnnlm("rescore-lattices", *arguments).seconds for _ in range(runs)]
        return {"wer": self.wer(out), "seconds": spread(seconds)}

    def by_kaldi(self, model: WorkDir) -> Figures:
        """With one thread or with all, whichever is quicker."""
        out = self.benchmark.out / "rescored_by_kaldi"
        command = kaldi.rescoring_command(model, self.lang, self.decode, out, _WEIGHT)
        seconds = min(timed(command, self.benchmark.log, threads).seconds for threads in {1, joblib.cpu_count()})
        return {"wer": self.wer(out), "seconds": seconds}

    def with_their_ids(self, model: WorkDir) -> WorkDir:
        """Kaldi matches words by id."""
        renumbered = WorkDir(self.benchmark.out / "for_lattices")
        shutil.rmtree(renumbered.path, ignore_errors=True)
        self.benchmark.rnnlm("change-vocab", self.lang / "words.txt", model.path, renumbered.path)
        return renumbered


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.lattices is None:
        return {}
    lattices = _Lattices(benchmark, benchmark.lattices / "lang", benchmark.lattices / "dev")
    models = {
        f"`{preset}`": benchmark.trained(benchmark.data / "text", preset, "--preset", preset)
        for preset in dict.fromkeys([*benchmark.presets, "quick"])
    }
    for_both = {"`quick`": lattices.with_their_ids(models["`quick`"])}
    of_kaldi = kaldi.trained(benchmark)
    if of_kaldi is not None:
        for_both["Kaldi's TDNN"] = of_kaldi

    rows = {}
    for name, model in (models | for_both).items():
        rows[name] = {
            "raw": lattices.by_us(model, "false", benchmark.runs),
            "normalized": lattices.by_us(model, "true", runs=1),
        }
        if name in for_both:
            rows[name]["kaldi"] = lattices.by_kaldi(model)
    return {"weight": _WEIGHT, "first_pass": lattices.wer(lattices.decode), "models": rows}


def table(figures: Figures) -> str:
    rows = [["none: the first pass", "", f"{figures['first_pass']:.2f}", "", ""]]
    for name, one in figures["models"].items():
        raw, normalized, ratio = one["raw"], one["normalized"], ""
        if "kaldi" in one:
            rows.append([name, "Kaldi's pruned", f"{one['kaldi']['wer']:.2f}", f"{one['kaldi']['seconds']:.1f}", ""])
            ratio = f"{one['kaldi']['seconds'] / raw['seconds']['median']:.1f}"
        rows.append([name, "ours", f"{raw['wer']:.2f}", with_range(raw["seconds"], ".1f"), ratio])
        rows.append(
            [name, "ours, normalised", f"{normalized['wer']:.2f}", with_range(normalized["seconds"], ".1f"), ""]
        )
    return markdown("model | rescorer | WER | seconds | times as fast as Kaldi", rows)
