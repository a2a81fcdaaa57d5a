"""Recognising, by its structure alone, a loop that PyTorch's fused LSTM kernel can compute."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.formats.descriptors import Descriptor, node, offset
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.operations import Training


@dataclass(frozen=True)
class PlainLstm:
    """The names of the loop's nodes, and what it reads from outside."""

    gates: str
    c: str
    m: str
    inputs: list[Descriptor]


def previous(name: str) -> Descriptor:
    return Descriptor("IfDefined", (offset(node(name), -1),))


def find_plain_lstm(graph: Graph, loop: list[str]) -> PlainLstm | None:
    if len(loop) != 4:
        return None
    gates, cell, *slices = loop
    c, m = sorted(slices, key=lambda name: graph.nnet.nodes[name].dim_offset)
    affine, nonlinearity = graph.component(gates), graph.component(cell)
    if not (affine and "BiasParams" in affine.fields and nonlinearity and nonlinearity.kind == "LstmNonlinearity"):
        return None
    dim = graph.dims[cell] // 2
    *inputs, fed_back = graph.parts[gates]
    ranges = [(graph.nnet.nodes[name].dim_offset, graph.nnet.nodes[name].dim) for name in (c, m)]
    is_plain = (
        nonlinearity.learning_rate_factor == 0
        and not nonlinearity.fields["Params"].any()
        and ranges == [(0, dim), (dim, dim)]
        and graph.parts[c] == graph.parts[m] == [node(cell)]
        and graph.parts[cell] == [node(gates), previous(c)]
        and fed_back == previous(m)
        and inputs
        and not any(source in loop for part in inputs for source, _ in part.references())
        and not graph.read_outside(loop) & {gates, cell, c}  # the kernel gives these for no position but the last
    )
    return PlainLstm(gates, c, m, inputs) if is_plain else None


def run_plain_lstm(
    x: Tensor, previous_m: Tensor, previous_c: Tensor, weights: dict[str, Tensor], training: Training | None
) -> tuple[Tensor, Tensor]:
    """x [T, B, X] and two states [1, B, C] -> m [T, B, C] and the last c [1, B, C]."""
    from_input, from_state = weights["LinearParams"].split([x.shape[-1], previous_m.shape[-1]], 1)
    if training:
        x, from_state = training.drop(x), training.drop(from_state, training.recurrent_dropout)
    bias = weights["BiasParams"]
    parameters = [from_input.contiguous(), from_state.contiguous(), bias, torch.zeros_like(bias)]
    state = previous_m.contiguous(), previous_c.contiguous()
    m, _, c = torch.lstm(x, state, parameters, True, 1, 0.0, torch.is_grad_enabled(), False, False)
    return m, c
