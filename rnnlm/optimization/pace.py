"""How quickly this machine trains a model, from a few real steps."""

import time
from itertools import chain, count, islice

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.cores import usable_cores
from rnnlm.formats.kaldi.sampling_lm import SamplingLm
from rnnlm.formats.symbols import SpecialIds
from rnnlm.model.device import choose_device, training_settings
from rnnlm.model.storage import Model
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.adaptive import AdaptiveMethod
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import team_of
from rnnlm.options.training import TrainOptions
from rnnlm.text.splits import Split

_NUM_MINIBATCHES = 6


def words_per_second(
    model: Model,
    options: TrainOptions,
    text: Split,
    unigram: Floats,
    special: SpecialIds,
    seconds: float,
    may_use_gpu: bool,
) -> float:
    """Measured for at least `seconds`, on a GPU if it may and there is one. The model is spoilt."""
    device, rng = choose_device(may_use_gpu), np.random.default_rng(0)
    layout = AdaptiveMethod.layout(options, special, SamplingLm(unigram, []) if options.num_samples else None)
    # Each is new, as in training. A few that were repeated would stay in the processor's caches.
    egs = chain.from_iterable(layout.egs(text, [np.arange(len(text))], rng) for _ in count())

    def train_on_a_few() -> int:
        words = 0
        for eg in islice(egs, _NUM_MINIBATCHES):
            batch = make_batch(eg)
            sums = method.step(batch, options.final_effective_lrate)
            words += batch.num_words
        sums.cpu()  # waits for a GPU
        return words

    with training_settings(device, deterministic=False), team_of(usable_cores()) as team:
        learner = Learner.of(model, device, 0, ProcessGroup(), team)
        method = AdaptiveMethod(learner, options, OptimizerState(options.optimizer), num_jobs=1)
        make_batch = BatchMaker(learner.embedding)
        train_on_a_few()  # The first steps are slow.
        started, words = time.perf_counter(), train_on_a_few()
        while time.perf_counter() - started < seconds:
            words += train_on_a_few()
        return words / (time.perf_counter() - started)
