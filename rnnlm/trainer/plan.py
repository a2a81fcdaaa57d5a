"""The plan of a run: a pure function from options and split counts to the list of iterations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from rnnlm.batches.stream import Shard
from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings, flag
from rnnlm.options.schedule import job_rate
from rnnlm.options.training import TrainOptions, train_options

MAX_ITERATIONS = 100_000


@dataclass(frozen=True)
class Segment:
    """The options that shape the models, from one stage on."""

    first_stage: int
    settings: Settings


@dataclass(frozen=True)
class Stage:
    """Iteration `number`: it reads model `number` and makes the next."""

    number: int
    settings: Settings
    readings: list[Shard]  # one for each job
    passes: Fraction  # over its split, by each job
    progress: tuple[float, float]  # the share of the run that is done before it, and after
    rate: float  # each job's, at the start


@dataclass(frozen=True)
class _Outline:
    splits: Sequence[int] | int  # which, or only how many
    passes: Fraction
    progress: tuple[float, float]
    rate_progress: float


def _ramp(options: TrainOptions, progress: Fraction) -> int:
    first, last = options.num_jobs_initial, options.num_jobs_final
    return math.floor(Fraction(1, 2) + first + (last - first) * progress)


def _kaldi_schedule(options: TrainOptions, num_splits: int, num_repeats: int) -> list[_Outline]:
    """Empty where it does not apply."""
    to_process = int(options.num_epochs) * num_splits // num_repeats
    num_iters = 2 * to_process // (options.num_jobs_initial + options.num_jobs_final)
    if options.num_epochs % 1 or num_iters < 2:
        return []
    jobs = [_ramp(options, Fraction(iteration, num_iters)) for iteration in range(num_iters)]
    outlines, done, total = [], 0, sum(jobs)
    for iteration, count in enumerate(jobs):
        progress = done / total, (done + count) / total
        kaldi_progress = 1.0 if iteration == num_iters - 1 else done / to_process
        splits = [1 + (done + job) % num_splits for job in range(count)]
        rate_progress = kaldi_progress if options.is_kaldi_method else progress[0]
        outlines.append(_Outline(splits, Fraction(num_repeats), progress, rate_progress))
        done += count
    return outlines


def _exact_schedule(options: TrainOptions, num_splits: int, num_repeats: int, done: Fraction) -> Iterator[_Outline]:
    """Exactly the epochs asked for, in at least two iterations, by reading splits fewer times or in part."""
    total = Fraction(str(options.num_epochs)) * num_splits
    usual = min(Fraction(num_repeats), total / (options.num_jobs_initial + options.num_jobs_final))
    while done < total:
        count = _ramp(options, done / total)
        passes = min(usual, (total - done) / count)
        progress = float(done / total), float((done + count * passes) / total)
        done += count * passes
        yield _Outline(count, passes, progress, 1.0 if options.is_kaldi_method and done == total else progress[0])


def _check(options: TrainOptions, num_splits: int, num_repeats: int) -> None:
    for name in ("num_jobs_initial", "num_jobs_final"):
        if getattr(options, name) > num_splits:
            raise RnnlmError(
                f"{flag(name)} is {getattr(options, name)} but the number of splits is {num_splits}; "
                "use fewer jobs, or prepare with a smaller --words-per-split."
            )
    mean_jobs = (options.num_jobs_initial + options.num_jobs_final) / 2
    if options.num_epochs * num_splits / num_repeats / mean_jobs > MAX_ITERATIONS:
        raise RnnlmError(f"the run would have over {MAX_ITERATIONS:,} iterations; use fewer epochs or more jobs.")


def make_plan(segments: list[Segment], num_splits: int, num_repeats: int) -> list[Stage]:
    stages: list[Stage] = []
    for segment in segments:
        options = train_options(segment.settings)
        _check(options, num_splits, num_repeats)
        del stages[segment.first_stage :]
        passes_read = dict.fromkeys(range(1, num_splits + 1), Fraction(0))
        for stage in stages:
            for reading in stage.readings:
                passes_read[reading.split] += stage.passes
        outlines = _kaldi_schedule(options, num_splits, num_repeats)
        if len(outlines) >= len(stages) and outlines:
            outlines = outlines[len(stages) :]
        else:
            outlines = list(_exact_schedule(options, num_splits, num_repeats, sum(passes_read.values(), Fraction(0))))
        for outline in outlines:
            splits = outline.splits
            if isinstance(splits, int):
                splits = sorted(passes_read, key=passes_read.__getitem__)[:splits]
            readings = []
            for split in splits:
                readings.append(Shard(split, float(passes_read[split]), float(passes_read[split] + outline.passes)))
                passes_read[split] += outline.passes
            rate = job_rate(options, outline.rate_progress, len(readings), outline.progress[1] - outline.progress[0])
            stages.append(Stage(len(stages), segment.settings, readings, outline.passes, outline.progress, rate))
    return stages
