"""`prepare`."""

import logging
import shlex
from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, PATH, Command, given_settings, with_options
from rnnlm.options.preparing import PrepareOptions
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)


@with_options(PrepareOptions)
@click.command(cls=Command, epilog="Example: rnnlm prepare --vocab data/lang/words.txt corpus.txt exp/rnnlm")
@click.argument("text", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
@CONFIG
def prepare(text: Path, directory: Path, config: Path | None, **values: str | None) -> None:
    """Make the working directory DIR from TEXT.

    TEXT is a folder of NAME.txt corpora and a dev.txt, or one file or pipe (- is standard input), from which a dev set
    is held out. It has one sentence a line, unless you add --clean-text true.
    """
    from rnnlm.preparation import run

    run.prepare(text, WorkDir(directory), given_settings(PrepareOptions, config, values))
    _log.info("Next: rnnlm train %s", shlex.quote(str(directory)))
