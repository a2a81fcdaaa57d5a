"""One training job: from a model and a share of a split to a new model. A pure function of files and options."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch

from rnnlm.batches.prefetch import prefetched
from rnnlm.batches.stream import EgStream, Shard
from rnnlm.formats.job_log import Objective, progress_line
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import Model, load_model, save_model
from rnnlm.options.schedule import job_rate, outer_momentum, warmup_factor
from rnnlm.options.training import TrainOptions
from rnnlm.training.batch import BatchMaker
from rnnlm.training.calibration import shift_word_biases
from rnnlm.training.optimizers.adaptive import AdaptiveMethod
from rnnlm.training.optimizers.kaldi_start import adapt_kaldi_start
from rnnlm.training.optimizers.natural_gradient import KaldiMethod
from rnnlm.training.optimizers.outer_momentum import OuterMomentum
from rnnlm.training.optimizers.state import OptimizerState, read_state, write_state
from rnnlm.training.optimizers.weight_average import WeightAverage
from rnnlm.training.process_group import ProcessGroup
from rnnlm.workdir.layout import WorkDir, job_model

_SECONDS_BETWEEN_REPORTS = 1.0
MIN_WORDS_FOR_PERPLEXITY = 1000  # the perplexity of fewer can be anything
_STEPS_BETWEEN_CHECKS = 64
_TIMES_WORSE_THAN_GUESSING = 10  # a job with such a perplexity has diverged
_SNAPSHOTS = 24  # in a job, for the weight average; each reads the whole embedding


@dataclass(frozen=True)
class TrainingJob:
    iteration: int
    number: int  # from 1
    num_jobs: int
    reading: Shard
    rate: float  # Kaldi's method keeps to it; the others follow the schedule from `progress[0]` to `progress[1]`
    progress: tuple[float, float]
    has_state: bool  # whether the model that it starts from has an optimiser state that belongs to it


class _BatchNormStatistics:
    """Batch norm scores with the mean and variance over the last job."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[int, torch.Tensor]] = {}

    def add(self, moments: dict[str, tuple[int, torch.Tensor, torch.Tensor]]) -> None:
        for name, (rows, mean, variance) in moments.items():
            sums = rows * torch.stack([mean, variance + mean**2]).double()
            count, earlier = self._sums.get(name, (0, torch.zeros_like(sums)))
            self._sums[name] = count + rows, earlier + sums

    def store(self, network: Network) -> None:
        for name, (count, sums) in self._sums.items():
            mean, square = (sums / count).cpu().numpy()
            statistics = {"StatsMean": mean.astype(np.float32), "StatsVar": (square - mean**2).astype(np.float32)}
            network.operations[name].fields |= statistics | {"Count": float(count)}


def run_training_job(
    work: WorkDir,
    options: TrainOptions,
    job: TrainingJob,
    device: torch.device,
    team: ProcessGroup,
    log: Callable[[str], None],
) -> tuple[Objective, int, bool]:
    """Returns the objective, the number of words, and whether it kept from diverging. If not, it writes no model."""
    model = load_model(work, job.iteration)
    state = read_state(work.optimizer_state(job.iteration)) if job.has_state else OptimizerState(options.optimizer)
    shift_word_biases(model, -state.bias_shift)
    state = (
        replace(state, bias_shift=0.0) if state.optimizer == options.optimizer else OptimizerState(options.optimizer)
    )
    if job.iteration == 0 and not options.is_kaldi_method:
        adapt_kaldi_start(model, options.seed)
    network, embedding = Network(model.nnet, device), Embedding(model.table, model.features, device)
    egs = EgStream(work, options, job.reading)
    generator = torch.Generator(device).manual_seed(int(np.random.default_rng([*egs.seed, 2]).integers(2**62)))
    method = (
        KaldiMethod(network, embedding, options, state, generator, job.num_jobs, team)
        if options.is_kaldi_method
        else AdaptiveMethod(network, embedding, options, state, generator, team)
    )

    weights = {"embedding": embedding.table}
    weights |= {
        f"{name}/{key}": weight for name, op in network.operations.items() for key, weight in op.weights.items()
    }
    average_from = 1.0 if options.is_kaldi_method else 1 - options.average_fraction
    average = WeightAverage(weights, state, goes_on=job.progress[0] > average_from)
    share = job.progress[1] - job.progress[0]
    outer = OuterMomentum(weights, state, outer_momentum(options, job.num_jobs, share))

    def progress(words_done: float) -> float:
        return job.progress[0] + share * words_done / egs.num_words

    def rate(done: float) -> float:
        return (
            job.rate
            if options.is_kaldi_method
            else job_rate(options, done, job.num_jobs, share) * warmup_factor(options, done)
        )

    statistics = _BatchNormStatistics()
    # Summed on the device, which is then waited for only when there is something to report.
    sums = torch.zeros(3, dtype=torch.float64, device=device)
    total, words, weight, reported_at = Objective(), 0, 0.0, time.monotonic()
    with closing(prefetched(map(BatchMaker(embedding), egs))) as batches:
        for count, batch in enumerate(batches, 1):
            sums += method.train(batch, rate(progress(words + batch.num_words / 2)))
            statistics.add(method.training.batch_moments)
            words += batch.num_words
            is_due = words * _SNAPSHOTS // egs.num_words > (words - batch.num_words) * _SNAPSHOTS // egs.num_words
            if is_due and min(1.0, progress(words)) > average_from:
                average.add_snapshot()
            weight += batch.total_weight
            # Not by the clock, since all of a team must stop at the same step.
            is_lost = count % _STEPS_BETWEEN_CHECKS == 0 and not sums.isfinite().all()
            if is_lost or words == egs.num_words or time.monotonic() > reported_at + _SECONDS_BETWEEN_REPORTS:
                numerator, bounded, exact = sums.tolist()
                earlier, total = total, Objective(weight, numerator, bounded, exact, count)
                log(progress_line(words, egs.num_words, total - earlier))
                reported_at = time.monotonic()
            if is_lost:
                break
    log(total.overall_line())
    is_healthy = total.perplexity < (
        _TIMES_WORSE_THAN_GUESSING * model.num_words if words >= MIN_WORDS_FOR_PERPLEXITY else np.inf
    )
    if not (is_healthy and all(weight.sum().isfinite() for weight in weights.values())):
        return total, words, False
    if team.rank:
        return total, words, True

    method.finish()
    outer.finish()
    average.finish()
    statistics.store(network)
    name = job_model(job.iteration + 1, job.number)
    write_state(work.optimizer_state(name), state)
    save_model(work, name, Model(network.to_nnet(), embedding.table.cpu().numpy(), model.features))
    return total, words, True
