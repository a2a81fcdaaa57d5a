"""Word-level neural language models for Kaldi and Vosk. The names in `__all__` are public; all else is internal."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnlm.errors import RnnlmError
from rnnlm.version import __version__

if TYPE_CHECKING:
    from rnnlm.scoring.language_model import LanguageModel, State, WordScore

__all__ = ["LanguageModel", "RnnlmError", "State", "WordScore", "__version__", "load", "prepare", "train"]


def __getattr__(name: str) -> Any:
    """The classes come late, because they bring torch."""
    if name not in ("LanguageModel", "State", "WordScore"):
        raise AttributeError(f"module 'rnnlm' has no attribute {name!r}")
    from rnnlm.scoring import language_model

    return getattr(language_model, name)


def load(path: str | os.PathLike[str], *, use_gpu: bool = True) -> "LanguageModel":
    """Open the final model of a working directory, Kaldi's too, or the RNNLM of a Vosk model."""
    from rnnlm.scoring.language_model import LanguageModel

    return LanguageModel(path, use_gpu=use_gpu)


def prepare(text: str | os.PathLike[str], directory: str | os.PathLike[str], **options: object) -> None:
    """`rnnlm prepare`, with its options as keywords: `prepare("corpus.txt", "exp/rnnlm", max_vocab=50_000)`."""
    from rnnlm.options.declaration import as_settings
    from rnnlm.preparation import run as stages
    from rnnlm.workdir.layout import WorkDir

    stages.prepare(Path(text), WorkDir(Path(directory)), as_settings(options))


def train(directory: str | os.PathLike[str], **options: object) -> None:
    """`rnnlm train`, with its options as keywords: `train("exp/rnnlm", num_epochs=2)`."""
    from rnnlm.options.declaration import as_settings
    from rnnlm.options.training import environment_settings
    from rnnlm.trainer import run as stages
    from rnnlm.workdir.layout import WorkDir

    stages.train(WorkDir(Path(directory)), environment_settings() | as_settings(options), "rnnlm train")
