"""From an xconfig, Kaldi's list of layers, to an initial network."""

import logging
import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from rnnlm.errors import RnnlmError, located, place, quoted, suggestion
from rnnlm.formats.kaldi.descriptors import Descriptor, offset, parse_descriptor
from rnnlm.formats.kaldi.key_values import parse_typed_line
from rnnlm.formats.kaldi.nnet3 import MAX_NODES, Nnet
from rnnlm.model.nnet3 import layers, lstm_layers
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.layer_builder import Builder, LayerSettings

_log = logging.getLogger(__name__)
_BASIC_TYPES = (
    "relu",
    "relu-renorm",
    "relu-batchnorm",
    "relu-dropout",
    "relu-batchnorm-dropout",
    "tanh",
    "sigmoid",
    "batchnorm",
)
_LAYER_TYPES: dict[str, Callable[[Builder, str, str, LayerSettings], str]] = {
    "input": layers.input_layer,
    "output": layers.trivial_output,
    "output-layer": layers.output_layer,
    "affine-layer": layers.affine_layer,
    "renorm-component": layers.renorm_component,
    "no-op-component": layers.no_op_component,
    "dim-range-component": layers.dim_range_component,
    **{f"{steps}-layer": partial(layers.basic_layer, steps.split("-")) for steps in _BASIC_TYPES},
    "plain-lstm-layer": lstm_layers.plain_lstm_layer,
    "lstm-layer": partial(lstm_layers.lstm_layer, projected=False),
    "lstmp-layer": partial(lstm_layers.lstm_layer, projected=True),
    "fast-lstm-layer": partial(lstm_layers.fast_lstm_layer, projected=False),
    "fast-lstmp-layer": partial(lstm_layers.fast_lstm_layer, projected=True),
    "lstmp-batchnorm-layer": partial(lstm_layers.batch_normed_lstm_layer, fast=False, projected=True),
    "fast-lstm-batchnorm-layer": partial(lstm_layers.batch_normed_lstm_layer, fast=True, projected=False),
    "fast-lstmp-batchnorm-layer": partial(lstm_layers.batch_normed_lstm_layer, fast=True, projected=True),
}
_NAME = re.compile(r"[A-Za-z_][-.\w]{0,200}", re.ASCII)
_SHIFT = re.compile(r"[-+]?\d{1,9}")


def _resolve(outputs: dict[str, str], term: str) -> Descriptor:
    """A layer's name, `NAME@k`, or a bare `k` for the previous layer. `outputs` has each layer's descriptor."""
    if not outputs:
        raise RnnlmError("this layer has nothing to read; start the file with 'input name=input dim=N'.")
    name, _, shift = term.rpartition("@")
    if not _SHIFT.fullmatch(shift):
        name, shift = term.removesuffix("@"), "0"
    if not name:
        name = list(outputs)[-1]
    if name not in outputs:
        raise RnnlmError(f"no earlier layer is named {quoted(name)}; {suggestion(name, outputs)}")
    return offset(parse_descriptor(outputs[name]), int(shift))


def _node_scales(descriptor: Descriptor, scale: float = 1.0) -> set[tuple[str, float]]:
    """Each node that is read, with each factor that it is scaled by."""
    if descriptor.form == "Node":
        return {(descriptor.name, scale)}
    if descriptor.form == "Scale":
        scale *= descriptor.real
    return {pair for operand in descriptor.operands for pair in _node_scales(operand, scale)}


def _refuse_what_kaldi_refuses(descriptor: Descriptor) -> None:
    for part in descriptor.appended_parts():
        for term in part.walk():
            inside = {inner.form for operand in term.operands for inner in operand.walk()}
            if term.form == "Scale" and inside & {"IfDefined", "Failover"}:
                raise RnnlmError(f"Kaldi cannot load {term}; put Scale inside IfDefined or Failover.")
            if term.form in ("IfDefined", "Failover", "Offset") and "Const" in inside:
                raise RnnlmError(f"Kaldi cannot load {term}; take Const out of {term.form}.")
        names = [name for name, _ in _node_scales(part)]
        if len(set(names)) < len(names):
            raise RnnlmError(f"Kaldi cannot load {part}; give each layer one scale within a term.")


def _add_layer(builder: Builder, outputs: dict[str, str], line: str) -> None:
    kind, pairs = parse_typed_line(line)
    if kind not in _LAYER_TYPES:
        raise RnnlmError(f"{quoted(kind)} is not a type of layer; {suggestion(kind, _LAYER_TYPES)}")
    settings = LayerSettings(pairs)
    name = settings.get("name", "")
    if not _NAME.fullmatch(name) or name in outputs:
        raise RnnlmError("the layer needs a name of its own; add name=NAME, in letters, digits and '_'.")
    source = ""
    if kind != "input":
        descriptor = parse_descriptor(settings.get("input", "0"), partial(_resolve, outputs))
        _refuse_what_kaldi_refuses(descriptor)
        source = str(descriptor)
    outputs[name] = _LAYER_TYPES[kind](builder, name, source, settings)
    settings.finish()
    if len(builder.nnet.nodes) > MAX_NODES:
        raise RnnlmError(f"the network has over {MAX_NODES} nodes; use fewer layers.")


def build_network(
    lines: Iterable[tuple[int, str]], source: object, rng: np.random.Generator, warn: bool = True
) -> Nnet:
    """`lines` are the numbered lines of the xconfig that `source` names in messages."""
    builder = Builder(rng)
    outputs: dict[str, str] = {}
    for number, line in lines:
        text = line.partition("#")[0].strip()
        if text:
            with located(place(source, number)):
                _add_layer(builder, outputs, text)
    with located(source):
        graph = Graph(builder.nnet)
    if warn:
        _warn_of_mistakes(graph, source)
    return builder.nnet


def _warn_of_mistakes(graph: Graph, source: object) -> None:
    delay_warning = graph.delay_warning()
    if delay_warning:
        _log.warning("%s: %s", source, delay_warning)
    if any(component.kind == "LogSoftmax" for component in graph.nnet.components.values()):
        _log.warning("%s: a log-softmax is wrong for this model; add include-log-softmax=false to the output.", source)
