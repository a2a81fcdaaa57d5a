"""`train`, `status`, `report` and `check`."""

from contextlib import closing, nullcontext
from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings, read_settings_file
from rnnlm.options.text import TextOptions
from rnnlm.options.training import RUNNING, TrainOptions, environment_settings, options_of
from rnnlm.workdir.layout import WorkDir

_TESTS = click.option(
    "--test", "tests", type=PATH, multiple=True, help="Report the perplexity of this text too; may be repeated."
)


@with_options(TrainOptions)
@click.command(cls=Command, epilog="Example: rnnlm train --stage 3 --num-epochs 4 exp/rnnlm")
@click.option("--config", type=PATH, help="A file of name=value lines. The command line overrides it.")
@_TESTS
@click.argument("directory", metavar="DIR", type=PATH)
def train(config: Path | None, tests: tuple[Path, ...], directory: Path, **values: str | None) -> None:
    """Train the model in DIR, or continue to.

    An option comes from the command line, else from $RNNLM_NAME, else from DIR/config/train.conf, where the preset's
    options and those of earlier calls are kept, else from its default.
    """
    from rnnlm.launch import torchrun
    from rnnlm.trainer import run as stages

    if rank := torchrun.rank():
        torchrun.follow()
        return
    context = click.get_current_context()
    with closing(torchrun.TorchrunLauncher()) if rank == 0 else nullcontext() as launcher:
        given = (context.obj or {}) | environment_settings()
        given |= (read_settings_file(TrainOptions, config) if config else {}) | as_settings(values)
        stages.train(WorkDir(directory), given, context.command_path, tests, launcher)


@click.command(cls=Command, epilog="Example: rnnlm status exp/rnnlm")
@click.argument("directory", metavar="DIR", type=PATH)
def status(directory: Path) -> None:
    """Show the stages of the run in DIR, and which are done."""
    from rnnlm.trainer.status import status_lines

    click.echo("\n".join(status_lines(WorkDir(directory), {})))


@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm report --test test.txt exp/rnnlm exp/kaldi_rnnlm")
@_TESTS
@click.option("--out", type=PATH, help="The folder for the report's files. By default the first DIR.")
@click.argument("directories", metavar="DIR...", type=PATH, nargs=-1, required=True)
def report(tests: tuple[Path, ...], out: Path | None, directories: tuple[Path, ...], **values: str | None) -> None:
    """Write report.html, report.json and Kaldi's report.txt, and print a summary.

    Several runs, Kaldi's too, are shown side by side. A run may still be going on.
    """
    from rnnlm.trainer.reporting import write_report

    lines = write_report(list(directories), list(tests), as_settings(values), WorkDir(out or directories[0]))
    click.echo("\n".join(lines).encode(errors="surrogateescape"))


@with_options(TrainOptions, only=options_of(RUNNING))
@click.command(cls=Command, epilog="Example: rnnlm check --cmd 'slurm --partition gpu'")
@click.option("--dir", "parent", type=PATH, help="Work in here. By default a temporary folder, or with --cmd this one.")
def check(parent: Path | None, **values: str | None) -> None:
    """Train a tiny model on made-up text, to see that this installation, its device and --cmd work."""
    from rnnlm.trainer import check as stages

    for line in stages.check(as_settings(values), parent):
        click.echo(line)
