"""Kaldi's `fast-lstmp-layer`, recognised by its structure and computed in place, with a hand-written backward pass.

The general evaluator gives the same numbers, but spends a third of its time on small tensors and autograd's records.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rnnlm.formats.descriptors import Descriptor, node
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.operations import Operation, Training, truncated_gradient
from rnnlm.model.nnet3.plain_lstm import previous


@dataclass(frozen=True)
class ProjectedLstm:
    """The names of the loop's nodes, and what it reads from outside."""

    gates: str
    cell: str
    projection: str
    truncation: str
    past_c: str
    past_r: str
    inputs: list[Descriptor]


def find_projected_lstm(graph: Graph, loop: list[str]) -> ProjectedLstm | None:
    applied = [(name, component) for name in loop if (component := graph.component(name))]
    kinds = ["NaturalGradientAffine", "LstmNonlinearity", "NaturalGradientAffine", "BackpropTruncation"]
    if len(loop) != 9 or [component.kind for _, component in applied] != kinds:
        return None
    gates, cell, projection, truncation = (name for name, _ in applied)
    nodes = [graph.nnet.nodes[name] for name in loop]
    slices = {(str(one.input), one.dim_offset, one.dim): one.name for one in nodes if one.kind == "dim-range"}
    cell_dim = graph.dims[cell] // 2
    fed_back = graph.dims[truncation] - cell_dim
    wanted = [(cell, 0, cell_dim), (cell, cell_dim, cell_dim), (projection, 0, fed_back)]
    wanted += [(truncation, 0, cell_dim), (truncation, cell_dim, fed_back)]
    if slices.keys() != set(wanted):
        return None
    c, m, r, past_c, past_r = (slices[key] for key in wanted)
    *inputs, recurrence = graph.parts[gates]
    is_usual = (
        recurrence == previous(past_r)
        and graph.parts[cell] == [node(gates), previous(past_c)]
        and graph.parts[projection] == [node(m)]
        and graph.parts[truncation] == [node(c), node(r)]
        and inputs
        and not any(source in loop for part in inputs for source, _ in part.references())
        and graph.read_outside(loop) & set(loop) == {projection}
    )
    return ProjectedLstm(gates, cell, projection, truncation, past_c, past_r, inputs) if is_usual else None


def _tanh(x: Tensor, out: Tensor) -> Tensor:
    # By way of the sigmoid, which is three times quicker on CPUs that MKL does not favour.
    return torch.mul(x, 2, out=out).sigmoid_().mul_(2).sub_(1)


def _through_sigmoid(product: Tensor, y: Tensor, out: Tensor) -> None:
    """From y times its derivative, to the derivative of the sigmoid's input."""
    torch.addcmul(product, product, y, value=-1, out=out)


class _Recurrence(torch.autograd.Function):
    """What must go a position at a time. C is the cell's dimension, P the projection's, and R of those feed back."""

    @staticmethod
    def forward(
        ctx: Any,
        from_input: Tensor,  # [T, B, 4C] the gates' bias and their share from outside the loop
        projection_bias: Tensor,  # [T, B, P]
        recurrent: Tensor,  # [4C, R]
        peepholes: Tensor,  # [3, C]
        projection: Tensor,  # [P, C]
        first_c: Tensor,  # [B, C]
        first_r: Tensor,  # [B, R]
        scale: float,
        limits: dict[str, Any] | None,  # the truncation's, if they apply
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the projection [T, B, P], m [T, B, C], and c and r as fed back, from before the first position on."""
        length, (rows, cell_dim) = len(from_input), first_c.shape
        gates, outputs, recurrent = torch.empty_like(from_input), projection_bias.clone(), recurrent.contiguous()
        cells, squashed, m = (gates.new_empty(length, rows, cell_dim) for _ in range(3))
        past_c, past_r = gates.new_empty(length + 1, *first_c.shape), gates.new_empty(length + 1, *first_r.shape)
        past_c[0], past_r[0] = first_c, first_r
        for t in range(length):
            four = torch.addmm(from_input[t], past_r[t], recurrent.T, out=gates[t]).view(rows, 4, cell_dim)
            four[:, :2].addcmul_(peepholes[:2], past_c[t, :, None]).sigmoid_()
            i, f, g, o = four.unbind(1)
            c = torch.mul(f, past_c[t], out=cells[t]).addcmul_(i, _tanh(g, out=g))
            torch.mul(o.addcmul_(peepholes[2], c).sigmoid_(), _tanh(c, out=squashed[t]), out=m[t])
            outputs[t].addmm_(m[t], projection.T)
            torch.mul(c, scale, out=past_c[t + 1])
            torch.mul(outputs[t, :, : past_r.shape[2]], scale, out=past_r[t + 1])
        ctx.save_for_backward(gates, cells, squashed, m, past_c, past_r, recurrent, peepholes, projection)
        ctx.scale, ctx.limits = scale, limits
        ctx.mark_non_differentiable(m, past_c, past_r)
        ctx.set_materialize_grads(False)
        return outputs, m, past_c, past_r

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        gates, cells, squashed, m, past_c, past_r, recurrent, peepholes, projection = ctx.saved_tensors
        length, rows, cell_dim = cells.shape
        d_outputs, d_gates = d_outputs.clone(memory_format=torch.contiguous_format), torch.empty_like(gates)
        d_peepholes, scratch = gates.new_zeros(rows, 3, cell_dim), torch.empty_like(cells[0])
        d_past = gates.new_zeros(rows, cell_dim + past_r.shape[2])
        for t in reversed(range(length)):
            d_past = d_past.mul_(ctx.scale)
            if ctx.limits:
                d_past = truncated_gradient(d_past[None], ctx.limits, t)[0]
            d_c, d_r = d_past[:, :cell_dim], d_past[:, cell_dim:]
            d_outputs[t, :, : d_r.shape[1]] += d_r
            d_m, d_four = d_outputs[t] @ projection, d_gates[t].view(rows, 4, cell_dim)
            (i, f, g, o), (d_i, d_f, d_g, d_o) = gates[t].view_as(d_four).unbind(1), d_four.unbind(1)
            d_m_m = torch.mul(d_m, m[t], out=scratch)
            _through_sigmoid(d_m_m, o, out=d_o)
            d_c.addcmul_(d_m, o).addcmul_(d_m_m, squashed[t], value=-1).addcmul_(d_o, peepholes[2])
            d_i_i = torch.mul(torch.mul(d_c, i, out=d_g), g, out=scratch)
            d_g.addcmul_(d_i_i, g, value=-1)
            _through_sigmoid(d_i_i, i, out=d_i)
            _through_sigmoid(torch.mul(d_c.mul_(f), past_c[t], out=scratch), f, out=d_f)
            d_peepholes[:, :2].addcmul_(d_four[:, :2], past_c[t, :, None])
            d_peepholes[:, 2].addcmul_(d_o, cells[t])
            d_c.addcmul_(d_i, peepholes[0]).addcmul_(d_f, peepholes[1])
            d_r.copy_(d_gates[t] @ recurrent)
        d_recurrent = d_gates.flatten(0, 1).T @ past_r[:-1].flatten(0, 1) if ctx.needs_input_grad[2] else None
        d_projection = d_outputs.flatten(0, 1).T @ m.flatten(0, 1) if ctx.needs_input_grad[4] else None
        return d_gates, d_outputs, d_recurrent, d_peepholes.sum(0), d_projection, None, None, None, None


def run_projected_lstm(
    x: Tensor, first_c: Tensor, first_r: Tensor, operations: list[Operation], training: Training | None
) -> tuple[Tensor, Tensor, Tensor]:
    """x [T, B, X] and two states [1, B, .] -> the projection [T, B, P] and the two states after it."""
    gates, cell, projection, truncation = operations
    x = training.drop(x) if training else x
    from_outside, recurrent = gates.weights["LinearParams"].split([x.shape[-1], first_r.shape[-1]], 1)
    from_input = torch.nn.functional.linear(x, from_outside, gates.weights["BiasParams"]).float()
    bias = projection.weights["BiasParams"].expand(*x.shape[:2], -1)
    is_traced = training is not None and training.calls is not None
    if is_traced:
        from_input.requires_grad_()
        bias.requires_grad_()
    outputs, m, past_c, past_r = _Recurrence.apply(
        *(from_input, bias, recurrent, cell.weights["Params"], projection.weights["LinearParams"]),
        *(first_c[0], first_r[0], truncation.fields.get("Scale", 1.0), truncation.fields if is_traced else None),
    )
    if training and is_traced:
        # The derivatives of these two are those of the two affines' whole outputs.
        training.trace(gates.name, torch.cat([x.detach(), past_r[:-1]], -1), from_input)
        training.trace(projection.name, m, bias)
    return outputs, past_c[-1:], past_r[-1:]
