"""An LSTM without peepholes, on PyTorch's fused kernel. C is the cell's dimension, and X that of its input."""

import torch
from torch import Tensor

from rnnlm.model.nnet3.operations import Operation
from rnnlm.model.nnet3.training import Training


def kernel_weights(gates: Operation, training: Training | None) -> list[Tensor]:
    """As the kernel takes them: the [4C, X] and [4C, C] matrices, and two [4C] biases, of which we need one."""
    matrix, bias = gates.weights["LinearParams"], gates.weights["BiasParams"]
    cell_dim = len(bias) // 4
    from_input, from_state = matrix.split([matrix.shape[1] - cell_dim, cell_dim], 1)
    if training:
        from_state = training.drop(from_state, training.recurrent_dropout)
    weights = [from_input, from_state, bias, torch.zeros_like(bias)]
    if matrix.is_cuda:
        return in_one_buffer(weights)
    return [weight.contiguous() for weight in weights]


def in_one_buffer(weights: list[Tensor]) -> list[Tensor]:
    """Copies that follow one another in memory. cuDNN copies any others itself, with a warning, at every call."""
    buffer = torch.cat([weight.flatten() for weight in weights])
    pieces = buffer.split([weight.numel() for weight in weights])
    return [piece.view(weight.shape) for piece, weight in zip(pieces, weights)]


def run_plain_lstm(x: Tensor, previous_m: Tensor, previous_c: Tensor, weights: list[Tensor]) -> tuple[Tensor, Tensor]:
    """x [T, B, X] and two states [1, B, C] -> m [T, B, C] and the last c [1, B, C]."""
    m, _, c = torch.lstm(
        x,
        (previous_m.contiguous(), previous_c.contiguous()),
        weights,
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )
    return m, c
