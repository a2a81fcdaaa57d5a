"""What an iteration of `base` costs besides its steps, each on one core."""

import shutil
import sys
import time
from itertools import islice

import torch
from measuring import flops_per_word, timed
from parts import Benchmark
from tables import Figures, markdown

from rnnlm.batches.layouts import LikeLengthLayout
from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.device import job_settings
from rnnlm.model.embedding import Embedding
from rnnlm.model.storage import load_model, save_model
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.merging import merge_jobs
from rnnlm.optimization.optimizers.state import OptimizerState, write_state
from rnnlm.optimization.records import TrainingJob
from rnnlm.options.training import train_options
from rnnlm.text.synthetic import write_zipfian_text
from rnnlm.trainer.history import read_history
from rnnlm.workdir.layout import job_model
from rnnlm.workdir.records import are_intact, checksums

_SPLIT_WORDS, _CORPUS_VOCABULARY, _JOBS = 5_000_000, 200_000, 16


def measure(benchmark: Benchmark) -> Figures:
    write_zipfian_text(text := benchmark.out / "synthetic.txt", _SPLIT_WORDS * 2, _CORPUS_VOCABULARY)
    work, _ = benchmark.prepare("costs", "--preset", "base", "--words-per-split", round(1.1 * _SPLIT_WORDS), text)
    options, shard, clock = train_options(read_history(work).stored), Shard(1, 0, 1), [time.perf_counter()]

    def lap() -> float:
        clock.append(time.perf_counter())
        return clock[-1] - clock[-2]

    timed([sys.executable, "-P", "-c", "import rnnlm.trainer.worker"], benchmark.log)
    model, egs = load_model(work, 0), EgStream(work, options, shard, LikeLengthLayout)
    figures = {"start": lap(), "megabytes": model.size * 4 / 1e6, "minibatch": options.minibatch_size}
    with job_settings(1):
        embedding, stream = Embedding(model.table, model.features, torch.device("cpu")), iter(egs)
        batches, fixed = (map(BatchMaker(embedding, all_words), stream) for all_words in (False, True))
        next(batches)
        figures["start"] += lap()
        figures["sampler"] = sum(int((eg.minibatch.weights > 0).sum()) for eg in islice(stream, 200)) / lap()
        figures["sampling"] = sum(batch.num_words for batch in islice(batches, 200)) / lap()
        next(fixed)  # which looks the whole vocabulary up, once
        lap()
        figures["fixed_shapes"] = sum(batch.num_words for batch in islice(fixed, 200)) / lap()
        state = OptimizerState(options.optimizer, {"velocity/embedding": torch.tensor(model.table)})
        jobs = [TrainingJob(0, number, _JOBS, [shard], 0, (0, 1), False) for number in range(1, _JOBS + 1)]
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


def table(figures: Figures) -> str:
    rows = [
        "the model | {megabytes:,.0f} MB",
        "starting a job: Python, the model and a split | {start:.1f} s",
        "making minibatches of {minibatch:,} words, with their samples | {sampler:,.0f} words/s",
        "the same as tensors, with each word's letter features looked up | {sampling:,.0f} words/s",
        "the same with one look-up for all, as `--fixed-shapes true` has it | {fixed_shapes:,.0f} words/s",
        "the network and the sampled scores | {flops:,.0f} operations a word",
        "saving a job's model and state | {saving:.2f} s",
        "checking and merging, for each of 16 jobs | {merging:.2f} s",
    ]
    return markdown("what | costs", [row.format(**figures).split(" | ") for row in rows])
