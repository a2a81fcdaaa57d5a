"""The fields of each type of nnet3 component, and their reading and writing."""

import enum
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.kaldi.stream import Reader, Writer

# A layout lists `Token:kind` in file order. `?` marks an optional field, and `~` one that only older files have,
# which is read and dropped. Kinds: i int, ii two ints, f real, b bool, vec, mat, and flag, which has no value.
_TRAINABLE = "LearningRateFactor:f? IsGradient:b~ MaxChange:f? L2Regularize:f? LearningRate:f"
_AFFINE = "LinearParams:mat BiasParams:vec"
_OLD_STATISTICS = "ValueAvg:vec~ DerivAvg:vec~ Count:f~"
_NONLINEARITY = (
    "Dim:i BlockDim:i? ValueAvg:vec DerivAvg:vec Count:f OderivRms:vec? OderivCount:f? NumDimsSelfRepaired:f? "
    "NumDimsProcessed:f? SelfRepairLowerThreshold:f? SelfRepairUpperThreshold:f? SelfRepairScale:f?"
)
_LAYOUTS = {
    "NaturalGradientAffine": f"{_TRAINABLE} {_AFFINE} RankIn:i RankOut:i OrthonormalConstraint:f? UpdatePeriod:i "
    "NumSamplesHistory:f Alpha:f MaxChangePerSample:f~ IsGradient:b~ UpdateCount:f~ ActiveScalingCount:f~ "
    "MaxChangeScaleStats:f~",
    "Affine": f"{_TRAINABLE} {_AFFINE} IsGradient:b~ OrthonormalConstraint:f?",
    "FixedAffine": _AFFINE,
    "Linear": f"{_TRAINABLE} Params:mat OrthonormalConstraint:f? UseNaturalGradient:b RankInOut:ii Alpha:f "
    "NumSamplesHistory:f UpdatePeriod:i",
    "RectifiedLinear": _NONLINEARITY,
    "Sigmoid": _NONLINEARITY,
    "Tanh": _NONLINEARITY,
    "LogSoftmax": _NONLINEARITY,
    "Normalize": f"InputDim:i BlockDim:i? TargetRms:f? AddLogStddev:b? {_OLD_STATISTICS}",
    "BatchNorm": "Dim:i BlockDim:i Epsilon:f TargetRms:f TestMode:b Count:f StatsMean:vec StatsVar:vec",
    "LstmNonlinearity": f"{_TRAINABLE} Params:mat ValueAvg:mat DerivAvg:mat SelfRepairConfig:vec SelfRepairProb:vec "
    "UseDropout:b? Count:f",
    "BackpropTruncation": "Dim:i Scale:f? ClippingThreshold:f ZeroingThreshold:f ZeroingInterval:i "
    "RecurrenceInterval:i NumElementsClipped:f NumElementsZeroed:f NumElementsProcessed:f NumZeroingBoundaries:f",
    "ClipGradient": "Dim:i ClippingThreshold:f NormBasedClipping:b SelfRepairClippedProportionThreshold:f? "
    "SelfRepairTarget:f? SelfRepairScale:f? NumElementsClipped:i NumElementsProcessed:i NumSelfRepaired:i? "
    "NumBackpropped:i?",
    "NaturalGradientPerElementScale": f"{_TRAINABLE} Params:vec IsGradient:b Rank:i UpdatePeriod:i "
    "NumSamplesHistory:f Alpha:f MaxChangePerMinibatch:f~",
    "PerElementScale": f"{_TRAINABLE} Params:vec IsGradient:b~",
    "PerElementOffset": f"{_TRAINABLE} Offsets:vec IsGradient:b~ Dim:i? UseNaturalGradient:b?",
    "ScaleAndOffset": f"{_TRAINABLE} Dim:i Scales:vec Offsets:vec UseNaturalGradient:b Rank:i",
    "FixedScale": "Scales:vec",
    "FixedBias": "Bias:vec",
    "ElementwiseProduct": "InputDim:i OutputDim:i",
    "NoOp": f"Dim:i BackpropScale:f? {_OLD_STATISTICS} OderivRms:vec~ OderivCount:f~ NumDimsSelfRepaired:f~ "
    "NumDimsProcessed:f~",
    "Dropout": "Dim:i DropoutProportion:f DropoutPerFrame:b? TestMode:b?",
    "DropoutMask": "OutputDim:i DropoutProportion:f TestMode:b? Continuous:flag?",
    "GeneralDropout": "Dim:i BlockDim:i TimePeriod:i DropoutProportion:f SpecAugmentMaxProportion:f? "
    "SpecAugmentMaxRegions:i? TestMode:flag? Continuous:flag?",
}
# Fields that older files lack, but that Kaldi needs to find in a file of today's layout.
_FILLED_IN: dict[str, dict[str, Any]] = {
    "Normalize": {"TargetRms": 1.0, "AddLogStddev": False},
    "NoOp": {"BackpropScale": 1.0},
}
_OLD_TOKENS = {("Normalize", "InputDim"): "<Dim>"}
_WEIGHT_FIELDS = ("LinearParams", "BiasParams", "Params", "Scales", "Offsets", "Bias")


class _Presence(enum.Enum):
    REQUIRED = enum.auto()
    OPTIONAL = enum.auto()
    OBSOLETE = enum.auto()


@dataclass(frozen=True)
class _Field:
    name: str
    value_kind: str
    presence: _Presence


@functools.cache
def _fields_of(component_kind: str) -> list[_Field]:
    fields = []
    for entry in _LAYOUTS[component_kind].split():
        name, value_kind = entry.rstrip("?~").split(":")
        presence = {"?": _Presence.OPTIONAL, "~": _Presence.OBSOLETE}.get(entry[-1], _Presence.REQUIRED)
        fields.append(_Field(name, value_kind, presence))
    return fields


@dataclass(frozen=True)
class Component:
    """`kind` is Kaldi's type name without "Component"; `fields` are keyed by token, without the brackets."""

    kind: str
    fields: dict[str, Any]

    @property
    def weight_fields(self) -> list[str]:
        return [name for name in _WEIGHT_FIELDS if name in self.fields]

    @property
    def learning_rate_factor(self) -> float:
        """Zero for a component that is frozen or has nothing to learn."""
        if "LearningRate" not in self.fields:
            return 0.0
        return self.fields.get("LearningRateFactor", 1.0)

    def with_fields(self, **fields: Any) -> "Component":
        return replace(self, fields=self.fields | fields)

    def in_test_mode(self) -> "Component":
        """Dropout and batch norm fixed as they act in scoring; any other component as it is."""
        has_test_mode = any(field.name == "TestMode" for field in _fields_of(self.kind))
        return self.with_fields(TestMode=True) if has_test_mode else self


_READERS = {
    "i": Reader.integer,
    "ii": Reader.integer_pair,
    "f": Reader.real,
    "b": Reader.boolean,
    "vec": Reader.vector,
    "mat": Reader.matrix,
}
_WRITERS: dict[str, Callable[[Writer, Any], None]] = {
    "i": Writer.integer,
    "ii": Writer.integer_pair,
    "f": Writer.real,
    "b": Writer.boolean,
    "vec": Writer.vector,
    "mat": Writer.matrix,
}


def read_component(reader: Reader) -> Component:
    opening = reader.token()
    kind = opening.removeprefix("<").removesuffix("Component>")
    if kind not in _LAYOUTS:
        raise RnnlmError(
            f"{reader.source}: {quoted(opening, 60)} is not a component of language models; "
            "check that this is an RNNLM and not an acoustic model."
        )
    fields = dict(_FILLED_IN.get(kind, {}))
    for field in _fields_of(kind):
        token = f"<{field.name}>"
        if reader.peek_token() in (token, _OLD_TOKENS.get((kind, field.name))):
            reader.token()
            value = True if field.value_kind == "flag" else _READERS[field.value_kind](reader)
            if field.presence is not _Presence.OBSOLETE:
                fields[field.name] = value
        elif field.presence is _Presence.REQUIRED:
            reader.fail_to_find(token)
    # Older files may close a component with its opening token.
    reader.expect(opening if reader.peek_token() == opening else f"</{kind}Component>")
    return Component(kind, fields)


def write_component(writer: Writer, component: Component) -> None:
    writer.token(f"<{component.kind}Component>")
    for field in _fields_of(component.kind):
        if field.presence is _Presence.OBSOLETE:
            continue
        if field.presence is _Presence.OPTIONAL and field.name not in component.fields:
            continue
        writer.token(f"<{field.name}>")
        if field.value_kind != "flag":
            _WRITERS[field.value_kind](writer, component.fields[field.name])
    writer.token(f"</{component.kind}Component>")
