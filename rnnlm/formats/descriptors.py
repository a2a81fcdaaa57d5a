"""nnet3 descriptors: the expressions that say what a node reads, and from how long ago."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

from rnnlm.errors import RnnlmError, quoted, suggestion

MAX_NESTING = 50
# The arguments of each form: d a descriptor, i a whole number, f a real, + any number of descriptors.
_SIGNATURES = {
    "Append": "+",
    "Sum": "+",
    "Offset": "di",
    "Scale": "fd",
    "Const": "fi",
    "IfDefined": "d",
    "Failover": "dd",
}
_SYMBOL = re.compile(r"[(),]|[^\s(),]+")


@dataclass(frozen=True)
class Descriptor:
    """`form` is a key of `_SIGNATURES`, or "Node" for a reference to the node `name`."""

    form: str
    operands: tuple["Descriptor", ...] = ()
    name: str = ""
    integer: int = 0  # Offset: the time shift; Const: the dimension
    real: float = 0.0  # Scale: the factor; Const: the value

    def __str__(self) -> str:
        if self.form == "Node":
            return self.name
        operands = ", ".join(map(str, self.operands))
        arguments = {
            "Offset": f"{operands}, {self.integer}",
            "Scale": f"{self.real:.9g}, {operands}",
            "Const": f"{self.real:.9g}, {self.integer}",
        }
        return f"{self.form}({arguments.get(self.form, operands)})"

    def walk(self) -> Iterator["Descriptor"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def references(self, delay: int = 0) -> Iterator[tuple[str, int]]:
        """Each node that is read, and how many steps into the past."""
        if self.form == "Node":
            yield self.name, delay
        for operand in self.operands:
            yield from operand.references(delay - self.integer if self.form == "Offset" else delay)

    def appended_parts(self) -> list["Descriptor"]:
        """The terms that remain when every Append is moved to the outside, as Kaldi does before anything else."""
        if not self.operands:
            return [self]
        parts = [operand.appended_parts() for operand in self.operands]
        if self.form == "Append":
            return [part for group in parts for part in group]
        if len({len(group) for group in parts}) > 1:
            raise RnnlmError(f"the operands of {self} append different numbers of terms; give each the same number.")
        return [replace(self, operands=operands) for operands in zip(*parts)]


def node(name: str) -> Descriptor:
    return Descriptor("Node", name=name)


def offset(operand: Descriptor, shift: int) -> Descriptor:
    return Descriptor("Offset", (operand,), integer=shift) if shift else operand


def parse_descriptor(text: str, resolve: Callable[[str], Descriptor] = node) -> Descriptor:
    """`resolve` turns a bare name into a descriptor; an xconfig has its own shorthands for those."""
    symbols = _SYMBOL.findall(text)[::-1]

    def fail(problem: str) -> NoReturn:
        raise RnnlmError(f"the descriptor {quoted(text, 80)} {problem}; write it like Append(a, IfDefined(b@-1)).")

    def take(*allowed: str) -> str:
        if not symbols or (symbols[-1] not in allowed if allowed else symbols[-1] in "(),"):
            fail(f"lacks {' or '.join(map(repr, allowed)) or 'a term'}")
        return symbols.pop()

    def number(kind: type[int] | type[float]) -> float:
        symbol = take()
        try:
            if math.isfinite(value := kind(symbol)):
                return value
        except (ValueError, OverflowError):
            pass
        fail(f"has {quoted(symbol)} in place of a number")

    def term(depth: int) -> Descriptor:
        form = take()
        if symbols[-1:] != ["("]:
            return resolve(form)
        if form not in _SIGNATURES:
            raise RnnlmError(f"{quoted(form)} is not a descriptor for language models; {suggestion(form, _SIGNATURES)}")
        if depth >= MAX_NESTING:
            fail(f"is nested more than {MAX_NESTING} deep")
        operands, integer, real = [], 0, 0.0
        for index, argument in enumerate(_SIGNATURES[form]):
            take("," if index else "(")
            if argument == "i":
                integer = int(number(int))
            elif argument == "f":
                real = number(float)
            else:
                operands.append(term(depth + 1))
        while _SIGNATURES[form] == "+" and symbols[-1:] == [","]:
            take(",")
            operands.append(term(depth + 1))
        take(")")
        return Descriptor(form, tuple(operands), integer=integer, real=real)

    descriptor = term(0)
    if symbols:
        fail("goes on after its end")
    return descriptor
