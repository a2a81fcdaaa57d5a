"""`prepare`."""

from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings
from rnnlm.options.preparing import PrepareOptions
from rnnlm.workdir.layout import WorkDir


@with_options(PrepareOptions)
@click.command(cls=Command, epilog="Example: rnnlm prepare --vocab data/lang/words.txt corpus.txt exp/rnnlm")
@click.argument("text", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
def prepare(text: Path, directory: Path, **values: str | None) -> None:
    """Make the working directory DIR from TEXT.

    TEXT is a folder of NAME.txt corpora and a dev.txt, or one file, from which a dev set is held out.
    Either has one sentence a line, unless you add --clean-text true.
    """
    from rnnlm.preparation import run as stages

    stages.prepare(text, WorkDir(directory), as_settings(values))
