"""Evaluating an nnet3 graph with torch. Tensors are [T, B, dim]: positions, rows of the minibatch, values."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from rnnlm.formats.descriptors import Descriptor
from rnnlm.formats.nnet3 import Nnet
from rnnlm.model.nnet3.graph import ALWAYS, INPUT, OUTPUT, Graph
from rnnlm.model.nnet3.operations import Operation, Training
from rnnlm.model.nnet3.plain_lstm import find_plain_lstm, run_plain_lstm
from rnnlm.model.nnet3.projected_lstm import find_projected_lstm, run_projected_lstm


@dataclass(frozen=True)
class _Frame:
    """Where a descriptor is evaluated."""

    read: Callable[[str, int], Tensor]  # a node's values, so many positions back
    times: Tensor  # [T, B, 1] positions in the sentence


class Network:
    """A network's weights on a device. Evaluating changes nothing, so threads can share one.

    A state is a [B, S] tensor: for each row, the recent values of every node that is read with a delay, and last the
    number of positions seen.
    """

    def __init__(self, nnet: Nnet, device: torch.device) -> None:
        self.graph = Graph(nnet)
        self.device = device
        self.operations = {name: Operation(name, component, device) for name, component in nnet.components.items()}
        self._plain_lstms = {group[0]: find_plain_lstm(self.graph, group) for group in self.graph.groups}
        self._projected_lstms = {group[0]: find_projected_lstm(self.graph, group) for group in self.graph.groups}

    def to_nnet(self) -> Nnet:
        return Nnet(self.graph.nnet.nodes, {name: op.to_component() for name, op in self.operations.items()})

    def __call__(self, x: Tensor, training: Training | None = None) -> Tensor:
        """Embedded words -> the vectors that predict the next ones, from the start of a sentence."""
        if training:
            x = training.drop(x, training.word_dropout, (*x.shape[:2], 1))
        values, _ = self._evaluate(x, self.initial_state(x.shape[1]), training)
        return values[OUTPUT]

    def advance(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The same from `state`, and the state after the last position."""
        values, pasts = self._evaluate(x, state, None)
        recent = [torch.cat([past, values[name][-len(past) :]])[-len(past) :] for name, past in pasts.items()]
        columns = [history.transpose(0, 1).flatten(1) for history in recent]
        return values[OUTPUT], torch.cat([*columns, state[:, -1:] + len(x)], 1)

    def initial_state(self, rows: int) -> Tensor:
        @functools.cache
        def before_sentence(name: str, delay: int = 0) -> Tensor:
            # A node whose inputs are all optional has a value there, the same at every position.
            if not self.graph.is_always_defined(name):
                return torch.zeros(1, 1, self.graph.dims[name], device=self.device)
            return self._node(name, _Frame(before_sentence, torch.full((1, 1, 1), -1e9, device=self.device)), None)

        columns = [before_sentence(name).flatten().repeat(delay) for name, delay in self.graph.delays.items()]
        return torch.cat([*columns, torch.zeros(1, device=self.device)]).expand(rows, -1)

    def _evaluate(
        self, x: Tensor, state: Tensor, training: Training | None
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Every node's values, and the [delay, B, dim] values before them."""
        graph = self.graph
        *columns, seen = state.split([delay * graph.dims[name] for name, delay in graph.delays.items()] + [1], 1)
        pasts = {
            name: column.unflatten(1, (delay, -1)).transpose(0, 1)
            for (name, delay), column in zip(graph.delays.items(), columns)
        }
        values = {INPUT: x}

        def read(name: str, delay: int) -> Tensor:
            if not delay:
                return values[name]
            return torch.cat([pasts[name][-delay:][: len(x)], values[name][: max(0, len(x) - delay)]])

        frame = _Frame(read, seen + torch.arange(len(x), device=self.device)[:, None, None])
        # The fused kernel hides the gates' derivatives, which Kaldi's method needs, and is slow for one position.
        may_fuse = len(x) > 1 and not (training and training.calls is not None)
        for group in graph.groups:
            if may_fuse and (lstm := self._plain_lstms[group[0]]):
                inputs = self._appended(lstm.inputs, frame)
                weights = self.operations[graph.nnet.nodes[lstm.gates].component].weights
                values[lstm.m], values[lstm.c] = run_plain_lstm(
                    inputs, pasts[lstm.m][-1:], pasts[lstm.c], weights, training
                )
            elif kaldis := self._projected_lstms[group[0]]:
                parts = kaldis.gates, kaldis.cell, kaldis.projection, kaldis.truncation
                values[kaldis.projection], values[kaldis.past_c], values[kaldis.past_r] = run_projected_lstm(
                    self._appended(kaldis.inputs, frame),
                    pasts[kaldis.past_c],
                    pasts[kaldis.past_r],
                    [self.operations[graph.nnet.nodes[name].component] for name in parts],
                    training,
                )
            elif graph.is_recurrent(group):
                values |= self._loop(group, frame, pasts, training)
            elif group != [INPUT]:
                values[group[0]] = self._node(group[0], frame, training, may_drop=True)
        return values, pasts

    def _loop(
        self, loop: list[str], whole: _Frame, pasts: dict[str, Tensor], training: Training | None
    ) -> dict[str, Tensor]:
        """Any recurrence, one position at a time."""
        steps = {name: list(pasts[name].split(1)) if name in pasts else [] for name in loop}
        position = 0

        @functools.cache
        def from_outside(name: str, delay: int) -> tuple[Tensor, ...]:
            values = whole.read(name, delay)
            is_gate_mask = name != INPUT and not self.graph.parts[name]
            return (training.drop(values) if training and not is_gate_mask else values).split(1)

        def read(name: str, delay: int) -> Tensor:
            if name in steps:
                return steps[name][self.graph.delays.get(name, 0) + position - delay]
            return from_outside(name, delay)[position]

        for position, times in enumerate(whole.times.split(1)):
            if training:
                training.position = position
            for name in loop:
                steps[name].append(self._node(name, _Frame(read, times), training))
        if training:
            training.position = 0
        needed = self.graph.read_outside(loop) | pasts.keys()
        return {name: torch.cat(steps[name][-len(whole.times) :]) for name in loop if name in needed}

    def _node(self, name: str, frame: _Frame, training: Training | None, may_drop: bool = False) -> Tensor:
        node = self.graph.nnet.nodes[name]
        x = self._appended(self.graph.parts[name], frame)
        if node.kind == "dim-range":
            return x.narrow(-1, node.dim_offset, node.dim)
        if node.kind == "output":
            return x
        operation = self.operations[node.component]
        return operation(training.drop(x) if training and may_drop and operation.is_affine else x, training)

    def _appended(self, parts: list[Descriptor], frame: _Frame) -> Tensor:
        terms = [self._term(part, frame, 0) for part in parts] or [frame.times[..., :0]]
        return terms[0] if len(terms) == 1 else torch.cat(terms, -1)

    def _term(self, term: Descriptor, frame: _Frame, delay: int) -> Tensor:
        if term.form == "Node":
            return frame.read(term.name, delay)
        if term.form == "Const":
            return frame.times.new_full((*frame.times.shape[:2], term.integer), term.real)
        if term.form == "Offset":
            return self._term(term.operands[0], frame, delay - term.integer)
        first, *others = (self._term(operand, frame, delay) for operand in term.operands)
        if term.form == "Scale":
            return first * term.real
        if term.form == "Sum":
            return sum(others, first)
        start = self.graph.first_time(term.operands[0]) + delay
        # One node alone needs no mask, since a state holds zeros for it before the sentence.
        is_one_node = all(inner.form in ("Node", "Offset", "Scale") for inner in term.operands[0].walk())
        if start == ALWAYS or (term.form == "IfDefined" and is_one_node):
            return first
        return torch.where(frame.times >= start, first, others[0] if others else 0.0)
