"""Neural language models for speech recognition. The names in `__all__` are public; all else is internal."""

import importlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnnlm.errors import RnnlmError
from rnnlm.version import __version__

if TYPE_CHECKING:
    from rnnlm import decoders
    from rnnlm.rescoring.nbest.hypotheses import RescoredHypothesis
    from rnnlm.rescoring.nbest.rescorer import Rescorer
    from rnnlm.rescoring.nbest.tuning import Tuning
    from rnnlm.scoring.context import Context
    from rnnlm.scoring.language_model import LanguageModel, WordScore
    from rnnlm.scoring.lexicon import Lexicon, State

__all__ = [
    "Context",
    "LanguageModel",
    "Lexicon",
    "RescoredHypothesis",
    "Rescorer",
    "RnnlmError",
    "State",
    "Tuning",
    "WordScore",
    "__version__",
    "decoders",
    "load",
    "prepare",
    "train",
]

_PathLike = str | os.PathLike[str]

# Imported on first use, so that `import rnnlm` and `rnnlm --help` stay quick.
_MODULE_OF_CLASS = {
    "Context": "rnnlm.scoring.context",
    "LanguageModel": "rnnlm.scoring.language_model",
    "Lexicon": "rnnlm.scoring.lexicon",
    "RescoredHypothesis": "rnnlm.rescoring.nbest.hypotheses",
    "Rescorer": "rnnlm.rescoring.nbest.rescorer",
    "State": "rnnlm.scoring.lexicon",
    "Tuning": "rnnlm.rescoring.nbest.tuning",
    "WordScore": "rnnlm.scoring.language_model",
}


def __getattr__(name: str) -> Any:
    if name == "decoders":
        return importlib.import_module("rnnlm.decoders")
    if name in _MODULE_OF_CLASS:
        return getattr(importlib.import_module(_MODULE_OF_CLASS[name]), name)
    raise AttributeError(f"module 'rnnlm' has no attribute {name!r}")


def load(
    path: _PathLike,
    *more_paths: _PathLike,
    use_gpu: bool = False,
    ngram: _PathLike | None = None,
    ngram_weight: float | None = None,
    spell_unknown: bool | None = None,
    hotwords: _PathLike | Iterable[str] | None = None,
) -> "LanguageModel":
    """Open a working directory (Kaldi's too), a slim or a Vosk model, an n-gram, or `hf:NAME`. Several are mixed.

    `ngram` is an n-gram to mix in, and `ngram_weight` its share of each probability, by default 0.3.
    `hotwords` is a file of words or phrases to favour, or a list of its lines.
    A word that the model lacks gets its spelling's share of the unknown word's probability, but in `perplexity` all
    of it. `spell_unknown` chooses one of the two for every method.
    """
    from rnnlm.scoring.language_model import LanguageModel

    options = {"use_gpu": use_gpu, "ngram": ngram, "ngram_weight": ngram_weight, "spell_unknown": spell_unknown}
    return LanguageModel(path, *more_paths, hotwords=hotwords, **options)


def prepare(text: _PathLike, directory: _PathLike, **options: object) -> None:
    """`rnnlm prepare`, with its options as keywords: `prepare("corpus.txt", "exp/rnnlm", max_vocab=50_000)`."""
    from rnnlm.options.declaration import as_settings
    from rnnlm.preparation import run as stages
    from rnnlm.workdir.layout import WorkDir

    stages.prepare(Path(text), WorkDir(Path(directory)), as_settings(options))


def train(
    directory: _PathLike,
    *,
    test: _PathLike | Iterable[_PathLike] | None = None,
    config: _PathLike | None = None,
    **options: object,
) -> None:
    """`rnnlm train`, with its options as keywords: `train("exp/rnnlm", num_epochs=2)`. It logs, and prints nothing."""
    from rnnlm.trainer import api

    api.train(directory, test=test, config=config, **options)
