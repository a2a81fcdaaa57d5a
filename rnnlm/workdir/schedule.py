"""The learning rate as a function of how much of the run is done."""

import math

from rnnlm.workdir.options import TrainOptions

_NUM_STEPS = 4


def decayed_rate(options: TrainOptions, progress: float) -> float:
    """The effective rate, before warm-up."""
    first, last = options.initial_effective_lrate, options.final_effective_lrate
    fallen = min(1.0, max(0.0, progress - options.hold_fraction) / (1 - options.hold_fraction))
    if options.lr_schedule == "linear":
        return first + (last - first) * fallen
    if options.lr_schedule == "cosine":
        return last + (first - last) * (1 + math.cos(math.pi * fallen)) / 2
    if options.lr_schedule == "step":
        fallen = min(1.0, math.floor(fallen * (_NUM_STEPS + 1)) / _NUM_STEPS)
    return first * (last / first) ** fallen


def outer_momentum(options: TrainOptions, num_jobs: int) -> float:
    """In the long run it multiplies the mean change by the number of jobs, as if they had run one after another."""
    return 1 - 1 / num_jobs if options.average == "momentum" else 0.0


def job_rate(options: TrainOptions, progress: float, num_jobs: int) -> float:
    """Averaging divides each job's step by the number of jobs. Unless momentum makes up for that, the rate does.

    Kaldi's steps are sums of gradients, so it multiplies the rate by that number. Muon's and Adam's steps have a fixed
    size, and averaging them only lowers their noise, by its square root.
    """
    factor = num_jobs if options.is_kaldi_method else math.sqrt(num_jobs)
    return decayed_rate(options, progress) * (1 if options.average == "momentum" else factor)


def warmup_factor(options: TrainOptions, progress: float) -> float:
    return min(1.0, progress / options.warmup_fraction) if options.warmup_fraction else 1.0
