"""Scoring with a network on NumPy alone."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.model.expressions import Expression, in_order
from rnnlm.model.nnet3.compiler import compile_network
from rnnlm.model.numpy_kernels import kernel
from rnnlm.model.state_machine import Loop, Memory, sequence_plan

Kernel = Callable[..., Floats]


class _Function:
    """Expressions as a flat list of calls, each of which adds one value to a list."""

    def __init__(
        self, arguments: Sequence[Expression], results: Sequence[Expression], kernels: Mapping[Expression, Kernel]
    ) -> None:
        body = in_order(results, set(arguments))
        index = {expression: number for number, expression in enumerate([*arguments, *body])}
        self._calls = [_call(kernels[one], [index[operand] for operand in one.operands]) for one in body]
        self._results = [index[result] for result in results]

    def __call__(self, values: list[Floats]) -> list[Floats]:
        """`values` are those of the arguments. The list is used up."""
        for call in self._calls:
            values.append(call(values))
        return [values[index] for index in self._results]


def _call(function: Kernel, operands: list[int]) -> Callable[[list[Floats]], Floats]:
    """Unpacking a list of operands would take as long as most kernels do on one row."""
    match operands:
        case []:
            return lambda values: function(values[0])
        case [only]:
            return lambda values: function(values[only])
        case [first, second]:
            return lambda values: function(values[first], values[second])
    return lambda values: function(*[values[index] for index in operands])


def _read_of_word_alone(results: list[Expression], arguments: list[Expression]) -> list[Expression]:
    """The values that depend on the current word alone, and are results or are read by those that depend on more."""
    with_history = [expression for expression in in_order(results, set(arguments)) if expression.level > 0]
    read = [*results, *(operand for expression in with_history for operand in expression.operands)]
    return [expression for expression in dict.fromkeys(read) if expression.level == 0]


class NumpyNetwork:
    """Arrays are float32. Evaluating changes nothing, so threads can share one network.

    A state is a [B, S] matrix: for each row, the recent values of all that the network reads with a delay.
    """

    def __init__(self, nnet: Nnet) -> None:
        self._machine = machine = compile_network(nnet)
        self.dim, self.state_dim = machine.input.dim, machine.state_dim
        pasts = [memory.past for memory in machine.memories]
        ends = accumulate(past.dim for past in pasts)
        self._columns = {past: np.s_[:, end - past.dim : end] for past, end in zip(pasts, ends)}

        arguments = [machine.input, *pasts]
        results = [machine.output, *(memory.present for memory in machine.memories)]
        self._kernels = {expression: kernel(expression) for expression in in_order(results, set(arguments))}
        of_word = _read_of_word_alone(results, arguments)
        self._word_terms = _Function([machine.input], of_word, self._kernels)
        self._step = _Function([*of_word, *pasts], results, self._kernels)
        self._plan = sequence_plan(machine)
        self._loop_bodies = {loop: self._loop_body(loop) for loop in self._plan if isinstance(loop, Loop)}

    def initial_state(self, rows: int) -> Floats:
        return np.zeros((rows, self.state_dim), np.float32)

    def word_terms(self, x: Floats) -> list[Floats]:
        """[B, D] embedded words -> the part of a step that needs no state, which a caller may keep for each word."""
        return self._word_terms([x])

    def step(self, word_terms: list[Floats], state: Floats) -> tuple[Floats, Floats]:
        """One position: the [B, D] vectors that predict the next words, and the next state."""
        values = word_terms.copy()
        for columns in self._columns.values():
            values.append(state[columns])
        output, *presents = self._step(values)
        return output, np.concatenate(presents, 1) if presents else state

    def advance(self, x: Floats, state: Floats) -> tuple[Floats, Floats]:
        """Many positions: [T, B, D] embedded words -> [T, B, D] outputs, and the state after the last position."""
        length, rows, _ = x.shape
        if length == 1:
            output, state = self.step(self.word_terms(x[0]), state)
            return output[None], state
        if not x.size:
            return x, state

        # Every value is [T * B, dim], position after position.
        flat = x.reshape(length * rows, self.dim)
        values, state = {self._machine.input: flat}, state.copy()
        for step in self._plan:
            if isinstance(step, Loop):
                self._run_loop(step, values, state, length)
            elif isinstance(step, Memory):
                present, columns = values[step.present], self._columns[step.past]
                values[step.past] = np.concatenate([state[columns], present[:-rows]])
                state[columns] = present[-rows:]
            else:
                operands = [values[operand] for operand in step.operands] or [flat]
                values[step] = self._kernels[step](*operands)
        return values[self._machine.output].reshape(x.shape), state

    def _loop_body(self, loop: Loop) -> _Function:
        pasts, presents = [memory.past for memory in loop.memories], [memory.present for memory in loop.memories]
        return _Function([*pasts, *loop.reads], [*presents, *loop.results], self._kernels)

    def _run_loop(self, loop: Loop, values: dict[Expression, Floats], state: Floats, length: int) -> None:
        """Adds the loop's results to `values`, and brings its part of `state` up to date."""
        body, rows = self._loop_bodies[loop], len(state)
        reads = [values[read].reshape(length, rows, read.dim) for read in loop.reads]
        carried = [state[self._columns[memory.past]].copy() for memory in loop.memories]
        by_position = []
        for position in range(length):
            outputs = body(carried + [read[position] for read in reads])
            carried = outputs[: len(carried)]
            by_position.append(outputs[len(carried) :])
        for result, pieces in zip(loop.results, zip(*by_position)):
            values[result] = np.concatenate(pieces)
        for memory, last in zip(loop.memories, carried):
            state[self._columns[memory.past]] = last
