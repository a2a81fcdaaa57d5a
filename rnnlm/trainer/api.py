"""`rnnlm.train`: the trainer as a library call, which prints nothing and logs what the command would print."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from rnnlm.options.declaration import as_settings, read_settings_file
from rnnlm.options.training import TrainOptions, environment_settings
from rnnlm.trainer import run
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]


def train(
    directory: PathLike,
    *,
    test: PathLike | Iterable[PathLike] | None = None,
    config: PathLike | None = None,
    **options: object,
) -> None:
    """`test` is a text for the report, or several, and `config` a file of options, which the keywords override."""
    given = environment_settings()
    if config is not None:
        given |= read_settings_file(TrainOptions, Path(config))
    run.train(WorkDir(Path(directory)), given | as_settings(options), _log_event, _paths(test))


def _paths(one_or_several: PathLike | Iterable[PathLike] | None) -> list[Path]:
    if one_or_several is None:
        return []
    if isinstance(one_or_several, str | os.PathLike):
        return [Path(one_or_several)]
    return [Path(path) for path in one_or_several]


def _log_event(event: object) -> None:
    _log.info("%s", event)
