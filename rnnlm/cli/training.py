"""`prepare`, `train` and `status`."""

from contextlib import closing, nullcontext
from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.workdir.declaration import as_settings, read_settings_file
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.options import TrainOptions
from rnnlm.workdir.prepare_options import PrepareOptions


@with_options(PrepareOptions)
@click.command(cls=Command, epilog="Example: rnnlm prepare --vocab data/lang/words.txt corpus.txt exp/rnnlm")
@click.argument("text", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
def prepare(text: Path, directory: Path, **values: str | None) -> None:
    """Make the working directory DIR from TEXT.

    TEXT is a folder of NAME.txt corpora and a dev.txt, or one file, from which a dev set is held out.
    Either has one sentence a line.
    """
    from rnnlm.pipeline import prepare as stages

    stages.prepare(text, WorkDir(directory), as_settings(values))


@with_options(TrainOptions)
@click.command(cls=Command, epilog="Example: rnnlm train --stage 3 --num-epochs 4 exp/rnnlm")
@click.option("--config", type=PATH, help="A file of name=value lines. The command line overrides it.")
@click.argument("directory", metavar="DIR", type=PATH)
def train(config: Path | None, directory: Path, **values: str | None) -> None:
    """Train the model in DIR, or continue to.

    An option comes from the command line, else from $RNNLM_NAME, else from DIR/config/train.conf, where the preset's
    options and those of earlier calls are kept, else from its default.
    """
    from rnnlm.launch import torchrun
    from rnnlm.pipeline import train as stages

    if rank := torchrun.rank():
        torchrun.follow()
        return
    context = click.get_current_context()
    with closing(torchrun.TorchrunLauncher()) if rank == 0 else nullcontext() as launcher:
        given = (read_settings_file(TrainOptions, config) if config else {}) | as_settings(values)
        stages.train(WorkDir(directory), given, context.command_path, context.obj, launcher)


@click.command(cls=Command, epilog="Example: rnnlm status exp/rnnlm")
@click.argument("directory", metavar="DIR", type=PATH)
def status(directory: Path) -> None:
    """Show the stages of the run in DIR, and which are done."""
    from rnnlm.pipeline.status import status_lines

    click.echo("\n".join(status_lines(WorkDir(directory), {})))
