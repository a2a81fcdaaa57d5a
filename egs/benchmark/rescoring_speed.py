"""Scoring a text and rescoring lattices with `quick`, against Kaldi's programs with the same model."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, cells, markdown, with_range

from rnnlm.cores import usable_cores
from rnnlm.options.rescoring import LatticeOptions
from rnnlm.workdir.layout import WorkDir

_WEIGHT = 0.8
_COPIES = 10
_KALDI_SENTENCES = 150
_KALDIS_DEFAULTS = 4, 8  # the order and the beam of lmrescore_pruned.sh
_OUR_DEFAULTS = LatticeOptions.max_ngram_order, LatticeOptions.beam


@dataclass(frozen=True)
class _Lattices:
    benchmark: Benchmark
    model: WorkDir
    lang: Path
    decode: Path

    def copies(self, count: int) -> "_Lattices":
        """In one archive."""
        folder = self.benchmark.out / f"copies_{count}"
        folder.mkdir(exist_ok=True)
        (folder / "lat.1.gz").write_bytes(count * b"".join(path.read_bytes() for path in self.decode.glob("lat.*.gz")))
        return replace(self, decode=folder)

    def wer(self, folder: Path) -> float:
        report = self.benchmark.rnnlm("wer", "--json", "--lang", self.lang, self.decode / "text", folder).output
        (system,) = json.loads(report)["systems"]
        return system["wer"]

    def by_us(self, order: int, beam: float) -> float:
        options = "--weight", _WEIGHT, "--max-ngram-order", order, "--beam", beam
        folders = self.lang, self.model.path, self.decode, self.benchmark.out / "rescored"
        return self.benchmark.rnnlm("rescore-lattices", *options, *folders).seconds

    def by_kaldi(self, order: int, beam: float, threads: int, job: int = 0) -> float:
        out = self.benchmark.out / f"rescored_by_kaldi_{job}"
        command = kaldi.rescoring_command(self.model, self.lang, self.decode, out, _WEIGHT, order, beam)
        return timed(command, out / "log", threads).seconds


def _lattice_rows(once: _Lattices) -> list[Figures]:
    """Error rates are from one copy, and times from all."""
    out, cores, copies = once.benchmark.out, usable_cores(), once.copies(_COPIES)
    rows = []
    for order, beam in (_KALDIS_DEFAULTS, _OUR_DEFAULTS):
        _, threads = min((once.by_kaldi(order, beam, threads), threads) for threads in {1, cores})
        kaldis = {"order": order, "beam": beam, "wer": once.wer(out / "rescored_by_kaldi_0")}
        rows.append(kaldis | {"rescorer": "Kaldi", "seconds": spread([copies.by_kaldi(order, beam, threads)])})
        if _COPIES % cores == 0:
            share = once.copies(_COPIES // cores)
            with ThreadPoolExecutor(cores) as pool:
                jobs = [pool.submit(share.by_kaldi, order, beam, 1, job) for job in range(cores)]
            seconds = spread([max(job.result() for job in jobs)])
            rows.append(kaldis | {"rescorer": f"Kaldi, split into {cores} jobs", "seconds": seconds})
        once.by_us(order, beam)
        ours = {"order": order, "beam": beam, "wer": once.wer(out / "rescored"), "rescorer": "rnnlm-kit"}
        rows.append(ours | {"seconds": spread([copies.by_us(order, beam) for _ in range(once.benchmark.runs)])})
    return rows


def _scoring_ratio(benchmark: Benchmark, work: WorkDir) -> Figures:
    """Our words/s over those of `rnnlm-sentence-probs`."""
    test = benchmark.data / "test.txt"
    command, kaldi_words = kaldi.scoring_command(work, test, _KALDI_SENTENCES)
    ratios = []
    for _ in range(benchmark.runs):
        kaldi_seconds = min(timed(command, benchmark.log, threads).seconds for threads in {1, usable_cores()})
        ours = benchmark.rnnlm("score", work.path, test)
        ratios.append(len(ours.output.split()) / ours.seconds / (kaldi_words / kaldi_seconds))
    return spread(ratios)


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.lattices is None:
        return {}
    quick, lang = benchmark.trained(benchmark.data / "text", "quick"), benchmark.lattices / "lang"
    renumbered = WorkDir(benchmark.out / "for_lattices")  # since Kaldi matches words by id
    shutil.rmtree(renumbered.path, ignore_errors=True)
    benchmark.rnnlm("change-vocab", lang / "words.txt", quick.path, renumbered.path)
    lattices = _Lattices(benchmark, renumbered, lang, benchmark.lattices / "dev")
    return {
        "first_pass": lattices.wer(lattices.decode),
        "rows": _lattice_rows(lattices),
        "scoring": _scoring_ratio(benchmark, quick),
    }


def table(figures: Figures) -> str:
    baseline = figures["rows"][0]["seconds"]["median"]
    rows = [["none: the first pass", "", "", f"{figures['first_pass']:.2f}", "", ""]]
    for one in figures["rows"]:
        settings = cells(one, rescorer="", order="d", beam="g", wer=".2f")
        rows.append([*settings, with_range(one["seconds"], ".1f"), f"{baseline / one['seconds']['median']:.1f}"])
    return (
        markdown("rescorer | order | beam | WER | seconds | times faster", rows)
        + f"\n\n`rnnlm score` reads {with_range(figures['scoring'], '.1f')} times as many words a second as "
        "`rnnlm-sentence-probs`, both with normalised scores."
    )
