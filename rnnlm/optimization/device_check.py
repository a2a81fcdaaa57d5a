"""Before a GPU trains, a few steps on it are compared with the same steps on the CPU."""

import copy
from dataclasses import replace

import numpy as np
import torch

from rnnlm.batches.layouts import Eg
from rnnlm.batches.stream import EgStream
from rnnlm.errors import RnnlmError
from rnnlm.model.storage import Model, in_test_mode
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import Team
from rnnlm.options.training import TrainOptions

_NUM_STEPS = 6
_SHARE_OF_THE_RATE = 0.2  # so that the loss falls smoothly
# In nats a word, and as a share of what the steps gain. bfloat16 on a CPU stays well within it.
_TOLERANCE, _TOLERANCE_OF_THE_GAIN = 0.03, 0.25


def _losses(model: Model, options: TrainOptions, eg: Eg, device: torch.device, team: Team) -> np.ndarray:
    """[steps] of one minibatch, which is repeated so that a faulty update shows in the next loss."""
    learner = Learner.of(model, device, 0, ProcessGroup(), team)
    method = METHODS[options.optimizer](learner, options, OptimizerState(options.optimizer), 1)
    batch = BatchMaker(learner.embedding, all_words=options.fixed_shapes and not options.is_kaldi_method)(eg)
    rate = _SHARE_OF_THE_RATE * options.initial_effective_lrate
    sums = np.array([method.step(batch, rate).tolist() for _ in range(_NUM_STEPS)])
    return -(sums[:, 0] + sums[:, 2]) / max(batch.total_weight, 1e-6)


def check_against_cpu(model: Model, options: TrainOptions, egs: EgStream, device: torch.device, team: Team) -> float:
    """Returns the largest difference in the loss. The model is not changed."""
    # Two kinds of device draw different masks.
    model = replace(model, nnet=in_test_mode(model.nnet))
    options = replace(options, dropout=0, word_dropout=0, recurrent_dropout=0)
    eg = next(iter(egs))
    expected = _losses(copy.deepcopy(model), replace(options, half_precision=False), eg, torch.device("cpu"), team)
    found = _losses(copy.deepcopy(model), options, eg, device, team)
    differences = np.abs(found - expected)
    allowed = _TOLERANCE + _TOLERANCE_OF_THE_GAIN * np.abs(expected - expected[0])
    if np.isfinite(expected).all() and not (differences <= allowed).all():
        step = int(np.argmin(differences <= allowed))
        raise RnnlmError(
            f"the GPU {device} does not train as the CPU does: in step {step + 1} its loss is {found[step]:.3f}, "
            f"not {expected[step]:.3f}; try --half-precision false, or give --use-gpu false."
        )
    return float(differences.max())
