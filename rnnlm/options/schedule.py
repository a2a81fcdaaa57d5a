"""The learning rate as a function of how much of the run is done."""

import math

from rnnlm.options.training import TrainOptions

_NUM_STEPS = 4  # of the schedule `step`
_LONGEST_MEMORY = 1 / 6  # of outer momentum, as a share of the run


def decayed_rate(options: TrainOptions, progress: float) -> float:
    """The effective rate, before warm-up."""
    first, last = options.initial_effective_lrate, options.final_effective_lrate
    decay_progress = min(1.0, max(0.0, progress - options.hold_fraction) / (1 - options.hold_fraction))
    if options.lr_schedule == "linear":
        return first + (last - first) * decay_progress
    if options.lr_schedule == "cosine":
        return last + (first - last) * (1 + math.cos(math.pi * decay_progress)) / 2
    if options.lr_schedule == "step":
        decay_progress = min(1.0, math.floor(decay_progress * (_NUM_STEPS + 1)) / _NUM_STEPS)
    return first * (last / first) ** decay_progress


def _outer_gain(options: TrainOptions, num_jobs: int, share: float) -> float:
    """By how much momentum multiplies the mean change in the long run: at best, as if the jobs had run in turn.

    It takes about that many iterations to build up, so there is less of it where each is a large `share` of the run.
    """
    if options.average != "momentum":
        return 1
    return max(1, min(num_jobs, _LONGEST_MEMORY / share))


def outer_momentum(options: TrainOptions, num_jobs: int, share: float) -> float:
    return 1 - 1 / _outer_gain(options, num_jobs, share)


def job_rate(options: TrainOptions, progress: float, num_jobs: int, share: float) -> float:
    """Averaging divides each job's step by the number of jobs. What momentum does not make up for, the rate does.

    Kaldi's steps are sums of gradients, so it multiplies the rate by that number. Muon's and Adam's steps have a fixed
    size, and averaging them only lowers their noise, by its square root.
    """
    shortfall = num_jobs / _outer_gain(options, num_jobs, share)
    return decayed_rate(options, progress) * (shortfall if options.is_kaldi_method else math.sqrt(shortfall))


def warmup_factor(options: TrainOptions, progress: float) -> float:
    return min(1.0, progress / options.warmup_fraction) if options.warmup_fraction else 1.0
