"""Recognising a stack: a network whose layers all have kernels of ours. The presets and Kaldi's TDNNs are stacks."""

from dataclasses import dataclass
from enum import Enum, auto

from rnnlm.formats.kaldi.descriptors import Descriptor
from rnnlm.model.nnet3.graph import INPUT, Graph
from rnnlm.model.nnet3.lstm_loops import find_plain_lstm
from rnnlm.model.nnet3.shapes import AFFINE_KINDS


class Kind(Enum):
    COLUMNS = auto()  # some or all of those of its input
    AFFINE = auto()
    LSTM = auto()
    RELU = auto()
    RENORM = auto()


@dataclass(frozen=True)
class Term:
    """One of the parts that are appended to make a layer's input."""

    dim: int
    source: str | None  # a layer's name, or None for the constant
    delay: int = 0  # Before the sentence, values are 0.
    constant: float = 0.0


@dataclass(frozen=True)
class Layer:
    name: str
    kind: Kind
    terms: list[Term]
    component: str = ""
    columns: slice | None = None


def find_stack(graph: Graph) -> list[Layer] | None:
    """Its layers in order, the output last."""
    layers = []
    for group in graph.groups:
        if group != [INPUT]:
            layer = _layer(graph, group)
            if layer is None:
                return None
            layers.append(layer)
    components = [layer.component for layer in layers if layer.component]
    shares_weights = len(set(components)) < len(components)
    has_values_before_sentence = any(graph.is_always_defined(name) for name in graph.delays)
    return None if shares_weights or has_values_before_sentence else layers


def _layer(graph: Graph, group: list[str]) -> Layer | None:
    lstm = find_plain_lstm(graph, group)
    node = graph.nnet.nodes[lstm.gates if lstm else group[0]]
    kind = Kind.LSTM if lstm else _kind(graph, group)
    parts = lstm.inputs if lstm else graph.parts[node.name]
    terms = [term for part in parts if (term := _term(graph, part))]
    if kind is None or len(terms) < len(parts):
        return None
    columns = slice(node.dim_offset, node.dim_offset + node.dim) if node.kind == "dim-range" else None
    return Layer(lstm.m if lstm else node.name, kind, terms, node.component, columns)


def _kind(graph: Graph, group: list[str]) -> Kind | None:
    if graph.is_recurrent(group):
        return None
    component = graph.component(group[0])
    if component is None:
        return Kind.COLUMNS
    if component.kind in AFFINE_KINDS:
        return Kind.AFFINE
    if component.kind == "RectifiedLinear":
        return Kind.RELU
    fields, dim = component.fields, graph.dims[group[0]]
    if component.kind == "Normalize" and not fields["AddLogStddev"] and fields.get("BlockDim", dim) == dim:
        return Kind.RENORM
    return None


def _term(graph: Graph, part: Descriptor) -> Term | None:
    dim = graph.descriptor_dim(part)
    if part.form == "Const":
        return Term(dim, None, constant=part.real)
    if all(one.form in ("Node", "Offset", "IfDefined") for one in part.walk()):
        ((source, delay),) = part.references()
        return Term(dim, source, delay)
    return None
