"""The gradients of one minibatch, whether it is computed at once, in parts, or by several processes."""

from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor

from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.operations import Training
from rnnlm.training.batch import Batch
from rnnlm.training.objective import Loss, loss_gradients
from rnnlm.training.process_group import ProcessGroup

Half = tuple[torch.dtype, Tensor]  # the type that the network runs in, and a factor on all gradients


def _of_part(
    network: Network, vectors: Tensor, batch: Batch, loss: Loss, training: Training, half: Half | None
) -> tuple[Tensor, Tensor]:
    """The gradient of the [W, D] `vectors`, and the sums."""
    inputs = vectors[batch.inputs].requires_grad_()
    with torch.autocast(vectors.device.type, half[0]) if half else nullcontext():
        outputs = network(inputs, training).flatten(0, 1).float()
    gradients = loss_gradients(outputs.detach(), vectors, batch, loss)
    if half:
        gradients.outputs.mul_(half[1])
        gradients.words.mul_(half[1])
    outputs.backward(gradients.outputs)
    if inputs.grad is not None:
        gradients.words.index_add_(0, batch.inputs.flatten(), inputs.grad.flatten(0, 1))
    return gradients.words, gradients.sums


def backpropagate(
    network: Network,
    embedding: Embedding,
    batch: Batch,
    loss: Loss,
    training: Training,
    team: ProcessGroup,
    half: Half | None = None,
) -> tuple[Tensor, Tensor]:
    """Leave the summed loss's gradients in the network; return those of the [R, D] table rows, and the sums."""
    vectors = embedding.vectors(batch.lookup)
    if team == ProcessGroup():
        of_words, sums = _of_part(network, vectors, batch, loss, training, half)
        return batch.lookup.row_gradient(of_words), sums

    num_rows, random_state = batch.inputs.shape[1], training.generator.get_state()
    parts = [(rows, batch.part(rows)) for rows in team.my_rows(num_rows) if rows.start < rows.stop]
    if not parts:  # One row with no weight keeps this process in step with the others.
        idle = batch.part(slice(0, 1))
        parts = [(slice(0, 1), replace(idle, weights=torch.zeros_like(idle.weights)))]
    of_words, sums = torch.zeros_like(vectors), vectors.new_zeros(3)
    for rows, part in parts:
        training.generator.set_state(random_state)
        training.share = rows, num_rows
        for total, term in zip((of_words, sums), _of_part(network, vectors, part, loss, training, half)):
            total += term
    # Every process has the same W words, so no other row of the embedding is exchanged.
    weights = (weight for operation in network.operations.values() for weight in operation.weights.values())
    team.add_up([of_words, sums, *(weight.grad for weight in weights if weight.grad is not None)])
    return batch.lookup.row_gradient(of_words), sums
