"""The parts from which xconfig layers are built: a layer's settings, and components with Kaldi's initial values."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, quoted, suggestion
from rnnlm.formats.kaldi.components import Component
from rnnlm.formats.kaldi.descriptors import parse_descriptor
from rnnlm.formats.kaldi.key_values import parse_pairs
from rnnlm.formats.kaldi.nnet3 import Nnet, Node
from rnnlm.model.nnet3.graph import checked_dim, descriptor_dim
from rnnlm.model.nnet3.shapes import component_dims

MAX_MATRIX_SIZE = 500_000_000
Value = TypeVar("Value", int, float, bool, str)
_UNSET = -1  # as Kaldi writes a dimension that is left to its default
_BOOLEANS = {"true": True, "false": False}
_MAX_NUMBER = 2**31


def _parsed(key: str, text: str, kind: type[Value]) -> Value:
    if kind is str:
        return kind(text)
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise RnnlmError(f"{key} is {quoted(text)}; make it true or false.")
        return kind(_BOOLEANS[text.lower()])
    with suppress(ValueError, OverflowError):
        value = kind(text)
        if abs(float(value)) < _MAX_NUMBER:
            return value
    raise RnnlmError(f"{key} is {quoted(text)}; make it {'a whole number' if kind is int else 'a number'}.")


class LayerSettings:
    """`key=value` pairs, over some defaults. A key that nothing has asked for by `finish` is an error."""

    def __init__(self, pairs: dict[str, str], defaults: str = "") -> None:
        self._pairs = pairs
        self._defaults = parse_pairs(defaults)
        self._known: set[str] = set()
        self._nested: list[LayerSettings] = []

    def get(self, key: str, default: Value) -> Value:
        self._known.add(key)
        text = self._pairs.get(key, self._defaults.get(key))
        return default if text is None else _parsed(key, text, type(default))

    def dim(self, key: str, default: int | None = None) -> int:
        dim = self.get(key, _UNSET)
        if dim != _UNSET:
            return checked_dim(dim)
        if default is None:
            raise RnnlmError(f"{key} is missing; add {key}=N.")
        return checked_dim(default)

    def component(self, key: str, if_absent: str, inherited: Sequence[str] = (), defaults: str = "") -> "LayerSettings":
        """A component's settings.

        The layer's own `inherited` keys come first, then the quoted list `key` (or else `if_absent`), then `defaults`.
        """
        of_layer = {name: self.get(name, "") for name in ("l2-regularize", *inherited)}
        pairs = parse_pairs(self.get(key, if_absent)) | {name: text for name, text in of_layer.items() if text}
        nested = LayerSettings(pairs, defaults)
        self._nested.append(nested)
        return nested

    def finish(self) -> None:
        unknown = sorted(self._pairs.keys() - self._known)
        if unknown:
            raise RnnlmError(f"{quoted(unknown[0])} is not a setting here; {suggestion(unknown[0], self._known)}")
        for nested in self._nested:
            nested.finish()


class Builder:
    """Grows a network. Inputs are descriptors in text form, and each method returns the name of its node."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.nnet = Nnet()
        self._rng = rng
        self._dims: dict[str, int] = {}

    def dim(self, descriptor: str) -> int:
        return descriptor_dim(parse_descriptor(descriptor), self._dims.__getitem__)

    def add_node(self, node: Node, dim: int) -> str:
        if node.name in self.nnet.nodes:
            raise RnnlmError(f"the name {quoted(node.name)} is taken; choose another.")
        self.nnet.nodes[node.name] = node
        self._dims[node.name] = dim
        return node.name

    def apply(self, name: str, component: Component, source: str, component_name: str | None = None) -> str:
        self.nnet.components[component_name or name] = component
        node = Node("component", name, parse_descriptor(source), component_name or name)
        return self.add_node(node, component_dims(component)[1])

    def slice(self, name: str, source: str, start: int, dim: int) -> str:
        descriptor = parse_descriptor(source)
        if descriptor.form != "Node" or self.nnet.nodes[source].kind == "dim-range":
            # Kaldi can slice only an input or a component's output.
            descriptor = parse_descriptor(self.apply(f"{name}.whole", no_op(self.dim(source)), source))
        return self.add_node(Node("dim-range", name, descriptor, dim=dim, dim_offset=start), dim)

    def _normal(self, shape: Sequence[int], stddev: float, mean: float = 0.0) -> Floats:
        if math.prod(shape) > MAX_MATRIX_SIZE:
            raise RnnlmError(f"a matrix of {shape} has over {MAX_MATRIX_SIZE:,} values; make the layer smaller.")
        return self._rng.standard_normal(shape, np.float32) * np.float32(stddev) + np.float32(mean)

    def _matrix_fields(self, input_dim: int, output_dim: int, settings: LayerSettings) -> tuple[Floats, dict[str, Any]]:
        matrix = self._normal((output_dim, input_dim), settings.get("param-stddev", input_dim**-0.5))
        fields = _trainable(settings) | _preconditioning(settings, update_period=4)
        fields["RankIn"] = settings.get("rank-in", min(20, (input_dim + 1) // 2))
        fields["RankOut"] = settings.get("rank-out", min(80, (output_dim + 1) // 2))
        return matrix, fields

    def affine(self, input_dim: int, output_dim: int, settings: LayerSettings) -> Component:
        matrix, fields = self._matrix_fields(input_dim, output_dim, settings)
        bias = self._normal([output_dim], settings.get("bias-stddev", 1.0), settings.get("bias-mean", 0.0))
        return Component("NaturalGradientAffine", fields | {"LinearParams": matrix, "BiasParams": bias})

    def linear(self, input_dim: int, output_dim: int, settings: LayerSettings) -> Component:
        matrix, fields = self._matrix_fields(input_dim, output_dim, settings)
        ranks = fields.pop("RankIn"), fields.pop("RankOut")
        return Component("Linear", fields | {"Params": matrix, "UseNaturalGradient": True, "RankInOut": ranks})

    def per_element_scale(self, dim: int, settings: LayerSettings) -> Component:
        scales = self._normal([dim], settings.get("param-stddev", 1.0), settings.get("param-mean", 0.0))
        fields = {"Params": scales, "IsGradient": False, "Rank": settings.get("rank", 8)}
        fields |= _trainable(settings) | _preconditioning(settings, update_period=10)
        return Component("NaturalGradientPerElementScale", fields)

    def lstm_nonlinearity(self, cell_dim: int, settings: LayerSettings, dropout: bool = False) -> Component:
        # For each of the cell's five nonlinearities, a threshold and then a scale.
        repair = [0.05, 0.05, 0.2, 0.05, 0.2] + 5 * [settings.get("self-repair-scale", 1e-5)]
        fields = _trainable(settings) | {
            "Params": self._normal((3, cell_dim), settings.get("param-stddev", 1.0)),
            "ValueAvg": np.zeros((5, cell_dim), np.float32),
            "DerivAvg": np.zeros((5, cell_dim), np.float32),
            "SelfRepairConfig": np.array(repair, np.float32),
            "SelfRepairProb": np.zeros(5, np.float32),
            "Count": 0.0,
        }
        if dropout:
            fields["UseDropout"] = True
        return Component("LstmNonlinearity", fields)


def _trainable(settings: LayerSettings) -> dict[str, Any]:
    fields = {"LearningRate": 0.001}
    for token, key, default in (
        ("LearningRateFactor", "learning-rate-factor", 1.0),
        ("MaxChange", "max-change", 0.0),
        ("L2Regularize", "l2-regularize", 0.0),
    ):
        value = settings.get(key, default)
        if value != default:  # Kaldi leaves the defaults out of its files.
            fields[token] = value
    return fields


def _preconditioning(settings: LayerSettings, update_period: int) -> dict[str, Any]:
    return {
        "UpdatePeriod": settings.get("update-period", update_period),
        "NumSamplesHistory": settings.get("num-samples-history", 2000.0),
        "Alpha": settings.get("alpha", 4.0),
    }


def nonlinearity(kind: str, dim: int, self_repair_scale: float = 0.0) -> Component:
    empty = np.zeros(0, np.float32)
    fields = {"Dim": dim, "ValueAvg": empty, "DerivAvg": empty, "Count": 0.0}
    if self_repair_scale:
        fields["SelfRepairScale"] = self_repair_scale
    return Component(kind, fields)


def batch_norm(dim: int, target_rms: float) -> Component:
    fields = {"Dim": dim, "BlockDim": dim, "Epsilon": 0.001, "TargetRms": target_rms, "TestMode": False, "Count": 0.0}
    return Component("BatchNorm", fields | {name: np.zeros(dim, np.float32) for name in ("StatsMean", "StatsVar")})


def dropout(dim: int, proportion: float, per_frame: bool = False) -> Component:
    fields = {"Dim": dim, "DropoutProportion": proportion, "DropoutPerFrame": per_frame, "TestMode": False}
    return Component("Dropout", fields)


def no_op(dim: int) -> Component:
    return Component("NoOp", {"Dim": dim, "BackpropScale": 1.0})
