"""nnet3 descriptors: the expressions that say what a node reads, and from how long ago."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

from rnnlm.errors import RnnlmError, quoted, suggestion

MAX_NESTING = 50
# The arguments of each form. One that ends in "..." takes any number of further descriptors.
_SIGNATURES = {
    "Append": ("descriptor", "..."),
    "Sum": ("descriptor", "..."),
    "Offset": ("descriptor", "integer"),
    "Scale": ("real", "descriptor"),
    "Const": ("real", "integer"),
    "IfDefined": ("descriptor",),
    "Failover": ("descriptor", "descriptor"),
}
_Number = TypeVar("_Number", int, float)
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

    def renamed(self, new_name: Callable[[str], str]) -> "Descriptor":
        if self.form == "Node":
            return node(new_name(self.name))
        return replace(self, operands=tuple(operand.renamed(new_name) for operand in self.operands))

    def references(self, delay: int = 0) -> Iterator[tuple[str, int]]:
        """Each node that is read, and how many steps into the past."""
        if self.form == "Node":
            yield self.name, delay
        if self.form == "Offset":
            delay -= self.integer
        for operand in self.operands:
            yield from operand.references(delay)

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


class _Parser:
    def __init__(self, text: str, resolve: Callable[[str], Descriptor]) -> None:
        self._text, self._resolve = text, resolve
        self._symbols = deque(_SYMBOL.findall(text))

    def _fail(self, problem: str) -> NoReturn:
        raise RnnlmError(
            f"the descriptor {quoted(self._text, 80)} {problem}; write it like Append(a, IfDefined(b@-1))."
        )

    def _skip(self, mark: str) -> bool:
        """Pass this bracket or comma, if it comes next."""
        if self._symbols and self._symbols[0] == mark:
            self._symbols.popleft()
            return True
        return False

    def _expect(self, mark: str) -> None:
        if not self._skip(mark):
            self._fail(f"lacks {mark!r}")

    def _word(self) -> str:
        if not self._symbols or self._symbols[0] in ("(", ")", ","):
            self._fail("lacks a term")
        return self._symbols.popleft()

    def _number(self, kind: type[_Number]) -> _Number:
        word = self._word()
        with suppress(ValueError, OverflowError):
            value = kind(word)
            if math.isfinite(value):
                return value
        self._fail(f"has {quoted(word)} in place of a number")

    def _term(self, depth: int) -> Descriptor:
        form = self._word()
        if not self._skip("("):
            return self._resolve(form)
        if form not in _SIGNATURES:
            raise RnnlmError(f"{quoted(form)} is not a descriptor for language models; {suggestion(form, _SIGNATURES)}")
        if depth >= MAX_NESTING:
            self._fail(f"is nested more than {MAX_NESTING} deep")
        operands, integer, real = [], 0, 0.0
        for index, argument in enumerate(_SIGNATURES[form]):
            if argument == "...":
                while self._skip(","):
                    operands.append(self._term(depth + 1))
                break
            if index > 0:
                self._expect(",")
            if argument == "integer":
                integer = self._number(int)
            elif argument == "real":
                real = self._number(float)
            else:
                operands.append(self._term(depth + 1))
        self._expect(")")
        return Descriptor(form, tuple(operands), integer=integer, real=real)

    def parse(self) -> Descriptor:
        descriptor = self._term(0)
        if self._symbols:
            self._fail("goes on after its end")
        return descriptor


def parse_descriptor(text: str, resolve: Callable[[str], Descriptor] = node) -> Descriptor:
    """`resolve` turns a bare name into a descriptor; an xconfig has its own shorthands for those."""
    return _Parser(text, resolve).parse()
