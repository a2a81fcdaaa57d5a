"""Kaldi's `fast-lstmp-layer`, computed in place, with a hand-written backward pass.

The general evaluator gives the same numbers, but spends a third of its time on small tensors and autograd's records.
"""

from typing import Any

import torch
from torch import Tensor

from rnnlm.model.nnet3.operations import Operation
from rnnlm.model.nnet3.training import Training
from rnnlm.model.nnet3.truncation import GradientLimits


def _tanh(x: Tensor, out: Tensor) -> Tensor:
    # By way of the sigmoid, which is three times quicker on CPUs that MKL does not favour.
    return torch.mul(x, 2, out=out).sigmoid_().mul_(2).sub_(1)


def _through_sigmoid(d_y_times_y: Tensor, y: Tensor, out: Tensor) -> None:
    """The derivative of x, where y = sigmoid(x): d_y * y * (1 - y)."""
    torch.addcmul(d_y_times_y, d_y_times_y, y, value=-1, out=out)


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
        limits: GradientLimits | None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the projection [T, B, P], m [T, B, C], and c and r as fed back, from before the first position on."""
        length, (rows, cell_dim), recurrent_dim = len(from_input), first_c.shape, first_r.shape[1]
        recurrent = recurrent.contiguous()
        gates, outputs = torch.empty_like(from_input), projection_bias.clone()
        cells, tanh_cells, m = (gates.new_empty(length, rows, cell_dim) for _ in range(3))
        past_c, past_r = gates.new_empty(length + 1, rows, cell_dim), gates.new_empty(length + 1, rows, recurrent_dim)
        past_c[0], past_r[0] = first_c, first_r
        for t in range(length):
            by_gate = torch.addmm(from_input[t], past_r[t], recurrent.T, out=gates[t]).view(rows, 4, cell_dim)
            i, f, g, o = by_gate.unbind(1)
            by_gate[:, :2].addcmul_(peepholes[:2], past_c[t, :, None]).sigmoid_()  # i and f
            _tanh(g, out=g)
            c = torch.mul(f, past_c[t], out=cells[t]).addcmul_(i, g)
            o.addcmul_(peepholes[2], c).sigmoid_()
            torch.mul(o, _tanh(c, out=tanh_cells[t]), out=m[t])
            outputs[t].addmm_(m[t], projection.T)
            torch.mul(c, scale, out=past_c[t + 1])
            torch.mul(outputs[t, :, :recurrent_dim], scale, out=past_r[t + 1])
        ctx.save_for_backward(gates, cells, tanh_cells, m, past_c, past_r, recurrent, peepholes, projection)
        ctx.scale, ctx.limits = scale, limits
        ctx.mark_non_differentiable(m, past_c, past_r)
        ctx.set_materialize_grads(False)
        return outputs, m, past_c, past_r

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        """`d_x` is the derivative of x. Those of i, f, g and o end as the derivatives of the gates' inputs."""
        gates, cells, tanh_cells, m, past_c, past_r, recurrent, peepholes, projection = ctx.saved_tensors
        (length, rows, cell_dim), recurrent_dim = cells.shape, past_r.shape[2]
        d_outputs, d_gates = d_outputs.clone(memory_format=torch.contiguous_format), torch.empty_like(gates)
        d_peepholes, scratch = gates.new_zeros(rows, 3, cell_dim), torch.empty_like(cells[0])
        d_past = gates.new_zeros(rows, cell_dim + recurrent_dim)
        for t in reversed(range(length)):
            d_past = d_past.mul_(ctx.scale)
            if ctx.limits:
                d_past = ctx.limits.apply(d_past[None], t)[0]
            d_c, d_r = d_past[:, :cell_dim], d_past[:, cell_dim:]
            d_by_gate = d_gates[t].view(rows, 4, cell_dim)
            i, f, g, o = gates[t].view_as(d_by_gate).unbind(1)
            d_i, d_f, d_g, d_o = d_by_gate.unbind(1)

            # output = projection(m), and its first part is r.
            d_outputs[t, :, :recurrent_dim] += d_r
            d_m = d_outputs[t] @ projection

            # m = o * tanh(c), and o looks at c through its peephole.
            d_m_times_m = torch.mul(d_m, m[t], out=scratch)
            _through_sigmoid(d_m_times_m, o, out=d_o)
            d_c.addcmul_(d_m, o).addcmul_(d_m_times_m, tanh_cells[t], value=-1).addcmul_(d_o, peepholes[2])

            # c = i * g + f * past_c. From here on d_c is the derivative of past_c.
            torch.mul(d_c, i, out=d_g)
            d_i_times_i = torch.mul(d_g, g, out=scratch)
            d_g.addcmul_(d_i_times_i, g, value=-1)
            _through_sigmoid(d_i_times_i, i, out=d_i)
            d_c.mul_(f)
            d_f_times_f = torch.mul(d_c, past_c[t], out=scratch)
            _through_sigmoid(d_f_times_f, f, out=d_f)

            # i and f look at past_c through their peepholes, and all the gates read past_r.
            d_peepholes[:, :2].addcmul_(d_by_gate[:, :2], past_c[t, :, None])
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
    if training:
        x = training.drop(x)
    from_outside, recurrent = gates.weights["LinearParams"].split([x.shape[-1], first_r.shape[-1]], 1)
    from_input = torch.nn.functional.linear(x, from_outside, gates.weights["BiasParams"]).float()
    projection_bias = projection.weights["BiasParams"].expand(*x.shape[:2], -1)
    limits = None
    if training and training.is_traced:
        limits = GradientLimits.of(truncation.component)
        from_input.requires_grad_()
        projection_bias.requires_grad_()
    outputs, m, past_c, past_r = _Recurrence.apply(
        from_input,
        projection_bias,
        recurrent,
        cell.weights["Params"],
        projection.weights["LinearParams"],
        first_c[0],
        first_r[0],
        truncation.fields.get("Scale", 1.0),
        limits,
    )
    if training and training.is_traced:
        # Each of these is added to the rest of its affine's output, so it has that output's derivative.
        training.trace(gates.name, torch.cat([x.detach(), past_r[:-1]], -1), from_input)
        training.trace(projection.name, m, projection_bias)
    return outputs, past_c[-1:], past_r[-1:]
