"""Evaluating an nnet3 graph with torch. Tensors are [T, B, dim]: positions, rows of the minibatch, values."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.formats.kaldi.descriptors import Descriptor
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.model.nnet3.graph import ALWAYS, INPUT, OUTPUT, Graph, is_zero_until_defined
from rnnlm.model.nnet3.lstm_loops import PlainLstm, ProjectedLstm, find_plain_lstm, find_projected_lstm
from rnnlm.model.nnet3.operations import Operation
from rnnlm.model.nnet3.plain_lstm import kernel_weights, run_plain_lstm
from rnnlm.model.nnet3.projected_lstm import run_projected_lstm
from rnnlm.model.nnet3.stack import Layer, find_stack
from rnnlm.model.nnet3.training import Training

_LONG_BEFORE_THE_SENTENCE = -1e9
Values = dict[str, Tensor]  # by the name of the node


@dataclass(frozen=True)
class _Positions:
    """Where descriptors are evaluated."""

    read: Callable[[str, int], Tensor]  # a node's values, so many positions back
    times: Tensor  # [T, B, 1] positions in the sentence


class Network:
    """A network's weights on a device. Evaluating changes none of them, so threads can share one.

    A state is a [B, S] tensor: for each row, the recent values of every node that is read with a delay, and last the
    number of positions seen.
    """

    def __init__(self, nnet: Nnet, device: torch.device) -> None:
        self.graph = Graph(nnet)
        self.device = device
        self.operations = {name: Operation(name, component, device) for name, component in nnet.components.items()}
        self.size = sum(weight.numel() for op in self.operations.values() for weight in op.weights.values())
        self._lstms = [
            find_plain_lstm(self.graph, group) or find_projected_lstm(self.graph, group) for group in self.graph.groups
        ]

    @functools.cached_property
    def stack(self) -> list[Layer] | None:
        return find_stack(self.graph)

    def to_nnet(self) -> Nnet:
        return Nnet(self.graph.nnet.nodes, {name: op.to_component() for name, op in self.operations.items()})

    def __call__(self, x: Tensor, training: Training | None = None) -> Tensor:
        """Embedded words -> the vectors that predict the next ones, from the start of a sentence."""
        if training:
            x = training.drop(x, training.word_dropout, (*x.shape[:2], 1))
        values, _ = self._evaluate(x, self.initial_state(x.shape[1]), training, lstm_weights={})
        return values[OUTPUT]

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The same from `state`, and the state after the last position. The weights must be final."""
        values, pasts = self._evaluate(x, state, None, self._final_lstm_weights)
        columns = []
        for name, past in pasts.items():
            delay = len(past)
            recent = torch.cat([past, values[name][-delay:]])[-delay:]
            columns.append(recent.transpose(0, 1).flatten(1))
        return values[OUTPUT], torch.cat([*columns, state[:, -1:] + len(x)], 1)

    def initial_state(self, rows: int) -> Tensor:
        graph = self.graph
        values: Values = {}

        def read(name: str, delay: int) -> Tensor:
            return values[name] if name in values else torch.zeros(1, 1, graph.dims[name], device=self.device)

        # A node whose inputs are all optional has a value before the sentence, the same at every position.
        before_sentence = _Positions(read, torch.full((1, 1, 1), _LONG_BEFORE_THE_SENTENCE, device=self.device))
        for name in graph.always_defined:
            values[name] = self._node(name, before_sentence, None)
        columns = [read(name, delay).flatten().repeat(delay) for name, delay in graph.delays.items()]
        return torch.cat([*columns, torch.zeros(1, device=self.device)]).expand(rows, -1)

    @functools.cached_property
    def _final_lstm_weights(self) -> dict[str, list[Tensor]]:
        lstms = [lstm for lstm in self._lstms if isinstance(lstm, PlainLstm)]
        return {lstm.gates: kernel_weights(self._operation(lstm.gates), None) for lstm in lstms}

    def _operation(self, node: str) -> Operation:
        return self.operations[self.graph.nnet.nodes[node].component]

    def _unpacked(self, state: Tensor) -> tuple[Values, Tensor]:
        """The [delay, B, dim] past of each delayed node, and the [B, 1] number of positions seen."""
        delays = self.graph.delays
        *columns, seen = state.split([delay * self.graph.dims[name] for name, delay in delays.items()] + [1], 1)
        pasts = {name: column.unflatten(1, (delays[name], -1)).transpose(0, 1) for name, column in zip(delays, columns)}
        return pasts, seen

    def _evaluate(
        self, x: Tensor, state: Tensor, training: Training | None, lstm_weights: dict[str, list[Tensor]]
    ) -> tuple[Values, Values]:
        """The nodes' values, and their pasts. `lstm_weights` are any that are ready for the fused kernel."""
        pasts, seen = self._unpacked(state)
        values = {INPUT: x}

        def read(name: str, delay: int) -> Tensor:
            if not delay:
                return values[name]
            past = pasts[name][-delay:][: len(x)].to(values[name].dtype)
            return torch.cat([past, values[name][: max(0, len(x) - delay)]])

        positions = _Positions(read, seen + torch.arange(len(x), device=self.device)[:, None, None])
        # The fused kernel hides the gates' derivatives, which Kaldi's method needs, and is slow for one position.
        may_fuse = len(x) > 1 and not (training and training.is_traced)
        for group, lstm in zip(self.graph.groups, self._lstms):
            if isinstance(lstm, PlainLstm) and may_fuse:
                values |= self._plain_lstm(lstm, positions, pasts, training, lstm_weights.get(lstm.gates))
            elif isinstance(lstm, ProjectedLstm):
                values |= self._projected_lstm(lstm, positions, pasts, training)
            elif self.graph.is_recurrent(group):
                values |= self._loop(group, positions, pasts, training)
            elif group != [INPUT]:
                values[group[0]] = self._node(group[0], positions, training, may_drop=True)
        return values, pasts

    def _plain_lstm(
        self,
        lstm: PlainLstm,
        positions: _Positions,
        pasts: Values,
        training: Training | None,
        weights: list[Tensor] | None,
    ) -> Values:
        x = self._appended(lstm.inputs, positions)
        if training:
            x = training.drop(x)
        weights = weights or kernel_weights(self._operation(lstm.gates), training)
        m, last_c = run_plain_lstm(x, pasts[lstm.m][-1:], pasts[lstm.c], weights)
        return {lstm.m: m, lstm.c: last_c}

    def _projected_lstm(
        self, lstm: ProjectedLstm, positions: _Positions, pasts: Values, training: Training | None
    ) -> Values:
        x = self._appended(lstm.inputs, positions)
        operations = [self._operation(name) for name in (lstm.gates, lstm.cell, lstm.projection, lstm.truncation)]
        projected, last_c, last_r = run_projected_lstm(x, pasts[lstm.past_c], pasts[lstm.past_r], operations, training)
        return {lstm.projection: projected, lstm.past_c: last_c, lstm.past_r: last_r}

    def _loop(self, loop: list[str], whole: _Positions, pasts: Values, training: Training | None) -> Values:
        """Any recurrence, one position at a time."""
        steps = {name: list(pasts[name].split(1)) if name in pasts else [] for name in loop}
        position = 0

        @functools.cache
        def from_outside(name: str, delay: int) -> tuple[Tensor, ...]:
            values = whole.read(name, delay)
            is_gate_mask = name != INPUT and not self.graph.parts[name]
            if training and not is_gate_mask:
                values = training.drop(values)
            return values.split(1)

        def read(name: str, delay: int) -> Tensor:
            if name in steps:
                return steps[name][self.graph.delays.get(name, 0) + position - delay]
            return from_outside(name, delay)[position]

        for position, times in enumerate(whole.times.split(1)):
            if training:
                training.position = position
            for name in loop:
                steps[name].append(self._node(name, _Positions(read, times), training))
        if training:
            training.position = 0
        needed = self.graph.read_outside(loop) | pasts.keys()
        return {name: torch.cat(steps[name][-len(whole.times) :]) for name in loop if name in needed}

    def _node(self, name: str, positions: _Positions, training: Training | None, may_drop: bool = False) -> Tensor:
        node = self.graph.nnet.nodes[name]
        x = self._appended(self.graph.parts[name], positions)
        if node.kind == "dim-range":
            return x.narrow(-1, node.dim_offset, node.dim)
        if node.kind == "output":
            return x
        operation = self.operations[node.component]
        if training and may_drop and operation.is_affine:
            x = training.drop(x)
        return operation(x, training)

    def _appended(self, parts: list[Descriptor], positions: _Positions) -> Tensor:
        if not parts:  # A dropout mask reads nothing, but takes its shape from its input.
            return positions.times[..., :0]
        terms = [self._term(part, positions, 0) for part in parts]
        return terms[0] if len(terms) == 1 else torch.cat(terms, -1)

    def _term(self, term: Descriptor, positions: _Positions, delay: int) -> Tensor:
        if term.form == "Node":
            return positions.read(term.name, delay)
        if term.form == "Const":
            return positions.times.new_full((*positions.times.shape[:2], term.integer), term.real)
        if term.form == "Offset":
            return self._term(term.operands[0], positions, delay - term.integer)
        first, *others = (self._term(operand, positions, delay) for operand in term.operands)
        if term.form == "Scale":
            return first * term.real
        if term.form == "Sum":
            return sum(others, first)
        start = self.graph.first_time(term.operands[0]) + delay
        if start == ALWAYS or is_zero_until_defined(term):
            return first
        if term.form == "Failover":
            return torch.where(positions.times >= start, first, others[0])
        return torch.where(positions.times >= start, first, 0.0)
