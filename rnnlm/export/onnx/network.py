"""A network's expressions as ONNX nodes. Values are [T, N, dim]: positions, sentences, numbers."""

import math
from collections.abc import Iterable

from rnnlm.arrays import Floats
from rnnlm.export.onnx.graph import FLOAT, OnnxGraph, declared
from rnnlm.model.expressions import MIN_RMS, Expression, Op, in_order
from rnnlm.model.numpy_kernels import kernel
from rnnlm.model.state_machine import Loop, Memory, StateMachine, sequence_plan

# Up to here, a table of each id's products is small, and looking them up saves multiplying at every step.
_MAX_IDS_FOR_PRODUCTS = 1024
_WITHOUT_WEIGHTS = {Op.ADD: "Add", Op.MULTIPLY: "Mul", Op.RELU: "Relu", Op.SIGMOID: "Sigmoid", Op.TANH: "Tanh"}


def tables_by_id(machine: StateMachine, vectors: Floats) -> dict[Expression, Floats]:
    """From the [V, D] vectors, the [V, dim] values of expressions that depend on the current id alone."""
    tables = {machine.input: vectors}
    results = [machine.output, *(memory.present for memory in machine.memories)]
    for expression in in_order(results, tables):
        is_too_large = expression.op is Op.AFFINE and len(vectors) > _MAX_IDS_FOR_PRODUCTS
        depends_on_id_alone = bool(expression.operands) and all(operand in tables for operand in expression.operands)
        if depends_on_id_alone and not is_too_large:
            tables[expression] = kernel(expression)(*(tables[operand] for operand in expression.operands))
    return tables


def _node(graph: OnnxGraph, expression: Expression, operands: list[str]) -> str:
    x = operands[0]
    match expression.op:
        case Op.AFFINE:
            addend = operands[1] if len(operands) == 2 else graph.floats(expression.vector)
            return graph.add("Add", graph.product(x, expression.matrix), addend)
        case Op.SCALE:
            return graph.add("Mul", x, graph.floats(expression.vector))
        case Op.SHIFT:
            return graph.add("Add", x, graph.floats(expression.vector))
        case Op.SLICE:
            return graph.sliced(x, expression.start, expression.start + expression.dim)
        case Op.APPEND:
            return graph.add("Concat", *operands, axis=-1)
        case Op.LOG_SOFTMAX:
            return graph.add("LogSoftmax", x, axis=-1)
        case Op.UNIT_LENGTH:
            return graph.add("LpNormalization", x, axis=-1, p=2)
        case Op.LOG_LENGTH:
            least = graph.floats(MIN_RMS * math.sqrt(expression.operands[0].dim))
            return graph.add("Log", graph.add("Max", graph.add("ReduceL2", x, axes=[-1]), least))
    return graph.add(_WITHOUT_WEIGHTS[expression.op], *operands)


class OnnxNetwork:
    """Adds to a graph the nodes of the expressions that are asked for, each once."""

    def __init__(self, graph: OnnxGraph, tables: dict[Expression, Floats], ids: str) -> None:
        """`ids` are the [T, N] rows of `tables` that are read."""
        self._graph, self._tables, self._ids = graph, tables, ids
        self._names: dict[Expression, str] = {}

    def add_input(self, name: str, dim: int) -> Expression:
        """An expression for a value that the graph has already."""
        expression = Expression(Op.PAST, dim)
        self._names[expression] = name
        return expression

    def set_past(self, memory: Memory, value: Expression) -> None:
        self._names[memory.past] = self.name(value)

    def name(self, result: Expression) -> str:
        if result in self._tables and result not in self._names:
            self._names[result] = self._graph.rows(self._tables[result], self._ids)
        for expression in in_order([result], self._names.keys() | self._tables.keys()):
            if expression.op is Op.CONSTANT:
                self._names[expression] = self._everywhere(expression.vector)
            else:
                self._names[expression] = _node(self._graph, expression, self._all_names(expression.operands))
        return self._names[result]

    def _all_names(self, expressions: Iterable[Expression]) -> list[str]:
        return [self.name(expression) for expression in expressions]

    def _everywhere(self, vector: Floats) -> str:
        graph = self._graph
        shape = graph.add("Concat", graph.add("Shape", self._ids), graph.ints([len(vector)]), axis=0)
        return graph.add("Expand", graph.floats(vector), shape)

    def start_sentences(self, machine: StateMachine) -> None:
        """Give every memory its past at all positions, as from the start of a sentence."""
        graph = self._graph
        for step in sequence_plan(machine):
            if isinstance(step, Loop):
                self._add_loop(step)
            elif isinstance(step, Memory):
                after_zeros = graph.add("Pad", self.name(step.present), graph.ints([1, 0, 0, 0, 0, 0]))
                self._names[step.past] = graph.sliced(after_zeros, 0, -1, axis=0)

    def _zeros(self, dim: int) -> str:
        """[N, dim]."""
        graph = self._graph
        rows = graph.sliced(graph.add("Shape", self._ids), 1, 2)
        return graph.add("Expand", graph.floats(0), graph.add("Concat", rows, graph.ints([dim]), axis=0))

    def _add_loop(self, loop: Loop) -> None:
        """In the body of the loop, values are [N, dim]."""
        pasts, presents = [memory.past for memory in loop.memories], [memory.present for memory in loop.memories]
        body = self._graph.inner()
        names = {argument: body.new_name("argument") for argument in (*pasts, *loop.reads)}
        arguments = [declared(name, FLOAT, "N", argument.dim) for argument, name in names.items()]
        for expression in loop.body:
            names[expression] = _node(body, expression, [names[operand] for operand in expression.operands])
        results = [body.output(names[one], body.new_name("result"), "N", one.dim) for one in (*presents, *loop.results)]

        outputs = self._graph.add_with_outputs(
            "Scan",
            [*(self._zeros(past.dim) for past in pasts), *self._all_names(loop.reads)],
            len(results),
            body=body.finished(arguments, results),
            num_scan_inputs=len(loop.reads),
        )
        self._names.update(zip(loop.results, outputs[len(presents) :]))
