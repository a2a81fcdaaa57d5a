"""Remembering what a function gave for each word, in a way that can be pickled and does not grow without end."""

from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")
_WORDS_KEPT = 100_000


class ByWord(dict[str, Value]):
    def __init__(self, value_of: Callable[[str], Value]) -> None:
        self._value_of = value_of

    def __missing__(self, word: str) -> Value:
        if len(self) >= _WORDS_KEPT:
            self.clear()
        value = self[word] = self._value_of(word)
        return value

    def __reduce__(self) -> Any:
        return ByWord, (self._value_of,)
