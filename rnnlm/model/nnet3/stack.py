"""Recognising a stack: a network whose layers all have kernels of ours. The presets and Kaldi's usual ones are."""

from dataclasses import dataclass
from enum import Enum, auto

from rnnlm.formats.kaldi.descriptors import Descriptor
from rnnlm.model.nnet3.graph import INPUT, Graph
from rnnlm.model.nnet3.lstm_loops import find_plain_lstm, find_projected_lstm
from rnnlm.model.nnet3.shapes import AFFINE_KINDS


class Kind(Enum):
    COLUMNS = auto()  # some or all of those of its input
    AFFINE = auto()
    LSTM = auto()
    PROJECTED_LSTM = auto()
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
    components: list[str]  # of a projected LSTM: the gates, the cell, the projection and the truncation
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
    components = [component for layer in layers for component in layer.components]
    shares_weights = len(set(components)) < len(components)
    has_values_before_sentence = any(graph.is_always_defined(name) for name in graph.delays)
    return None if shares_weights or has_values_before_sentence else layers


def _layer(graph: Graph, group: list[str]) -> Layer | None:
    kind: Kind | None
    if plain := find_plain_lstm(graph, group):
        name, kind, parts, nodes = plain.m, Kind.LSTM, plain.inputs, [plain.gates]
    elif lstm := find_projected_lstm(graph, group):
        name, kind, parts = lstm.projection, Kind.PROJECTED_LSTM, lstm.inputs
        nodes = [lstm.gates, lstm.cell, lstm.projection, lstm.truncation]
    else:
        name, kind, parts, nodes = group[0], _kind(graph, group), graph.parts[group[0]], group
    terms = [term for part in parts if (term := _term(graph, part))]
    if kind is None or len(terms) < len(parts):
        return None
    components = [graph.nnet.nodes[one].component for one in nodes if graph.component(one)]
    node = graph.nnet.nodes[nodes[0]]
    columns = slice(node.dim_offset, node.dim_offset + node.dim) if node.kind == "dim-range" else None
    return Layer(name, kind, terms, components, columns)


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
