"""A model with its optimiser's state: all that training needs in order to go on."""

from functools import partial

from rnnlm.model.storage import Model, save_model
from rnnlm.optimization.optimizers.state import OptimizerState, write_state
from rnnlm.optimization.team import Team
from rnnlm.workdir.layout import ModelName, WorkDir


def save_checkpoint(work: WorkDir, name: ModelName, model: Model, state: OptimizerState, team: Team) -> None:
    """In either order, since neither counts until a record has the checksums of both."""
    team.run([partial(write_state, work.optimizer_state(name), state), partial(save_model, work, name, model)])
