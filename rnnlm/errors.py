"""The one exception that users are meant to see, and help with wording its messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class RnnlmError(Exception):
    """Something the user can put right. The message is one sentence: where, what, and the remedy."""


def place(path: object, line: int) -> str:
    return f"{path}, line {line}"


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put `where` in front of any error raised by code that does not know which file it is working on."""
    try:
        yield
    except RnnlmError as error:
        raise RnnlmError(f"{where}: {error}") from None


def missing_package(error: ModuleNotFoundError, requirement: str) -> RnnlmError:
    return RnnlmError(
        f"this needs the Python package {error.name}; in your clone of rnnlm-kit, run: pip install {requirement}"
    )


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put this round the import of an optional library, so that its absence names the extra which brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise missing_package(error, f'".[{extra}]"') from None


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """As in "1 word" and "2,000 words"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def quoted(text: str, limit: int = 40) -> str:
    """A user's text, safe to print and short enough to read."""
    return repr(text if len(text) <= limit else text[:limit] + "...")


def suggestion(name: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one, or else all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name[:100], choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"use one of {', '.join(choices)}."
