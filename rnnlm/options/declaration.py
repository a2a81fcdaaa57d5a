"""Declaring an option once, as a field of a frozen dataclass, for the command line, files and the manual alike."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rnnlm.errors import RnnlmError, located, place, quoted, suggestion
from rnnlm.formats.settings import read_settings

Options = TypeVar("Options")
Settings = dict[str, str]  # option names with `_`, and values as typed
_METAVARS: dict[type, str] = {bool: "true|false", int: "N", float: "X", Path: "PATH"}


@dataclass(frozen=True)
class Option:
    help: str
    group: str
    choices: tuple[str, ...] = ()
    at_least: float = 0
    above: float | None = None
    at_most: float = 2**31 - 1
    below: float | None = None
    is_flag: bool = False  # on the command line it takes no value
    # The rest is filled in from the field.
    name: str = ""
    kind: type = str
    default: Any = None

    @property
    def flag(self) -> str:
        return flag(self.name)

    @property
    def metavar(self) -> str:
        return "|".join(self.choices) or _METAVARS.get(self.kind, "TEXT")

    @property
    def usage(self) -> str:
        return self.flag if self.is_flag else f"{self.flag} {self.metavar}"

    def parse(self, text: str) -> Any:
        choices = ("true", "false") if self.kind is bool else self.choices
        if choices and text not in choices:
            raise self._refusal(text, suggestion(text, choices))
        if self.kind is bool:
            return text == "true"
        if self.kind in (int, float):
            return self._parse_number(text)
        return self.kind(text)

    def _parse_number(self, text: str) -> float:
        noun = "whole number" if self.kind is int else "number"
        low = f"from {self.at_least}" if self.above is None else f"above {self.above}"
        high = f"to {self.at_most}" if self.below is None else f"to below {self.below}"
        try:
            value = self.kind(text)
        except ValueError:
            raise self._refusal(text, f"give a {noun} {low}.") from None
        if value > self.at_most or (self.below is not None and value >= self.below):
            raise self._refusal(text, f"give a {noun} {low} {high}.")
        is_high_enough = value >= self.at_least and (self.above is None or value > self.above)  # false for NaN
        if not is_high_enough:
            raise self._refusal(text, f"give a {noun} {low}.")
        return value

    def _refusal(self, text: str, remedy: str) -> RnnlmError:
        return RnnlmError(f"{self.flag} cannot be {quoted(text)}; {remedy}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_settings(values: Mapping[str, object]) -> Settings:
    """None means that the option was not given."""
    return {name: as_text(value) for name, value in values.items() if value is not None}


def option(default: Any, help: str, group: str, **limits: Any) -> Any:
    return dataclasses.field(default=default, metadata={"option": Option(help, group, **limits)})


def declared_options(options_class: Any) -> dict[str, Option]:
    return _declared_options(options_class)


@functools.cache
def _declared_options(options_class: Any) -> dict[str, Option]:
    options = {}
    for field in dataclasses.fields(options_class):
        alternatives = typing.get_args(field.type)  # of a type such as `int | None`
        kind = alternatives[0] if alternatives else field.type
        options[field.name] = dataclasses.replace(
            field.metadata["option"], name=field.name, kind=kind, default=field.default
        )
    return options


def is_retired(options_class: Any, name: str) -> bool:
    """A class lists as `RETIRED` the options that it no longer has. Files that were stored with one still open."""
    return name in getattr(options_class, "RETIRED", ())


def parse_setting(options_class: Any, name: str, text: str) -> Any:
    declared = declared_options(options_class)
    if name not in declared:
        raise RnnlmError(f"{quoted(name)} is not an option; {suggestion(name, declared)}")
    return declared[name].parse(text)


def parse_settings(options_class: type[Options], settings: Mapping[str, str]) -> Options:
    names = [name for name in settings if not is_retired(options_class, name)]
    return options_class(**{name: parse_setting(options_class, name, settings[name]) for name in names})


def options_from(options_class: type[Options], values: Mapping[str, object]) -> Options:
    """From a call's keywords or a command's parameters. None means that an option was not given."""
    return parse_settings(options_class, as_settings(values))


def read_settings_file(options_class: Any, path: Path) -> Settings:
    settings = {}
    for number, name, text in read_settings(path):
        if is_retired(options_class, name):
            continue
        with located(place(path, number)):
            parse_setting(options_class, name, text)
        settings[name] = text
    return settings
