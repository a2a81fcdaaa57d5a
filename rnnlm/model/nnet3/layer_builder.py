"""The parts from which xconfig layers are built: a layer's settings, and components with Kaldi's initial values."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.errors import RnnlmError, quoted, suggestion
from rnnlm.formats.components import Component
from rnnlm.formats.descriptors import parse_descriptor
from rnnlm.formats.key_values import parse_pairs
from rnnlm.formats.nnet3 import Nnet, Node
from rnnlm.model.nnet3.graph import checked_dim, descriptor_dim
from rnnlm.model.nnet3.shapes import component_dims

MAX_MATRIX_SIZE = 500_000_000
Value = TypeVar("Value", int, float, bool, str)


class LayerSettings:
    """`key=value` pairs, over some defaults. A key that nothing has asked for by `finish` is an error."""

    def __init__(self, pairs: dict[str, str], defaults: str = "") -> None:
        self._pairs = pairs
        self._defaults = parse_pairs(defaults)
        self._known: set[str] = set()
        self._lists: list[LayerSettings] = []

    def get(self, key: str, default: Value) -> Value:
        self._known.add(key)
        text = self._pairs.get(key, self._defaults.get(key))
        if text is None:
            return default
        convert: Callable[[str], Any] = type(default)
        try:
            value: Any = {"true": True, "false": False}[text.lower()] if convert is bool else convert(text)
            if isinstance(default, str) or abs(value) < 2**31:
                return value
        except (KeyError, ValueError):
            pass
        expected = {bool: "true or false", int: "a whole number"}.get(type(default), "a number")
        raise RnnlmError(f"{key} is {quoted(text)}; make it {expected}.")

    def dim(self, key: str, default: int | None = None) -> int:
        dim = self.get(key, -1)
        if dim == -1 and default is None:
            raise RnnlmError(f"{key} is missing; add {key}=N.")
        return checked_dim(default if dim == -1 and default is not None else dim)

    def component(self, key: str, default: str, inherited: Sequence[str] = (), beneath: str = "") -> "LayerSettings":
        """A component's settings: the quoted list `key`, or else `default`; and the layer's `inherited` keys."""
        from_layer = {name: value for name in ("l2-regularize", *inherited) if (value := self.get(name, ""))}
        self._lists.append(LayerSettings(parse_pairs(self.get(key, default)) | from_layer, beneath))
        return self._lists[-1]

    def finish(self) -> None:
        for key in sorted(self._pairs.keys() - self._known):
            raise RnnlmError(f"{quoted(key)} is not a setting here; {suggestion(key, self._known)}")
        for nested in self._lists:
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
        return matrix, _trainable(settings) | _preconditioning(settings, update_period=4) | {
            "RankIn": settings.get("rank-in", min(20, (input_dim + 1) // 2)),
            "RankOut": settings.get("rank-out", min(80, (output_dim + 1) // 2)),
        }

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
        repair = [0.05, 0.05, 0.2, 0.05, 0.2] + 5 * [settings.get("self-repair-scale", 1e-5)]
        fields = _trainable(settings) | {
            "Params": self._normal((3, cell_dim), settings.get("param-stddev", 1.0)),
            "ValueAvg": np.zeros((5, cell_dim), np.float32),
            "DerivAvg": np.zeros((5, cell_dim), np.float32),
            "SelfRepairConfig": np.array(repair, np.float32),
            "SelfRepairProb": np.zeros(5, np.float32),
            "Count": 0.0,
        }
        return Component("LstmNonlinearity", fields | ({"UseDropout": True} if dropout else {}))


def _trainable(settings: LayerSettings) -> dict[str, Any]:
    fields = {"LearningRate": 0.001}
    for token, key, default in (
        ("LearningRateFactor", "learning-rate-factor", 1.0),
        ("MaxChange", "max-change", 0.0),
        ("L2Regularize", "l2-regularize", 0.0),
    ):
        if (value := settings.get(key, default)) != default:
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
    return Component(kind, fields | ({"SelfRepairScale": self_repair_scale} if self_repair_scale else {}))


def batch_norm(dim: int, target_rms: float) -> Component:
    fields = {"Dim": dim, "BlockDim": dim, "Epsilon": 0.001, "TargetRms": target_rms, "TestMode": False, "Count": 0.0}
    return Component("BatchNorm", fields | {name: np.zeros(dim, np.float32) for name in ("StatsMean", "StatsVar")})


def dropout(dim: int, proportion: float, per_frame: bool = False) -> Component:
    fields = {"Dim": dim, "DropoutProportion": proportion, "DropoutPerFrame": per_frame, "TestMode": False}
    return Component("Dropout", fields)


def no_op(dim: int) -> Component:
    return Component("NoOp", {"Dim": dim, "BackpropScale": 1.0})
