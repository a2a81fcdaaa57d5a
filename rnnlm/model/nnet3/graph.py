"""What follows from a network's nodes without computing anything: dimensions, delays and an order of evaluation."""

import graphlib
import math
from collections.abc import Callable

from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.kaldi.components import Component
from rnnlm.formats.kaldi.descriptors import Descriptor
from rnnlm.formats.kaldi.nnet3 import Nnet, Node
from rnnlm.model.nnet3.shapes import MAX_DIM, component_dims

INPUT, OUTPUT = "input", "output"
ALWAYS = -math.inf  # the first time of what is defined even before the sentence
MAX_DELAY = 1000


def descriptor_dim(descriptor: Descriptor, node_dim: Callable[[str], int]) -> int:
    if descriptor.form == "Node":
        return node_dim(descriptor.name)
    if descriptor.form == "Const":
        return checked_dim(descriptor.integer)
    dims = [descriptor_dim(operand, node_dim) for operand in descriptor.operands]
    if descriptor.form == "Append":
        return sum(dims)
    if len(set(dims)) > 1:
        raise RnnlmError(f"the operands of {descriptor} have dimensions {dims}; make them equal.")
    return dims[0]


def is_zero_until_defined(term: Descriptor) -> bool:
    """Whether an `IfDefined` reads one node alone. It then needs no mask, since a state starts with zeros for it."""
    return term.form == "IfDefined" and all(
        part.form in ("Node", "Offset", "Scale") for part in term.operands[0].walk()
    )


def checked_dim(dim: int) -> int:
    if not 0 < dim <= MAX_DIM:
        raise RnnlmError(f"{dim} cannot be a dimension; use one from 1 to {MAX_DIM:,}.")
    return dim


class Graph:
    """The checked graph of the nodes that `output` depends on."""

    def __init__(self, nnet: Nnet) -> None:
        self.nnet = nnet
        for name in (INPUT, OUTPUT):
            if name not in nnet.nodes or nnet.nodes[name].kind != name:
                raise RnnlmError(f"the network has no {name} named '{name}'; add one.")
        self.parts: dict[str, list[Descriptor]] = {}  # the appended terms of each node's input
        self._references: dict[str, list[tuple[str, int]]] = {}
        self.dims: dict[str, int] = {INPUT: nnet.nodes[INPUT].dim}
        self._collect_nodes()
        self._check_dims()
        self.delays = self._longest_delays()
        self._first_times = dict.fromkeys(self.parts, ALWAYS) | {INPUT: 0}
        self._settle_first_times()
        self.always_defined = self._ordered_always_defined()
        self.groups = self._ordered_groups()

    @property
    def dim(self) -> int:
        return self.dims[OUTPUT]

    @property
    def has_word_bias(self) -> bool:
        """Whether the embedding's last column is a plain bias: the output ends in 1, and the input leaves it out."""
        readers = [self.nnet.nodes[name] for name in self.parts if INPUT in self.sources(name)]
        ends_in_one = self.parts[OUTPUT][-1] == Descriptor("Const", integer=1, real=1.0)
        return ends_in_one and all(one.kind == "dim-range" and one.dim_offset + one.dim < self.dim for one in readers)

    def component(self, name: str) -> Component | None:
        return self.nnet.components.get(self.nnet.nodes[name].component)

    def references(self, name: str) -> list[tuple[str, int]]:
        """Each node that this one reads, and from how many positions back."""
        return self._references[name]

    def sources(self, name: str) -> list[str]:
        return [source for source, _ in self._references[name]]

    def read_outside(self, group: list[str]) -> set[str]:
        """The nodes that something outside `group` reads."""
        return {source for name in self.parts if name not in group for source in self.sources(name)}

    def descriptor_dim(self, descriptor: Descriptor) -> int:
        return descriptor_dim(descriptor, self.dims.__getitem__)

    def first_time(self, descriptor: Descriptor) -> float:
        """The earliest position at which it is defined. A sentence starts at 0."""
        if descriptor.form == "Node":
            return self._first_times[descriptor.name]
        if descriptor.form in ("IfDefined", "Const"):
            return ALWAYS
        times = [self.first_time(operand) for operand in descriptor.operands]
        if descriptor.form == "Offset":
            return times[0] - descriptor.integer
        return min(times) if descriptor.form == "Failover" else max(times)

    def is_always_defined(self, name: str) -> bool:
        return self._first_times[name] == ALWAYS

    def is_recurrent(self, group: list[str]) -> bool:
        return any(source in group for source in self.sources(group[0]))

    def delay_warning(self) -> str | None:
        """What to tell the user if Kaldi's scorers would not compute this network's delays."""
        delays = {delay for name in self.parts for _, delay in self.references(name)} - {0}
        if any(delay > 1 and self.is_always_defined(name) for name, delay in self.delays.items()):
            remedy = "read a layer whose inputs are all optional with a delay of at most 1"
        elif not _kaldi_reads_delays(delays):
            remedy = "keep to delays of 1 and 2, or 3 beside one of those"
        else:
            return None
        return (
            f"the network has delays of {sorted(delays)}, which Kaldi's and Vosk's scorers can silently read as zeros; "
            f"for use there, {remedy}."
        )

    def _collect_nodes(self) -> None:
        pending = [OUTPUT, INPUT]
        while pending:
            name = pending.pop()
            if name in self.parts:
                continue
            node = self.nnet.nodes.get(name)
            if node is None or (node.kind == "input" and name != INPUT):
                raise RnnlmError(f"{quoted(name)} is read but never computed; check its spelling.")
            component = self.component(name)
            if node.kind == "component" and component is None:
                raise RnnlmError(f"the component {quoted(node.component)} is missing; make the file again.")
            # A dropout mask names itself as its input, which means nothing.
            reads_nothing = component is not None and component.kind == "DropoutMask"
            self.parts[name] = [] if node.input is None or reads_nothing else node.input.appended_parts()
            self._references[name] = [reference for part in self.parts[name] for reference in part.references()]
            pending += self.sources(name)
            if OUTPUT in self.sources(name):
                raise RnnlmError(f"{quoted(name)} reads the output; read the layer before it instead.")
            if node.kind != "output":
                with located(f"node {quoted(name)}"):
                    self.dims[name] = checked_dim(component_dims(component)[1] if component else node.dim)

    def _check_dims(self) -> None:
        for name, parts in self.parts.items():
            with located(f"node {quoted(name)}"):
                self._check_input(self.nnet.nodes[name], sum(map(self.descriptor_dim, parts)))
        if self.dims[INPUT] != self.dim:
            raise RnnlmError(
                f"the input has dimension {self.dims[INPUT]} and the output {self.dim}; "
                "make them equal, since one embedding serves both."
            )

    def _check_input(self, node: Node, given: int) -> None:
        component = self.component(node.name)
        if node.kind == "output":
            self.dims[node.name] = given
        elif node.kind == "dim-range":
            if not 0 <= node.dim_offset <= given - node.dim:
                raise RnnlmError(f"it takes {node.dim} values from {node.dim_offset} on, of only {given}; take fewer.")
        elif component:
            needed, _ = component_dims(component)
            if needed != given:
                raise RnnlmError(f"it needs {needed} inputs but is given {given}; make them equal.")

    def _longest_delays(self) -> dict[str, int]:
        """How far back each node is read, for those that are."""
        delays: dict[str, int] = {}
        for name in self.parts:
            for source, delay in self.references(name):
                if not 0 <= delay <= MAX_DELAY:
                    raise RnnlmError(f"{quoted(name)} reads offset {-delay}; use offsets from -{MAX_DELAY} to 0.")
                if delay:
                    delays[source] = max(delay, delays.get(source, 0))
        return delays

    def _settle_first_times(self) -> None:
        """Raise each node's first time to what its inputs allow, until none changes."""
        changed = True
        while changed:
            changed = False
            for name, parts in reversed(self.parts.items()):
                time = max(map(self.first_time, parts), default=self._first_times[name])
                if time > 0:
                    raise RnnlmError(f"{quoted(name)} needs words before the sentence; put its offsets in IfDefined().")
                if time != self._first_times[name]:
                    self._first_times[name] = time
                    changed = True

    def _ordered_always_defined(self) -> list[str]:
        """The nodes that have a value even before the sentence, each after those of them that it reads."""
        names = filter(self.is_always_defined, self.parts)
        order = _sorted(
            {name: self.sources(name) for name in names},
            "recurs with no beginning; give it an input that is not optional.",
        )
        return list(filter(self.is_always_defined, order))

    def _ordered_groups(self) -> list[list[str]]:
        """Each recurrent loop, and each node outside any loop, after all that it reads."""
        order = _sorted(
            {name: [source for source, delay in self.references(name) if not delay] for name in self.parts},
            "depends on itself at the same position; put a delay in the loop.",
        )
        groups: dict[frozenset[str], list[str]] = {}
        for name in order:
            # Two nodes are in one loop exactly when they have the same ancestors.
            groups.setdefault(self._ancestors(name), []).append(name)
        # A group has more ancestors than any group that it reads.
        return [groups[ancestors] for ancestors in sorted(groups, key=len)]

    def _ancestors(self, name: str) -> frozenset[str]:
        """The node, and all that it depends on at any delay."""
        ancestors, pending = {name}, [name]
        while pending:
            found = set(self.sources(pending.pop())) - ancestors
            ancestors |= found
            pending += found
        return frozenset(ancestors)


def _kaldi_reads_delays(delays: set[int]) -> bool:
    """With other sets of delays, its scorers have been seen to read zeros."""
    longest = max(delays, default=0)
    has_no_gap = len(delays) == longest
    return has_no_gap or longest == 2 or (longest == 3 and len(delays) > 1)


def _sorted(sources: dict[str, list[str]], complaint: str) -> list[str]:
    """Each name after its sources. `complaint` is what to say of a name that is in a cycle."""
    try:
        return list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        _, cycle = error.args
        raise RnnlmError(f"{quoted(cycle[0])} {complaint}") from None
