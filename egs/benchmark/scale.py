"""The parts that need no Kaldi and ask how costs grow: with jobs, with the corpus and with the vocabulary."""

import shutil
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from measuring import RNNLM, flops_per_word, spread, steady_speed, timed

from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.device import job_settings
from rnnlm.model.embedding import Embedding
from rnnlm.model.storage import load_model, save_model
from rnnlm.options.training import train_options
from rnnlm.text.synthetic import write_symbols, write_zipfian_text
from rnnlm.trainer.history import read_history
from rnnlm.training.batch import BatchMaker
from rnnlm.training.job import TrainingJob
from rnnlm.training.merging import merge_jobs
from rnnlm.training.optimizers.state import OptimizerState, write_state
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import WorkDir, job_model
from rnnlm.workdir.records import are_intact, checksums, read_record

Figures = dict[str, Any]
_MERGES = ((1, "mean"), (2, "mean"), (2, "momentum"), (4, "mean"), (4, "momentum"))
_CORPUS_WORDS, _CORPUS_VOCABULARY = (10_000_000, 100_000_000), 200_000
_VOCABULARIES, _TRAINING_WORDS, _DEV_WORDS = (10_000, 1_000_000), 400_000, 2000
_SPLIT_WORDS, _JOBS = 5_000_000, 16
_XCONFIG = """\
input name=input dim=128
dim-range-component name=vector dim=127
renorm-component name=word
plain-lstm-layer name=lstm cell-dim=128
renorm-component name=context
affine-layer name=prediction input=Append(0, word) dim=127 param-stddev=0.036 bias-stddev=0
output name=output input=Append(prediction, Const(1, 1))
"""


def _prepared(out: Path, name: str, *arguments: object) -> tuple[WorkDir, Figures]:
    shutil.rmtree(out / name, ignore_errors=True)
    timing = timed([*RNNLM, "prepare", *arguments, out / name], out / "last.log", all_processes=True)
    return WorkDir(out / name), {"seconds": timing.seconds, "megabytes": timing.megabytes}


def jobs(out: Path, ptb: Path) -> Figures:
    runs = []
    for count, average in _MERGES:
        work, _ = _prepared(out, "jobs", "--words-per-split", 30_000, ptb)
        options = ["--num-epochs", 4, "--num-jobs-initial", count, "--num-jobs-final", count, "--average", average]
        timing = timed([*RNNLM, "train", "--use-gpu", "false", *options, work.path], out / "last.log")
        final = read_record(work.final_record) or {}
        runs.append({"jobs": count, "average": average, "dev": final["dev_perplexity"], "seconds": timing.seconds})
    return {"runs": runs}


def corpus(out: Path) -> Figures:
    runs, text = [], out / "synthetic.txt"
    for num_words in _CORPUS_WORDS:
        write_zipfian_text(text, num_words, _CORPUS_VOCABULARY)
        work, figures = _prepared(out, "corpus", text)
        command = [*RNNLM, "train", "--use-gpu", "false", work.path]
        speed, megabytes = steady_speed(command, out / "last.log", work.train_log(0, 1), 10)
        runs.append(figures | {"words": num_words, "vocabulary": len(load_vocabulary(work))})
        runs[-1] |= {"words_per_second": speed, "trainer_megabytes": megabytes}
        shutil.rmtree(work.path)
    text.unlink()
    return {"runs": runs}


def vocabulary(out: Path, num_runs: int) -> Figures:
    text, words, xconfig = out / "synthetic", out / "synthetic_words.txt", out / "xconfig"
    xconfig.write_text(_XCONFIG, encoding="utf-8")
    options = ["--vocab", words, "--xconfig", xconfig, "--features", "false", "--words-per-split", 2 * _TRAINING_WORDS]
    train = [*RNNLM, "train", "--use-gpu", "false", "--stage", 0, "--num-epochs"]
    runs: dict[WorkDir, Figures] = {}
    for size in _VOCABULARIES:
        write_symbols(words, size)
        write_zipfian_text(text / "train.txt", _TRAINING_WORDS, size)
        write_zipfian_text(text / "dev.txt", _DEV_WORDS, size, seed=1)
        work, _ = _prepared(out, f"vocabulary_{size}", *options, text)
        training = timed([*train, 1, work.path], out / "last.log")
        scoring = timed([*RNNLM, "perplexity", work.path, text / "dev.txt"], out / "last.log")
        runs[work] = {"vocabulary": size, "training_megabytes": training.megabytes}
        runs[work] |= {"perplexity_megabytes": scoring.megabytes, "perplexity_seconds": scoring.seconds}
    speeds: dict[WorkDir, list[float]] = {work: [] for work in runs}
    for work in [*runs] * num_runs:  # in turn, so that a slow spell of the machine falls on both
        speeds[work].append(steady_speed([*train, 2, work.path], out / "last.log", work.train_log(0, 1), 4)[0])
    for work in runs:
        shutil.rmtree(work.path)
    return {"runs": [figures | {"speed": spread(speeds[work])} for work, figures in runs.items()]}


def costs(out: Path) -> Figures:
    """What an iteration of `base` costs besides its steps, each on one core."""
    write_zipfian_text(text := out / "synthetic.txt", _SPLIT_WORDS * 2, _CORPUS_VOCABULARY)
    work, _ = _prepared(out, "costs", "--preset", "base", "--words-per-split", round(1.1 * _SPLIT_WORDS), text)
    options, reading, clock = train_options(read_history(work).stored), Shard(1, 0, 1), [time.perf_counter()]

    def lap() -> float:
        clock.append(time.perf_counter())
        return clock[-1] - clock[-2]

    timed([sys.executable, "-P", "-c", "import rnnlm.trainer.worker"], out / "last.log")
    model, egs = load_model(work, 0), EgStream(work, options, reading)
    figures = {"start": lap(), "megabytes": model.size * 4 / 1e6, "minibatch": options.minibatch_size}
    with job_settings(1):
        batches = map(BatchMaker(Embedding(model.table, model.features, torch.device("cpu"))), egs)
        next(batches)
        figures["start"] += lap()
        figures["sampling"] = sum(batch.num_words for batch in islice(batches, 200)) / lap()
        state = OptimizerState(options.optimizer, {"velocity/embedding": torch.tensor(model.table)})
        jobs = [TrainingJob(0, number, _JOBS, reading, 0, (0, 1), False) for number in range(1, _JOBS + 1)]
        written: dict[str, str] = {}
        for name in (job_model(1, job.number) for job in jobs):
            write_state(work.optimizer_state(name), state)
            save_model(work, name, model)
            written |= checksums(work.files_of_model(name))
        figures["saving"] = lap() / _JOBS
        assert are_intact(work.path, written)
        merge_jobs(work, options, jobs)
        figures["merging"] = lap() / _JOBS
    figures["flops"] = flops_per_word(work.path)
    shutil.rmtree(work.path)
    text.unlink()
    return figures
