"""Kaldi's raw nnet3 network file: a list of nodes, then the components that they apply."""

from dataclasses import dataclass, field
from pathlib import Path

from rnnlm.errors import RnnlmError, located, quoted
from rnnlm.formats.files.atomic import atomic_file
from rnnlm.formats.kaldi.components import Component, read_component, write_component
from rnnlm.formats.kaldi.descriptors import Descriptor, node, parse_descriptor
from rnnlm.formats.kaldi.key_values import parse_typed_line
from rnnlm.formats.kaldi.stream import Reader, Writer

MAX_NODES = 2000


@dataclass(frozen=True)
class Node:
    """`kind` is "input", "component", "dim-range" or "output"."""

    kind: str
    name: str
    input: Descriptor | None = None
    component: str = ""
    dim: int = 0
    dim_offset: int = 0

    def __str__(self) -> str:
        settings = {
            "input": f"dim={self.dim}",
            "component": f"component={self.component} input={self.input}",
            "dim-range": f"input-node={self.input} dim-offset={self.dim_offset} dim={self.dim}",
            "output": f"input={self.input} objective=linear",
        }
        return f"{self.kind}-node name={self.name} {settings[self.kind]}"


@dataclass(frozen=True)
class Nnet:
    """Nodes and components by name, in file order."""

    nodes: dict[str, Node] = field(default_factory=dict)
    components: dict[str, Component] = field(default_factory=dict)


def _parse_node(line: str) -> Node:
    kind, pairs = parse_typed_line(line)
    try:
        name = pairs["name"]
        if kind == "input-node":
            return Node("input", name, dim=int(pairs["dim"]))
        if kind == "component-node":
            return Node("component", name, parse_descriptor(pairs["input"]), pairs["component"])
        if kind == "dim-range-node":
            source = node(pairs["input-node"])
            return Node("dim-range", name, source, dim=int(pairs["dim"]), dim_offset=int(pairs["dim-offset"]))
        if kind == "output-node":
            return Node("output", name, parse_descriptor(pairs["input"]))
    except (KeyError, ValueError):
        pass
    raise RnnlmError(f"{quoted(line, 80)} does not describe a node; restore the file or make it again.")


def _read_nodes(reader: Reader) -> dict[str, Node]:
    """They are lines of text, in a binary file too, and a blank line ends them."""
    line = reader.line()
    while not line:
        line = reader.line()
    nodes: dict[str, Node] = {}
    while line:
        with located(reader.source):
            parsed = _parse_node(line)
        if parsed.name in nodes or len(nodes) >= MAX_NODES:
            reader.fail(f"a node is named twice, or there are over {MAX_NODES}")
        nodes[parsed.name] = parsed
        line = reader.line()
    return nodes


def read_nnet(path: Path) -> Nnet:
    reader = Reader.open(path)
    reader.expect("<Nnet3>")
    nnet = Nnet(_read_nodes(reader))
    reader.expect("<NumComponents>")
    for _ in range(reader.integer()):
        reader.expect("<ComponentName>")
        name = reader.token()
        nnet.components[name] = read_component(reader)
    reader.expect("</Nnet3>")
    return nnet


def write_nnet(path: Path, nnet: Nnet) -> None:
    with atomic_file(path) as file:
        writer = Writer(file)
        for line in ["<Nnet3> ", *map(str, nnet.nodes.values()), ""]:
            writer.line(line)
        writer.token("<NumComponents>")
        writer.integer(len(nnet.components))
        for name, component in nnet.components.items():
            writer.token("<ComponentName>")
            writer.token(name)
            write_component(writer, component)
        writer.token("</Nnet3>")
