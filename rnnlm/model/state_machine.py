"""A network as a function from a word's vector and a state to an output and the next state."""

from dataclasses import dataclass
from itertools import groupby

from rnnlm.model.expressions import Expression, in_order


@dataclass(frozen=True)
class Memory:
    """A part of the state: `past` is what `present` was one position before, and zero at the start of a sentence."""

    past: Expression
    present: Expression


@dataclass(frozen=True)
class StateMachine:
    input: Expression
    output: Expression
    memories: list[Memory]  # by level; a state is their values side by side

    @property
    def state_dim(self) -> int:
        return sum(memory.past.dim for memory in self.memories)


@dataclass(frozen=True, eq=False)
class Loop:
    """What has to be computed a position at a time, because its memories depend on their own past."""

    memories: list[Memory]
    reads: list[Expression]  # computed beforehand, for all positions
    body: list[Expression]
    results: list[Expression]  # read afterwards, at all positions


def sequence_plan(machine: StateMachine) -> list[Expression | Memory | Loop]:
    """The steps that give the output at many positions, with as little as possible inside loops.

    An expression is computed for all positions at once. A memory gets its past by moving its present one position on.
    """
    plan: list[Expression | Memory | Loop] = []
    known = {machine.input}

    def compute(results: list[Expression]) -> None:
        expressions = in_order(results, known)
        plan.extend(expressions)
        known.update(expressions)

    for level, of_level in groupby(machine.memories, key=lambda memory: memory.past.level):
        memories = list(of_level)
        if memories[0].present.level < level and len(memories) == 1:
            compute([memories[0].present])
            plan.append(memories[0])
            known.add(memories[0].past)
        else:
            loop = _loop(machine, memories, known)
            compute(loop.reads)
            plan.append(loop)
            known.update(loop.results)
    compute([machine.output])
    return plan


def _loop(machine: StateMachine, memories: list[Memory], known: set[Expression]) -> Loop:
    level = memories[0].past.level
    pasts, presents = [memory.past for memory in memories], [memory.present for memory in memories]
    body = [expression for expression in in_order(presents, known.union(pasts)) if expression.level == level]
    inside = {*pasts, *body}
    read_inside = dict.fromkeys([*(operand for expression in body for operand in expression.operands), *presents])

    later = [machine.output, *(memory.present for memory in machine.memories if memory.past.level > level)]
    read_later = {*later, *(operand for expression in in_order(later, inside) for operand in expression.operands)}
    return Loop(
        memories,
        reads=[expression for expression in read_inside if expression not in inside],
        body=body,
        results=[expression for expression in [*pasts, *body] if expression in read_later],
    )
