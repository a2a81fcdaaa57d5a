"""Lattice rescoring, against Kaldi's pruned rescorer with the same model: `quick`, and Kaldi's own if there is one."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import joblib
import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, cells, markdown, with_range

from rnnlm.options.declaration import as_text
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.workdir.layout import WorkDir


@dataclass(frozen=True)
class _Search:
    order: int
    beam: float


_WEIGHT = 0.8
_DEFAULTS = _Search(LatticeOptions.max_ngram_order, LatticeOptions.beam)  # which are those of lmrescore_pruned.sh
_FOR_BEST_PATH = _Search(order=6, beam=4)


@dataclass(frozen=True)
class _Lattices:
    benchmark: Benchmark
    lang: Path
    decode: Path

    def wer(self, folder: Path) -> float:
        report = self.benchmark.rnnlm("wer", "--json", "--lang", self.lang, self.decode / "text", folder).output
        (system,) = json.loads(report)["systems"]
        return system["wer"]

    def by_us(self, model: WorkDir, search: _Search, normalize: bool = False) -> Figures:
        out = self.benchmark.out / "rescored"
        options = ["--max-ngram-order", search.order, "--beam", search.beam, "--normalize", as_text(normalize)]
        command = ["rescore-lattices", "--weight", _WEIGHT, *options, self.lang, model.path, self.decode, out]
        seconds = [self.benchmark.rnnlm(*command).seconds for _ in range(self.benchmark.runs)]
        rescorer = "ours, normalised" if normalize else "ours"
        return {"rescorer": rescorer, **asdict(search), "wer": self.wer(out), "seconds": spread(seconds)}

    def by_kaldi(self, model: WorkDir, search: _Search) -> Figures:
        """With one thread or with all, whichever is quicker."""
        out = self.benchmark.out / "rescored_by_kaldi"
        command = kaldi.rescoring_command(model, self.lang, self.decode, out, _WEIGHT, search.order, search.beam)
        seconds = min(timed(command, self.benchmark.log, threads).seconds for threads in {1, joblib.cpu_count()})
        return {"rescorer": "Kaldi's pruned", **asdict(search), "wer": self.wer(out), "seconds": spread([seconds])}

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

    rows = []
    for name, model in (models | for_both).items():
        own = [
            lattices.by_us(model, _DEFAULTS),
            lattices.by_us(model, _DEFAULTS, normalize=True),
            lattices.by_us(model, _FOR_BEST_PATH),
        ]
        if name in for_both:
            baseline = lattices.by_kaldi(model, _DEFAULTS)
            own = [baseline, lattices.by_kaldi(model, _FOR_BEST_PATH), *own]
            for row in own:
                row["speed"] = baseline["seconds"]["median"] / row["seconds"]["median"]
        rows += [{"model": name, **row} for row in own]
    return {"weight": _WEIGHT, "first_pass": lattices.wer(lattices.decode), "rows": rows}


def table(figures: Figures) -> str:
    lines = [["none: the first pass", "", "", "", f"{figures['first_pass']:.2f}", "", ""]]
    for row in figures["rows"]:
        settings = cells(row, order="d", beam="g", wer=".2f")
        lines.append(
            [row["model"], row["rescorer"], *settings, with_range(row["seconds"], ".1f"), *cells(row, speed=".1f")]
        )
    return markdown("model | rescorer | order | beam | WER | seconds | speed, where Kaldi's defaults are 1", lines)
