"""From an nnet3 graph to a state machine, in which nothing of nnet3 is left."""

from collections.abc import Callable
from functools import reduce
from operator import add

from rnnlm.formats.kaldi.descriptors import Descriptor
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.model.expressions import Expression, Op, appended, columns, constant, scaled, shifted
from rnnlm.model.nnet3.formulas import component_output
from rnnlm.model.nnet3.graph import ALWAYS, INPUT, OUTPUT, Graph, is_zero_until_defined
from rnnlm.model.state_machine import Memory, StateMachine


def compile_network(nnet: Nnet) -> StateMachine:
    return _Compiler(Graph(nnet)).machine()


class _Compiler:
    """A delay of k positions becomes a chain of k memories."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._values = {INPUT: Expression(Op.INPUT, graph.dim)}
        self._values_before_sentence: dict[str, Expression] = {}
        self._pasts: dict[str, list[Expression]] = {}  # of each node, from one position back to its longest delay
        self._memories: list[Memory] = []
        # Entry k is 1 where the sentence began at least k positions ago, and 0 before that.
        self._has_begun = [constant(1, 1)]
        # The lowest levels are kept for those entries, since they depend on nothing.
        self._level = max(graph.delays.values(), default=0)

    def machine(self) -> StateMachine:
        graph = self._graph
        for name in graph.always_defined:
            self._values_before_sentence[name] = self._node(name, self._term_before_sentence)
        for group in graph.groups:
            delayed = [name for name in group if name in graph.delays]
            self._add_pasts(delayed, graph.is_recurrent(group))
            for name in group:
                if name != INPUT:
                    self._values[name] = self._node(name, self._term)
            for name in delayed:
                pasts = self._pasts[name]
                self._memories += map(Memory, pasts, [self._values[name], *pasts])
        memories = sorted(self._memories, key=lambda memory: memory.past.level)
        return StateMachine(self._values[INPUT], self._values[OUTPUT], memories)

    def _add_pasts(self, names: list[str], is_loop: bool) -> None:
        if is_loop:
            self._level += 1
        for name in names:
            self._pasts[name] = []
            for _ in range(self._graph.delays[name]):
                if not is_loop:
                    self._level += 1
                self._pasts[name].append(Expression(Op.PAST, self._graph.dims[name], level=self._level))

    def _node(self, name: str, term: Callable[[Descriptor], Expression]) -> Expression:
        node, component = self._graph.nnet.nodes[name], self._graph.component(name)
        terms = [term(part) for part in self._graph.parts[name]]
        if component:
            return component_output(component, terms)
        if node.kind == "dim-range":
            return columns(appended(terms), node.dim_offset, node.dim)
        return appended(terms)

    def _term(self, term: Descriptor, delay: int = 0) -> Expression:
        """A descriptor's value, `delay` positions back."""
        if term.form == "Node":
            return self._read(term.name, delay)
        if term.form == "Offset":
            return self._term(term.operands[0], delay - term.integer)
        operands = [self._term(operand, delay) for operand in term.operands]
        if term.form not in ("IfDefined", "Failover"):
            return _arithmetic(term, operands)
        start = self._graph.first_time(term.operands[0]) + delay
        if start <= 0 or is_zero_until_defined(term):
            return operands[0]
        return self._from_position(int(start), *operands)

    def _read(self, name: str, delay: int) -> Expression:
        if not delay:
            return self._values[name]
        past = self._pasts[name][delay - 1]
        if name in self._values_before_sentence:
            return self._from_position(delay, past, self._values_before_sentence[name])
        return past

    def _from_position(self, start: int, value: Expression, earlier: Expression | None = None) -> Expression:
        """`value` from position `start` of the sentence on. Before that it is `earlier`, or else zero."""
        while len(self._has_begun) <= start:
            past = Expression(Op.PAST, 1, level=len(self._has_begun))
            self._memories.append(Memory(past, self._has_begun[-1]))
            self._has_begun.append(past)
        has_begun = self._has_begun[start]
        if earlier is None:
            return value * has_begun
        return value * has_begun + earlier * shifted(scaled(has_begun, -1), 1)

    def _term_before_sentence(self, term: Descriptor) -> Expression:
        """A node whose inputs are all optional has a value there, the same at every position."""
        if self._graph.first_time(term) != ALWAYS:
            return constant(0, self._graph.descriptor_dim(term))
        if term.form == "Node":
            return self._values_before_sentence[term.name]
        operands = [self._term_before_sentence(operand) for operand in term.operands]
        if term.form == "Failover" and self._graph.first_time(term.operands[0]) != ALWAYS:
            return operands[1]
        if term.form in ("Offset", "IfDefined", "Failover"):
            return operands[0]
        return _arithmetic(term, operands)


def _arithmetic(term: Descriptor, operands: list[Expression]) -> Expression:
    if term.form == "Const":
        return constant(term.real, term.integer)
    if term.form == "Scale":
        return scaled(operands[0], term.real)
    return reduce(add, operands)
