"""The gradients of one minibatch, whether it is computed at once, in parts, or by several processes."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.operations import Training
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.objective import Loss
from rnnlm.optimization.optimizers.precision import HalfPrecision


def backpropagate(
    learner: Learner, batch: Batch, loss: Loss, training: Training, half: HalfPrecision | None = None
) -> tuple[Tensor, Tensor]:
    """Leave the summed loss's gradients in the network; return those of the [R, D] table rows, and the sums."""
    network, group = learner.network, learner.group
    vectors = learner.embedding.vectors(batch.lookup)
    if group.num_parts == 1:
        word_gradient, sums = _backpropagate_part(network, vectors, batch, loss, training, half)
        return batch.lookup.row_gradient(word_gradient), sums

    num_rows, random_state = batch.inputs.shape[1], training.generator.get_state()
    word_gradient, sums = torch.zeros_like(vectors), vectors.new_zeros(3)
    for rows, part in _own_parts(batch, group.own_rows(num_rows)):
        # Each part draws the whole minibatch's dropout masks, and takes its rows of them.
        training.generator.set_state(random_state)
        training.share = rows, num_rows
        part_gradient, part_sums = _backpropagate_part(network, vectors, part, loss, training, half)
        word_gradient += part_gradient
        sums += part_sums
    # Every process has the same W words, so no other row of the embedding is exchanged.
    weight_gradients = [weight.grad for weight in learner.weights.values() if weight.grad is not None]
    group.add_up([word_gradient, sums, *weight_gradients])
    return batch.lookup.row_gradient(word_gradient), sums


def _own_parts(batch: Batch, own_rows: list[slice]) -> list[tuple[slice, Batch]]:
    if own_rows:
        return [(rows, batch.part(rows)) for rows in own_rows]
    # One row with no weight keeps this process in step with the others.
    first_row = slice(0, 1)
    part = batch.part(first_row)
    return [(first_row, replace(part, weights=torch.zeros_like(part.weights)))]


def _backpropagate_part(
    network: Network, vectors: Tensor, batch: Batch, loss: Loss, training: Training, half: HalfPrecision | None
) -> tuple[Tensor, Tensor]:
    """The gradient of the [W, D] `vectors`, and the sums."""
    inputs = functional.embedding(batch.inputs, vectors).requires_grad_()
    if half:
        with torch.autocast(vectors.device.type, half.dtype):
            outputs = network(inputs, training)
    else:
        outputs = network(inputs, training)
    outputs = outputs.flatten(0, 1).float()
    gradients = loss.gradients(outputs.detach(), vectors, batch)
    if half:
        gradients.outputs.mul_(half.loss_scale)
        gradients.words.mul_(half.loss_scale)
    # The same as outputs.backward(gradients.outputs), for which torch spends half a second importing sympy.
    torch.dot(outputs.flatten(), gradients.outputs.flatten()).backward()
    if inputs.grad is not None:
        gradients.words.index_add_(0, batch.inputs.flatten(), inputs.grad.flatten(0, 1))
    return gradients.words, gradients.sums
