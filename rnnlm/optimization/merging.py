"""From the results of an iteration's jobs to its model."""

from rnnlm.batches.stream import EgStream
from rnnlm.model.averaging import average_models
from rnnlm.model.storage import load_model
from rnnlm.optimization.calibration import calibrate
from rnnlm.optimization.checkpoint import save_checkpoint
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.optimizers.state import OptimizerState, read_state
from rnnlm.optimization.optimizers.weight_average import is_mean_of_snapshots
from rnnlm.optimization.records import TrainingJob
from rnnlm.optimization.team import Team
from rnnlm.options.training import TrainOptions
from rnnlm.workdir.layout import WorkDir, job_model


def _merged_state(work: WorkDir, names: list[str]) -> OptimizerState:
    merged = read_state(work.optimizer_state(names[0]))
    for name in names[1:]:
        for key, value in read_state(work.optimizer_state(name)).averaged.items():
            merged.averaged[key] += value
    for value in merged.averaged.values():
        value /= len(names)
    return merged


def merge_jobs(work: WorkDir, options: TrainOptions, jobs: list[TrainingJob], team: Team) -> None:
    """The jobs' own files stay, so that a run killed from here on need not train them again."""
    number = jobs[0].iteration + 1
    names = [job_model(number, job.number) for job in jobs]
    model = average_models(load_model(work, name) for name in names)
    state = _merged_state(work, names)
    method_class = METHODS[options.optimizer]
    if method_class.needs_calibration(options, is_mean=len(jobs) > 1 or is_mean_of_snapshots(state)):
        state.bias_shift = calibrate(model, EgStream(work, options, jobs[0].shards[0], method_class.layout), team)
    save_checkpoint(work, number, model, state, team)
