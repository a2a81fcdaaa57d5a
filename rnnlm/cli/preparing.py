"""`prepare`."""

from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, PATH, Command, say_next, with_options
from rnnlm.options.declaration import as_settings
from rnnlm.options.preparing import PrepareOptions
from rnnlm.workdir.layout import WorkDir

_USUAL = (
    "preset",
    "clean_text",
    "lowercase",
    "language",
    "encoding",
    "utt_ids",
    "vocab",
    "max_vocab",
    "units",
    "tokens",
    "init_from",
    "overwrite",
)


@with_options(PrepareOptions)
@click.command(
    cls=Command, usual=_USUAL, epilog="Example: rnnlm prepare --vocab data/lang/words.txt corpus.txt exp/rnnlm"
)
@click.argument("text", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
@CONFIG
def prepare(text: Path, directory: Path, **values: str | None) -> None:
    """Make the working directory DIR from TEXT.

    TEXT is a folder of NAME.txt corpora and a dev.txt, or one file or pipe (- is standard input), from which a dev set
    is held out. It is prose, or has one sentence a line.
    """
    from rnnlm.preparation import run

    run.prepare(text, WorkDir(directory), as_settings(values))
    say_next("train", directory)
