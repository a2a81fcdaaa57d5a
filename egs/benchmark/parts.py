"""What the parts of the benchmark share. A part is a module with `measure(benchmark)` and `table(figures)`.

One that the README repeats also has `headline(figures)`.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from measuring import RNNLM, Timing, timed
from tables import Figures

from rnnlm.workdir.layout import WorkDir


@dataclass(frozen=True)
class Benchmark:
    out: Path
    data: Path  # as `get_ptb.py` leaves it
    runs: int = 1
    full: bool = False
    presets: tuple[str, ...] = ("tiny", "quick", "base")
    lattices: Path | None = None  # holds lang/, and dev/ with lattices and their references in `text`
    speech: Path | None = None  # holds text/, nbest/, clinic/ and atis/
    against: str | None = None  # an earlier commit

    def speech_file(self, name: str) -> Path:
        assert self.speech is not None
        return self.speech / name

    @property
    def log(self) -> Path:
        return self.out / "last.log"

    def rnnlm(self, *arguments: object) -> Timing:
        return timed([*RNNLM, *arguments], self.log)

    def perplexity(self, directory: Path, text: Path) -> Figures:
        return json.loads(self.rnnlm("perplexity", "--json", directory, text).output)

    def prepare(self, name: str, *arguments: object) -> WorkDir:
        """A new directory."""
        work = WorkDir(self.out / name)
        shutil.rmtree(work.path, ignore_errors=True)
        self.rnnlm("prepare", *arguments, work.path)
        return work

    def train(self, text: Path, name: str, *prepare_options: object, seed: int = 0) -> Figures:
        """Prepare and train the directory `out / name` anew."""
        work = WorkDir(self.out / name)
        shutil.rmtree(work.path, ignore_errors=True)
        steps = [
            self.rnnlm("prepare", "--seed", seed, *prepare_options, text, work.path),
            self.rnnlm("train", "--seed", seed, "--use-gpu", "false", work.path),
        ]
        seconds = sum(step.seconds for step in steps)
        metrics = [json.loads(line) for line in work.metrics.read_bytes().splitlines()]
        final = json.loads(work.final_record.read_bytes())
        # All that is not an iteration is counted before the first, so no point is drawn too early.
        overhead = seconds - metrics[-1]["seconds"]
        figures = {
            "seconds": seconds,
            "megabytes": max(step.megabytes for step in steps),
            "dev": final["dev_perplexity"],
            "log_normalizer_rms": final["log_normalizer_rms"],
            "words": metrics[-1]["words"],
            "curve": [[overhead + one["seconds"], one["dev_perplexity"]] for one in metrics],
        }
        self._training_record(name).write_text(json.dumps(figures), encoding="utf-8")
        return figures

    def trained(self, text: Path, name: str, *prepare_options: object, seed: int = 0) -> WorkDir:
        """The same, unless an earlier part has trained it."""
        if not self._training_record(name).exists():
            self.train(text, name, *prepare_options, seed=seed)
        return WorkDir(self.out / name)

    def training_figures(self, name: str) -> Figures:
        """What `train` returned for this directory."""
        return json.loads(self._training_record(name).read_bytes())

    def _training_record(self, name: str) -> Path:
        return self.out / name / "benchmark.json"
