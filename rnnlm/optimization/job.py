"""One training job: from a model and shards of the splits to a new model. A pure function of files and options."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import chain

import torch

from rnnlm.batches.prefetch import prefetched
from rnnlm.batches.stream import EgStream
from rnnlm.model.storage import Model, load_model
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.calibration import shift_word_biases
from rnnlm.optimization.checkpoint import save_checkpoint
from rnnlm.optimization.device_check import check_against_cpu
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.optimizers.outer_momentum import OuterMomentum
from rnnlm.optimization.optimizers.state import OptimizerState, read_state
from rnnlm.optimization.optimizers.weight_average import WeightAverage
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.records import JobResult, TrainingJob
from rnnlm.optimization.statistics import BatchNormStatistics, ObjectiveTracker
from rnnlm.optimization.team import Team
from rnnlm.options.schedule import outer_momentum
from rnnlm.options.training import TrainOptions
from rnnlm.workdir.layout import WorkDir, job_model

_CHECKED_DEVICES: set[torch.device] = set()  # by this process, which may run many jobs


def run_training_job(
    work: WorkDir,
    options: TrainOptions,
    job: TrainingJob,
    device: torch.device,
    group: ProcessGroup,
    team: Team,
    log: Callable[[str], None],
) -> JobResult:
    method_class = METHODS[options.optimizer]
    model, state = _starting_point(work, options, job)
    if job.iteration == 0:
        method_class.adapt_initial_model(model, options)
    streams = [EgStream(work, options, shard, method_class.layout) for shard in job.shards]
    num_words = sum(stream.num_words for stream in streams)
    if device.type == "cuda" and device not in _CHECKED_DEVICES:
        difference = check_against_cpu(model, options, streams[0], device, team)
        log(f"A few steps agree with the CPU's to within {difference:.4f} in the loss.")
        _CHECKED_DEVICES.add(device)
    learner = Learner.of(model, device, streams[0].dropout_seed, group, team)
    method = method_class(learner, options, state, job.num_jobs)
    average = WeightAverage(learner.weights, state, job, method.average_fraction)
    momentum = OuterMomentum(learner.weights, state, outer_momentum(options, job.num_jobs, job.share_of_run))
    tracker, batch_norm = ObjectiveTracker(num_words, device, log), BatchNormStatistics()

    make_batch = BatchMaker(learner.embedding, all_words=options.fixed_shapes and not options.is_kaldi_method)
    with closing(prefetched(map(make_batch, chain(*streams)))) as batches:
        for batch in batches:
            progress = job.progress_after(tracker.words + batch.num_words / 2, num_words)
            sums = method.step(batch, method.rate(job, progress))
            tracker.add(batch, sums)
            batch_norm.add(method.training.batch_moments)
            average.add_snapshot_if_due(tracker.words, num_words)
            if tracker.should_give_up():
                break
    log(tracker.total().overall_line())

    diverged = tracker.has_diverged(model.num_words) or not learner.is_finite()
    if not diverged and group.rank == 0:
        method.finish()
        momentum.finish()
        average.finish()
        batch_norm.store(learner.network)
        save_checkpoint(work, job_model(job.iteration + 1, job.number), learner.to_model(), state, team)
    return JobResult(tracker.total(), tracker.words, diverged)


def _starting_point(work: WorkDir, options: TrainOptions, job: TrainingJob) -> tuple[Model, OptimizerState]:
    """The last iteration's model as it was before calibration, and its state unless the optimiser has changed."""
    model = load_model(work, job.iteration)
    if not job.has_state:
        return model, OptimizerState(options.optimizer)
    state = read_state(work.optimizer_state(job.iteration))
    shift_word_biases(model, -state.bias_shift)
    if state.optimizer != options.optimizer:
        return model, OptimizerState(options.optimizer)
    return model, replace(state, bias_shift=0.0)
