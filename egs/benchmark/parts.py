"""The parts of the benchmark. Each measures both sides in turn, and returns what goes into the JSON."""

import json
import math
import shutil
import statistics
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import kaldi_recipe as kaldi
import other_texts
import scale
from adapting import adapting
from measuring import RNNLM, Timing, flops_per_word, matmul_limit, spread, steady_speed, timed

from rnnlm.workdir.inputs import load_split_counts, load_vocabulary
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import read_metrics, read_record

Figures = dict[str, Any]
_SECONDS_OF_STEADY_SPEED = 8
_KALDI_SENTENCES = 150
_RESCORING_WEIGHT = 0.8


@dataclass(frozen=True)
class Benchmark:
    out: Path
    data: Path  # as `get_ptb.py` leaves it
    runs: int
    full: bool
    presets: tuple[str, ...]
    lattices: Path | None  # holds lang/, and dev/ with lattices and their references in `text`
    kaldi_model: Path | None

    def _timed(self, *arguments: object) -> Timing:
        return timed([*RNNLM, *arguments], self.out / "last.log")

    def _perplexity(self, directory: Path, text: Path) -> Figures:
        return json.loads(self._timed("perplexity", "--json", directory, text).output)

    @cache  # noqa: B019 (there is one benchmark)
    def _kaldi_directory(self, network: str) -> WorkDir:
        words = self.lattices and self.lattices / "lang/words.txt"
        return kaldi.prepare(self.data / "text", network, self.out / f"kaldi_{network}", words)

    def _kaldi_speed(self, network: str, threads: int) -> float:
        work = self._kaldi_directory(network)
        log = work.path / "speed.log"
        return steady_speed(kaldi.training_command(work, 0), log, log, _SECONDS_OF_STEADY_SPEED, threads)[0]

    @cache  # noqa: B019
    def _best_threads(self, network: str) -> int:
        counts = sorted({2**power for power in range(joblib.cpu_count().bit_length())} | {joblib.cpu_count()})
        return max(counts, key=lambda threads: self._kaldi_speed(network, threads))

    def _trained(self, text: Path, directory: Path, *options: object) -> Figures:
        shutil.rmtree(directory, ignore_errors=True)
        steps = [
            self._timed("prepare", *options, text, directory),
            self._timed("train", "--use-gpu", "false", directory),
        ]
        metrics, final = (
            [*read_metrics(WorkDir(directory)).values()],
            read_record(WorkDir(directory).final_record) or {},
        )
        seconds = sum(step.seconds for step in steps)
        return {
            "seconds": seconds,
            "megabytes": max(step.megabytes for step in steps),
            "dev": final["dev_perplexity"],
            "log_normalizer_rms": final["log_normalizer_rms"],
            "words": metrics[-1].words,
            # All that is not an iteration is counted before the first, so no point is drawn too early.
            "curve": [[seconds - metrics[-1].seconds + one.seconds, one.dev_perplexity] for one in metrics],
        }

    def _kaldi_curve(self, speed: float) -> list[list[float]]:
        if not self.full:
            objectives = enumerate(kaldi.PUBLISHED_OBJECTIVES, 1)
            return [[number * kaldi.WORDS_PER_ITERATION / speed, math.exp(-value)] for number, value in objectives]
        work, curve, seconds = self._kaldi_directory("TDNN"), [], 0.0
        for iteration in range(len(kaldi.PUBLISHED_OBJECTIVES)):
            command = kaldi.training_command(work, iteration)
            seconds += timed(command, work.train_log(iteration, 1), self._best_threads("TDNN")).seconds
            directory = kaldi.use_model(work, iteration + 1)
            curve.append([seconds, self._perplexity(directory, self.data / "text/dev.txt")["perplexity"]])
        return curve

    def training(self) -> Figures:
        threads, limit, speeds = self._best_threads("TDNN"), matmul_limit(), []
        runs: dict[str, list[Figures]] = {preset: [] for preset in self.presets}
        for run in range(self.runs):
            speeds.append(self._kaldi_speed("TDNN", threads))
            for preset in self.presets:
                if run == 0 or preset in ("tiny", "quick"):
                    runs[preset].append(self._trained(self.data / "text", self.out / preset, "--preset", preset))
        presets = {}
        for preset, results in runs.items():
            seconds = spread([result["seconds"] for result in results])
            presets[preset] = results[-1] | {
                "seconds": seconds,
                "megabytes": max(result["megabytes"] for result in results),
                "test": self._perplexity(self.out / preset, self.data / "test.txt")["perplexity"],
                "share_of_limit": results[-1]["words"] * flops_per_word(self.out / preset) / seconds["median"] / limit,
            }
        curve = self._kaldi_curve(statistics.median(speeds))
        kaldis = {"is_full": self.full, "threads": threads, "words_per_second": spread(speeds), "curve": curve}
        return {"matmul_limit": limit, "kaldi": kaldis, "presets": presets}

    def method(self) -> Figures:
        figures, limit = {}, matmul_limit()
        for network in kaldi.NETWORKS:
            ours = WorkDir(self.out / f"ours_{network}")
            shutil.rmtree(ours.path, ignore_errors=True)
            kaldi.prepare(self.data / "text", network, ours.path)
            command = [*RNNLM, "train", "--use-gpu", "false", "--num-epochs", kaldi.EPOCHS, ours.path]
            kaldi_speeds, our_speeds = [], []
            for _ in range(self.runs):
                kaldi_speeds.append(self._kaldi_speed(network, self._best_threads(network)))
                our_speeds.append(
                    steady_speed(command, self.out / "last.log", ours.train_log(0, 1), _SECONDS_OF_STEADY_SPEED)[0]
                )
            figures[network] = {
                "kaldi": spread(kaldi_speeds),
                "kaldi_threads": self._best_threads(network),
                "ours": spread(our_speeds),
                "share_of_limit": statistics.median(our_speeds) * flops_per_word(ours.path) / limit,
            }
        return figures

    def _kaldi_trained(self) -> WorkDir | None:
        return WorkDir(self.kaldi_model) if self.kaldi_model else self._kaldi_directory("TDNN") if self.full else None

    def scoring(self) -> Figures:
        work = self._kaldi_trained() or WorkDir(kaldi.use_model(self._kaldi_directory("TDNN"), 0))
        command, kaldi_words = kaldi.scoring_command(work, self.data / "test.txt", _KALDI_SENTENCES)
        seconds = {
            threads: timed(command, self.out / "last.log", threads).seconds for threads in {1, joblib.cpu_count()}
        }
        threads, kaldi_speeds, our_speeds = min(seconds, key=seconds.__getitem__), [], []
        for _ in range(self.runs):
            kaldi_speeds.append(kaldi_words / timed(command, self.out / "last.log", threads).seconds)
            ours = self._timed("score", work.path, self.data / "test.txt")
            our_speeds.append(len(ours.output.split()) / ours.seconds)
        return {"kaldi": spread(kaldi_speeds), "kaldi_threads": threads, "ours": spread(our_speeds)}

    def rescoring(self) -> Figures:
        if not self.lattices:
            return {}
        lang, decode, out = self.lattices / "lang", self.lattices / "dev", self.out / "rescored"

        def wer(folder: Path) -> float:
            return json.loads(self._timed("wer", "--json", "--lang", lang, decode / "text", folder).output)["systems"][
                0
            ]["wer"]

        def ours(model: Path, normalize: str, runs: int) -> Figures:
            options = ["--weight", _RESCORING_WEIGHT, "--normalize", normalize]
            timings = [self._timed("rescore-lattices", *options, lang, model, decode, out) for _ in range(runs)]
            return {
                "wer": wer(out),
                "seconds": spread([one.seconds for one in timings]),
                "megabytes": timings[0].megabytes,
            }

        figures: Figures = {"weight": _RESCORING_WEIGHT, "first_pass": wer(decode), "models": {}}
        models = {
            preset: self.out / preset for preset in self.presets if WorkDir(self.out / preset).final_record.exists()
        }
        if work := self._kaldi_trained():
            models = {"Kaldi's TDNN": work.path} | models
            command = kaldi.rescoring_command(work, lang, decode, self.out / "rescored_by_kaldi", _RESCORING_WEIGHT)
            seconds = min(timed(command, self.out / "last.log", threads).seconds for threads in {1, joblib.cpu_count()})
            figures["kaldi"] = {"wer": wer(self.out / "rescored_by_kaldi"), "seconds": seconds}
        for name, model in models.items():
            figures["models"][name] = {
                "dev": self._perplexity(model, self.data / "text/dev.txt")["perplexity"],
                "raw": ours(model, "false", self.runs if name not in self.presets else 1),
                "normalized": ours(model, "true", 1),
            }
        return figures

    def texts(self) -> Figures:
        figures = {}
        for name, fetch in {"the Gospels": other_texts.gospels, "GCIDE": other_texts.dictionary}.items():
            text, work = self.out / f"{fetch.__name__}.txt", WorkDir(self.out / fetch.__name__)
            text.write_text(fetch(self.out / "packages"), encoding="ascii")
            figures[name] = self._trained(text, work.path)
            splits = [work.splits.split(number + 1) for number in range(load_split_counts(work)[0])]
            size = len(load_vocabulary(work))
            figures[name] |= {
                "training_words": sum(len(split.read_bytes().split()) for split in splits),
                "vocabulary": size,
                "trigram": other_texts.kneser_ney_perplexity(splits, work.splits.dev, size - 3),
            }
        return figures

    def adapting(self) -> Figures:
        if not WorkDir(old := self.out / "quick").final_record.exists():
            self._trained(self.data / "text", old)
        return adapting(self.out, old, self.data / "text/dev.txt")

    def jobs(self) -> Figures:
        return scale.jobs(self.out, self.data / "text")

    def corpus(self) -> Figures:
        return scale.corpus(self.out)

    def vocabulary(self) -> Figures:
        return scale.vocabulary(self.out, self.runs)

    def costs(self) -> Figures:
        return scale.costs(self.out)
