"""Recognising, by structure alone, the two kinds of LSTM loop that have quicker ways than the general evaluator."""

from dataclasses import dataclass

from rnnlm.formats.kaldi.descriptors import Descriptor, node, offset
from rnnlm.model.nnet3.graph import Graph

_PROJECTED_KINDS = ["NaturalGradientAffine", "LstmNonlinearity", "NaturalGradientAffine", "BackpropTruncation"]


@dataclass(frozen=True)
class PlainLstm:
    """An LSTM without peepholes, which is PyTorch's: the names of its nodes, and what it reads from outside."""

    gates: str
    c: str
    m: str
    inputs: list[Descriptor]


@dataclass(frozen=True)
class ProjectedLstm:
    """Kaldi's `fast-lstmp-layer`: the names of its nodes, and what it reads from outside."""

    gates: str
    cell: str
    projection: str
    truncation: str
    past_c: str
    past_r: str
    inputs: list[Descriptor]


def _previous(name: str) -> Descriptor:
    return Descriptor("IfDefined", (offset(node(name), -1),))


def _come_from_outside(inputs: list[Descriptor], loop: list[str]) -> bool:
    sources = {source for part in inputs for source, _ in part.references()}
    return bool(inputs) and sources.isdisjoint(loop)


def find_plain_lstm(graph: Graph, loop: list[str]) -> PlainLstm | None:
    if len(loop) != 4:
        return None
    gates, cell, *slices = loop
    affine, nonlinearity = graph.component(gates), graph.component(cell)
    if affine is None or "BiasParams" not in affine.fields:
        return None
    if nonlinearity is None or nonlinearity.kind != "LstmNonlinearity":
        return None
    if nonlinearity.learning_rate_factor != 0 or nonlinearity.fields["Params"].any():
        return None

    nodes, dim = graph.nnet.nodes, graph.dims[cell] // 2
    c, m = sorted(slices, key=lambda name: nodes[name].dim_offset)
    *inputs, fed_back = graph.parts[gates]
    is_plain = (
        [(nodes[name].dim_offset, nodes[name].dim) for name in (c, m)] == [(0, dim), (dim, dim)]
        and graph.parts[c] == graph.parts[m] == [node(cell)]
        and graph.parts[cell] == [node(gates), _previous(c)]
        and fed_back == _previous(m)
        and _come_from_outside(inputs, loop)
        and graph.read_outside(loop).isdisjoint([gates, cell, c])  # fused kernels give only m at every position
    )
    return PlainLstm(gates, c, m, inputs) if is_plain else None


def find_projected_lstm(graph: Graph, loop: list[str]) -> ProjectedLstm | None:
    nodes = [graph.nnet.nodes[name] for name in loop]
    component_nodes = [one for one in nodes if one.kind == "component"]
    if len(loop) != 9 or [graph.nnet.components[one.component].kind for one in component_nodes] != _PROJECTED_KINDS:
        return None
    gates, cell, projection, truncation = (one.name for one in component_nodes)

    cell_dim = graph.dims[cell] // 2
    recurrent_dim = graph.dims[truncation] - cell_dim
    slices = {(str(one.input), one.dim_offset, one.dim): one.name for one in nodes if one.kind == "dim-range"}
    expected = [
        (cell, 0, cell_dim),
        (cell, cell_dim, cell_dim),
        (projection, 0, recurrent_dim),
        (truncation, 0, cell_dim),
        (truncation, cell_dim, recurrent_dim),
    ]
    if slices.keys() != set(expected):
        return None
    c, m, r, past_c, past_r = (slices[key] for key in expected)

    *inputs, fed_back = graph.parts[gates]
    is_usual = (
        fed_back == _previous(past_r)
        and graph.parts[cell] == [node(gates), _previous(past_c)]
        and graph.parts[projection] == [node(m)]
        and graph.parts[truncation] == [node(c), node(r)]
        and _come_from_outside(inputs, loop)
        and graph.read_outside(loop) & set(loop) == {projection}
    )
    return ProjectedLstm(gates, cell, projection, truncation, past_c, past_r, inputs) if is_usual else None
