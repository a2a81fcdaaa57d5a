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

# Every part reads all the weights, and holds Python's lock for as long as any other. Smaller ones gain nothing.
_FEWEST_POSITIONS_FOR_A_THREAD = 350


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
    length, num_rows = batch.inputs.shape
    own_rows = group.own_rows(num_rows)
    if not own_rows:  # One row with no weight keeps this process in step with the others.
        own_rows, batch = [slice(0, 1)], replace(batch, weights=torch.zeros_like(batch.weights))

    totals: list[Tensor] = []
    trainings: list[Training] = []
    for rows in own_rows:
        num_threads = min(team.size, (rows.stop - rows.start) * length // _FEWEST_POSITIONS_FOR_A_THREAD)
        parts = even_slices(rows, max(1, num_threads))
        of_parts = [training.for_rows(part, num_rows) for part in parts]
        tasks = [partial(step.of, batch.part(part), one) for part, one in zip(parts, of_parts)]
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


def _total(terms: tuple[Tensor, ...]) -> Tensor:
    """In their order, so that the rounding does not depend on which thread was first."""
    total = terms[0] + terms[1]
    for term in terms[2:]:
        total += term
    return total
