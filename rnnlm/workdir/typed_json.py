"""Dataclasses as JSON, and back, checked against their annotations.

JSON has no infinity or NaN. They are written as null, which a field that must be a float reads as NaN.
"""

import dataclasses
import enum
import functools
import math
import types
import typing
from typing import Any, TypeVar

Record = TypeVar("Record")


def to_json(record: Any) -> dict[str, Any]:
    return _with_nulls(dataclasses.asdict(record))


def _with_nulls(value: object) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_nulls(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def from_json(kind: type[Record], content: object) -> Record:
    """Raises ValueError if it does not fit. Unknown keys are ignored, and a field with a default may be absent."""
    return _converted(kind, content)


@functools.cache
def _field_types(kind: Any) -> dict[str, Any]:
    annotations = typing.get_type_hints(kind)
    return {field.name: annotations[field.name] for field in dataclasses.fields(kind)}


def _converted(kind: Any, value: object) -> Any:
    if type(value) is kind:
        return value
    if kind is float and isinstance(value, int):
        return float(value)
    if kind is float and value is None:
        return math.nan
    if isinstance(kind, enum.EnumType):
        return kind(value)
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _record(kind, value)
    container, arguments = typing.get_origin(kind), typing.get_args(kind)
    if container in (types.UnionType, typing.Union):
        return _first_that_fits(arguments, value)
    if container is list and isinstance(value, list):
        return [_converted(arguments[0], item) for item in value]
    if container is tuple and isinstance(value, list):
        return tuple(_converted(item_kind, item) for item_kind, item in zip(arguments, value, strict=True))
    if container is dict and isinstance(value, dict):
        return {key: _converted(arguments[1], item) for key, item in value.items()}
    raise ValueError(f"expected {kind}, found {type(value).__name__}")


def _record(kind: Any, content: dict[str, object]) -> Any:
    values = {
        name: _converted(field_type, content[name])
        for name, field_type in _field_types(kind).items()
        if name in content
    }
    try:
        return kind(**values)
    except TypeError as error:  # a field is missing
        raise ValueError(str(error)) from None


def _first_that_fits(kinds: tuple[Any, ...], value: object) -> Any:
    if type(value) in kinds:
        return value
    for kind in kinds:
        try:
            return _converted(kind, value)
        except ValueError:
            continue
    raise ValueError(f"expected one of {kinds}, found {type(value).__name__}")
