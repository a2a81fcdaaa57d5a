"""The plan of a run: a pure function from options and split counts to the list of iterations."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from rnnlm.batches.stream import Shard
from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings
from rnnlm.options.schedule import job_rate
from rnnlm.options.training import TrainOptions, train_options

MAX_ITERATIONS = 100_000

PassesRead = dict[int, Fraction]  # by split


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
    num_jobs: int
    shards: list[Shard]  # one for each job, or several for a lone one
    passes: Fraction  # over the split, in each shard
    progress: tuple[float, float]  # the share of the run that is done before it, and after
    rate: float  # each job's, at the start

    def shards_of(self, job: int) -> list[Shard]:
        """Jobs count from 1."""
        return self.shards[job - 1 :: self.num_jobs]


@dataclass(frozen=True)
class _Outline:
    """What a schedule decides about an iteration."""

    num_jobs: int
    splits: list[int]
    passes: Fraction
    progress: tuple[float, float]
    rate_progress: float  # the share of the run at which its rate is read off the schedule


def make_plan(segments: list[Segment], num_splits: int, num_repeats: int) -> list[Stage]:
    stages: list[Stage] = []
    for segment in segments:
        kept = stages[: segment.first_stage]
        stages = kept + _stages_after(kept, segment.settings, num_splits, num_repeats)
    return stages


def _stages_after(earlier: list[Stage], settings: Settings, num_splits: int, num_repeats: int) -> list[Stage]:
    options = _with_usable_jobs(train_options(settings), num_splits)
    _check_length(options, num_splits, num_repeats)
    passes_read = dict.fromkeys(range(1, num_splits + 1), Fraction(0))
    for stage in earlier:
        for shard in stage.shards:
            passes_read[shard.split] += stage.passes

    kaldi_outlines = _kaldi_schedule(options, num_splits, num_repeats)
    has_joined_stages = any(len(stage.shards) > stage.num_jobs for stage in earlier)
    if kaldi_outlines and len(kaldi_outlines) >= len(earlier) and not has_joined_stages:
        outlines = kaldi_outlines[len(earlier) :]
    else:
        outlines = list(_exact_schedule(options, num_repeats, passes_read))
    outlines = _joined(outlines, options, num_splits, num_repeats)

    stages = []
    for number, outline in enumerate(outlines, start=len(earlier)):
        shards = []
        for split in outline.splits:
            start = passes_read[split]
            passes_read[split] = start + outline.passes
            shards.append(Shard(split, float(start), float(passes_read[split])))
        before, after = outline.progress
        rate = job_rate(options, outline.rate_progress, outline.num_jobs, after - before)
        stages.append(Stage(number, settings, outline.num_jobs, shards, outline.passes, outline.progress, rate))
    return stages


def _with_usable_jobs(options: TrainOptions, num_splits: int) -> TrainOptions:
    """Each of an iteration's jobs has a split of its own."""
    return replace(
        options,
        num_jobs_initial=min(options.num_jobs_initial, num_splits),
        num_jobs_final=min(options.num_jobs_final, num_splits),
    )


def _check_length(options: TrainOptions, num_splits: int, num_repeats: int) -> None:
    mean_jobs = (options.num_jobs_initial + options.num_jobs_final) / 2
    if options.num_epochs * num_splits / num_repeats / mean_jobs > MAX_ITERATIONS:
        raise RnnlmError(f"the run would have over {MAX_ITERATIONS:,} iterations; use fewer epochs or more jobs.")


def _num_jobs(options: TrainOptions, progress: Fraction) -> int:
    first, last = options.num_jobs_initial, options.num_jobs_final
    return math.floor(Fraction(1, 2) + first + (last - first) * progress)


def _rate_progress(options: TrainOptions, progress: float, kaldi_progress: float, is_last: bool) -> float:
    """Kaldi's method has one rate for a whole iteration, and the final rate for the last."""
    if not options.is_kaldi_method:
        return progress
    return 1.0 if is_last else kaldi_progress


def _kaldi_schedule(options: TrainOptions, num_splits: int, num_repeats: int) -> list[_Outline]:
    """The jobs take the splits in turn. Empty unless the epochs are whole and give two iterations or more."""
    splits_to_process = int(options.num_epochs) * num_splits // num_repeats
    num_iterations = 2 * splits_to_process // (options.num_jobs_initial + options.num_jobs_final)
    if options.num_epochs != int(options.num_epochs) or num_iterations < 2:
        return []
    job_counts = [_num_jobs(options, Fraction(iteration, num_iterations)) for iteration in range(num_iterations)]
    total = sum(job_counts)  # which Kaldi's rounding leaves a little off `splits_to_process`
    outlines, done = [], 0
    for num_jobs in job_counts:
        splits = [1 + (done + job) % num_splits for job in range(num_jobs)]
        progress = done / total, (done + num_jobs) / total
        rate_progress = _rate_progress(options, progress[0], done / splits_to_process, done + num_jobs == total)
        outlines.append(_Outline(num_jobs, splits, Fraction(num_repeats), progress, rate_progress))
        done += num_jobs
    return outlines


def _exact_schedule(options: TrainOptions, num_repeats: int, passes_read: PassesRead) -> Iterator[_Outline]:
    """Exactly the epochs asked for, in at least two iterations, by reading splits fewer times or in part.

    The jobs take the splits that have been read least.
    """
    total = Fraction(str(options.num_epochs)) * len(passes_read)
    done = sum(passes_read.values(), Fraction(0))
    usual_passes = min(Fraction(num_repeats), total / (options.num_jobs_initial + options.num_jobs_final))
    least_read = sorted((passes, split) for split, passes in passes_read.items())  # a heap
    while done < total:
        num_jobs = _num_jobs(options, done / total)
        passes = min(usual_passes, (total - done) / num_jobs)
        taken = [heapq.heappop(least_read) for _ in range(num_jobs)]
        for earlier_passes, split in taken:
            heapq.heappush(least_read, (earlier_passes + passes, split))
        before = float(done / total)
        done += num_jobs * passes
        rate_progress = _rate_progress(options, before, before, done == total)
        splits = [split for _, split in taken]
        yield _Outline(num_jobs, splits, passes, (before, float(done / total)), rate_progress)


def _joined(outlines: list[_Outline], options: TrainOptions, num_splits: int, num_repeats: int) -> list[_Outline]:
    """On a small text, writing and evaluating a model after every split would take longer than training it."""
    is_lone_job = options.num_jobs_initial == options.num_jobs_final == 1
    if not (options.max_iterations and is_lone_job):
        return outlines
    size = math.ceil(options.num_epochs * num_splits / num_repeats / options.max_iterations)
    joined: list[_Outline] = []
    for outline in outlines:
        if joined and len(joined[-1].splits) < size and joined[-1].passes == outline.passes:
            last = joined.pop()
            joined.append(
                replace(last, splits=last.splits + outline.splits, progress=(last.progress[0], outline.progress[1]))
            )
        else:
            joined.append(outline)
    return joined
