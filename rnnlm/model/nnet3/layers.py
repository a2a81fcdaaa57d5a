"""The xconfig layers that have no recurrence. Each takes its input's descriptor and returns its output's."""

from rnnlm.formats.kaldi.components import Component
from rnnlm.formats.kaldi.descriptors import parse_descriptor
from rnnlm.formats.kaldi.nnet3 import Node
from rnnlm.model.nnet3.layer_builder import Builder, LayerSettings, batch_norm, dropout, no_op, nonlinearity

_NONLINEARITIES = {"relu": "RectifiedLinear", "tanh": "Tanh", "sigmoid": "Sigmoid"}
_AFFINE_KEYS = ("max-change", "learning-rate-factor", "param-stddev", "bias-stddev", "bias-mean")


def input_layer(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    dim = settings.dim("dim")
    return builder.add_node(Node("input", name, dim=dim), dim)


def trivial_output(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    settings.get("objective-type", "linear")
    delay = settings.get("output-delay", 0)
    if delay:
        source = f"Offset({source}, {delay})"
    builder.add_node(Node("output", name, parse_descriptor(source)), builder.dim(source))
    return source


def _affine(
    builder: Builder, name: str, source: str, dim: int, settings: LayerSettings, is_output: bool = False
) -> str:
    defaults = "max-change=1.5" if is_output else "max-change=0.75"
    initial_values = "param-stddev=0 bias-stddev=0" if is_output else ""
    if settings.get("bottleneck-dim", -1) > 0:
        linear_settings = settings.component("ng-linear-options", "", ["max-change", "learning-rate-factor"], defaults)
        linear = builder.linear(builder.dim(source), settings.dim("bottleneck-dim"), linear_settings)
        source = builder.apply(f"{name}.linear", linear, source)
    affine_settings = settings.component("ng-affine-options", "", _AFFINE_KEYS, f"{defaults} {initial_values}")
    affine = builder.affine(builder.dim(source), dim, affine_settings)
    return builder.apply(f"{name}.affine", affine, source)


def output_layer(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    dim = settings.dim("dim")
    output = _affine(builder, name, source, dim, settings, is_output=True)
    if settings.get("include-log-softmax", True):
        output = builder.apply(f"{name}.log-softmax", nonlinearity("LogSoftmax", dim), output)
    return trivial_output(builder, name, output, settings)


def affine_layer(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    return _affine(builder, name, source, settings.dim("dim"), settings)


def _renorm(dim: int, target_rms: float, add_log_stddev: bool) -> Component:
    return Component("Normalize", {"InputDim": dim, "TargetRms": target_rms, "AddLogStddev": add_log_stddev})


def basic_layer(steps: list[str], builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    """An affine, then one node for each word of the layer's type."""
    add_log_stddev = settings.get("add-log-stddev", False) and "renorm" in steps
    dim = settings.dim("dim")
    if add_log_stddev:
        dim -= 1  # The renorm adds it back.
    target_rms = settings.get("target-rms", 1.0)
    repair = settings.get("self-repair-scale", 1e-5)
    components = {step: nonlinearity(kind, dim, repair) for step, kind in _NONLINEARITIES.items()} | {
        "renorm": _renorm(dim, target_rms, add_log_stddev),
        "batchnorm": batch_norm(dim, target_rms),
        "dropout": dropout(dim, settings.get("dropout-proportion", 0.5)),
    }
    output = _affine(builder, name, source, dim, settings)
    for step in steps:
        output = builder.apply(f"{name}.{step}", components[step], output)
    return output


def renorm_component(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    return builder.apply(name, _renorm(builder.dim(source), settings.get("target-rms", 1.0), False), source)


def no_op_component(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    return builder.apply(name, no_op(builder.dim(source)), source)


def dim_range_component(builder: Builder, name: str, source: str, settings: LayerSettings) -> str:
    return builder.slice(name, source, settings.get("dim-offset", 0), settings.dim("dim"))
