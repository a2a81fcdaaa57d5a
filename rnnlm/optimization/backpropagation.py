"""The gradients of one minibatch, whose rows may be shared among threads and processes, or taken a part at a time."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import torch
from torch import Tensor

from rnnlm.model.nnet3.training import Training
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.objective import Loss
from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.part_gradients import PartGradients
from rnnlm.optimization.process_group import even_slices

# Every part rounds all the weights, and has gradients of its own for them.
_FEWEST_POSITIONS_FOR_A_THREAD = 100
# Each part holds Python's lock for about a millisecond: as long as this many positions times weights take to train.
_WORK_UNDER_THE_LOCK = 1.2e7


@dataclass(frozen=True)
class StepGradients:
    """Of the summed loss."""

    rows: Tensor  # [R, D], of the table's rows in the batch's lookup
    weights: dict[str, Tensor]  # of those that require one, by their names in `Learner.weights`
    sums: Tensor  # [3], as in `Gradients`


def backpropagate(
    learner: Learner, batch: Batch, loss: Loss, training: Training, precision: Precision
) -> StepGradients:
    group, team = learner.group, learner.team
    weights = {name: weight for name, weight in learner.weights.items() if weight.requires_grad}
    run = team.run if precision.uses_kernels else None
    step = PartGradients(learner.network, weights, learner.embedding.vectors(batch.lookup, run), loss, precision)
    num_rows = batch.inputs.shape[1]
    own_rows = group.own_rows(num_rows)
    if not own_rows:  # One row with no weight keeps this process in step with the others.
        own_rows, batch = [slice(0, 1)], replace(batch, weights=torch.zeros_like(batch.weights))

    totals: list[Tensor] = []
    trainings: list[Training] = []
    for rows in own_rows:
        parts = even_slices(rows, min(team.size, _most_threads(learner, batch, rows)))
        of_parts = [training.for_rows(part, num_rows) for part in parts]
        tasks = [partial(step.of, batch, part, one) for part, one in zip(parts, of_parts)]
        results = [result.tensors for result in team.run(tasks, attrgetter("chores"))]
        if totals:
            results.insert(0, totals)
        totals = team.run([partial(_total, terms) for terms in zip(*results)]) if len(results) > 1 else results[0]
        trainings += of_parts
    training.collect(trainings)
    # Every process has the same W words, so no other row of the embedding is exchanged.
    group.add_up(totals)
    sums, word_gradient, *weight_gradients = totals
    return StepGradients(batch.lookup.row_gradient(word_gradient, run), dict(zip(weights, weight_gradients)), sums)


def _most_threads(learner: Learner, batch: Batch, rows: slice) -> int:
    """That still gain. n of them take about work / n + n x the time under the lock, which is least at this n."""
    positions = (rows.stop - rows.start) * len(batch.inputs)
    work = positions * (learner.network.size + batch.inverse_probs.shape[1] * learner.network.graph.dim)
    return max(1, min(positions // _FEWEST_POSITIONS_FOR_A_THREAD, int((work / _WORK_UNDER_THE_LOCK) ** 0.5)))


def _total(terms: tuple[Tensor, ...]) -> Tensor:
    """In their order, so that the rounding does not depend on which thread was first."""
    total = terms[0] + terms[1]
    for term in terms[2:]:
        total += term
    return total
