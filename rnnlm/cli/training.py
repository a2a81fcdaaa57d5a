"""`train`, `status`, `report` and `check`."""

from contextlib import ExitStack, closing
from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings, parse_settings, read_settings_file
from rnnlm.options.scoring import DeviceOptions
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
    from rnnlm.cli.training_progress import TrainingPrinter
    from rnnlm.launch import torchrun
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.trainer import run as stages

    keep_freed_memory()
    rank = torchrun.rank()
    if rank is not None and rank > 0:
        torchrun.follow()
        return
    context = click.get_current_context()
    with ExitStack() as stack:
        launcher = stack.enter_context(closing(torchrun.TorchrunLauncher())) if rank == 0 else None
        script_defaults = context.obj or {}  # of a linked train_rnnlm.sh
        from_file = read_settings_file(TrainOptions, config) if config else {}
        given = script_defaults | environment_settings() | from_file | as_settings(values)
        printer = stack.enter_context(closing(TrainingPrinter(context.command_path)))
        stages.train(WorkDir(directory), given, printer, tests, launcher)


@click.command(cls=Command, epilog="Example: rnnlm status exp/rnnlm")
@click.argument("directory", metavar="DIR", type=PATH)
def status(directory: Path) -> None:
    """Show the stages of the run in DIR, and which are done."""
    from rnnlm.trainer.status import status_lines

    click.echo("\n".join(status_lines(WorkDir(directory), {})))


@with_options(DeviceOptions)
@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm report --test test.txt exp/rnnlm exp/kaldi_rnnlm")
@_TESTS
@click.option(
    "--out",
    type=PATH,
    help="The folder for the report's files, by default the first DIR. NAME.html, a pipe or - gets the page alone.",
)
@click.option("--json", "as_json", is_flag=True, help="Print report.json in place of the summary.")
@click.argument("directories", metavar="DIR...", type=PATH, nargs=-1, required=True)
def report(
    tests: tuple[Path, ...],
    out: Path | None,
    as_json: bool,
    directories: tuple[Path, ...],
    use_gpu: str | None,
    **text_values: str | None,
) -> None:
    """Write report.html, report.json and Kaldi's report.txt, and print a summary.

    Several runs, Kaldi's too, are shown side by side. A run may still be going on.
    """
    from rnnlm.cli.training_progress import echo_text
    from rnnlm.formats.output import is_output_stream
    from rnnlm.model.final_model import model_files
    from rnnlm.report.files import check_destination, report_as_json, write_report
    from rnnlm.trainer.events import Reported
    from rnnlm.trainer.reporting import check_directories, gather_report

    device = parse_settings(DeviceOptions, as_settings({"use_gpu": use_gpu}))
    out = out or directories[0]
    check_directories(directories)
    check_destination(out, [*tests, *(file for path in directories for file in model_files(path))])
    gathered = gather_report(directories, tests, as_settings(text_values), device.use_gpu)
    page = write_report(gathered, out)
    # A stream that takes the page may well be standard output.
    echo_text(report_as_json(gathered) if as_json else str(Reported(gathered, page)), err=is_output_stream(out))


@with_options(TrainOptions, only=options_of(RUNNING))
@click.command(cls=Command, epilog="Example: rnnlm check --cmd 'slurm --partition gpu'")
@click.option("--dir", "parent", type=PATH, help="Work in here. By default a temporary folder, or with --cmd this one.")
def check(parent: Path | None, **values: str | None) -> None:
    """Train a tiny model on made-up text, to see that this installation, its device and --cmd work."""
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.report.machine import describe_machine
    from rnnlm.trainer import check as smoke_test

    keep_freed_memory()
    for name, text in describe_machine().items():
        click.echo(f"{name}: {text}")
    result = smoke_test.check(as_settings(values), parent)
    click.echo(f"jobs: {result.cmd or 'local'}")
    click.echo(f"device: {result.device}")
    speed = f"{result.words_per_second:,.0f} words/s"
    click.echo(f"speed: {speed} on synthetic text, over an iteration with the start of its jobs")
    click.echo(f"The model learnt, to a perplexity of {result.perplexity:.0f}. All is well.")
