"""What a caller holds between the sentences of a document, or the utterances of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rnnlm.errors import RnnlmError
from rnnlm.scoring.word_model import WordModel


@dataclass(frozen=True, eq=False)
class Context:
    """What was said before. It never changes, and suits only the models that made it."""

    _fingerprints: list[str]
    _of_each_model: list[Any]


def context_of(models: Sequence[WordModel], of_each_model: list[Any]) -> Context:
    return Context([model.fingerprint for model in models], of_each_model)


def for_each_model(context: Context | None, models: Sequence[WordModel]) -> list[Any]:
    """None starts a document."""
    if context is None:
        return [None] * len(models)
    if context._fingerprints != [model.fingerprint for model in models]:
        raise RnnlmError("this context is another model's; give one that this model returned, or None to start afresh.")
    return context._of_each_model
