"""`train`, `status`, `report` and `check`."""

import logging
from contextlib import ExitStack, closing
from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, JSON, PATH, Command, chosen, for_shell, print_lines, say_next, with_options
from rnnlm.options.declaration import as_settings
from rnnlm.options.scoring import DeviceOptions
from rnnlm.options.text import TextOptions
from rnnlm.options.training import RUNNING, TrainOptions, environment_settings, options_of
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)
IN_A_RECIPE = "linked script"  # as the object of click's context
_USUAL = (
    "stage",
    "stop_stage",
    "dry_run",
    "num_epochs",
    "num_jobs_initial",
    "num_jobs_final",
    "seed",
    "cmd",
    "use_gpu",
    "num_threads",
)
_TESTS = click.option(
    "--test", "tests", type=PATH, multiple=True, help="Report the perplexity of this text too; may be repeated."
)


@with_options(TrainOptions, follows_preset=True)
@click.command(cls=Command, usual=_USUAL, epilog="Example: rnnlm train --test test.txt exp/rnnlm")
@CONFIG
@_TESTS
@JSON
@click.argument("directory", metavar="DIR", type=PATH)
def train(as_json: bool, tests: tuple[Path, ...], directory: Path, **values: str | None) -> None:
    """Train the model in DIR, or continue from where it stopped.

    An option comes from the command line, else from $RNNLM_NAME, else from DIR/config/train.conf, where the preset's
    options and those of earlier calls are kept. A preset suits its options to the text: those shown here are quick's
    for a million words. Only a directory of Kaldi's, or from --config-dir, has no preset.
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
        given = environment_settings() | as_settings(values)
        printer = stack.enter_context(closing(TrainingPrinter(context.command_path, as_json)))
        stages.train(WorkDir(directory), given, printer, tests, launcher)
    if context.obj != IN_A_RECIPE and given.get("dry_run") != "true":  # A recipe goes on by itself.
        _say_what_is_next(WorkDir(directory))


def _say_what_is_next(work: WorkDir) -> None:
    from rnnlm.text.storage import load_tokenizer
    from rnnlm.workdir.records import has_ended

    directory = for_shell(work.path)
    if not has_ended(work):
        say_next("train", work.path)
    elif load_tokenizer(work.config).table:
        _log.info("Next: rnnlm export-onnx %s OUT_DIR", directory)
    else:
        _log.info(
            "Next: rnnlm rescore-nbest %s IN OUT, or rescore-lattices, or an export (see rnnlm --help)", directory
        )


@click.command(cls=Command, epilog="Example: rnnlm status exp/rnnlm")
@JSON
@click.argument("directory", metavar="DIR", type=PATH)
def status(as_json: bool, directory: Path) -> None:
    """Show the stages of the run in DIR, and which are done."""
    from rnnlm.trainer.status import read_status
    from rnnlm.trainer.status_table import status_lines
    from rnnlm.workdir.records import record_as_json

    found = read_status(WorkDir(directory), {})
    print_lines([record_as_json(found)] if as_json else status_lines(found))
    if not found.is_running:
        _say_what_is_next(WorkDir(directory))


@with_options(DeviceOptions)
@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm report --test test.txt exp/rnnlm exp/kaldi_rnnlm")
@CONFIG
@_TESTS
@click.option(
    "--out",
    type=PATH,
    help="The folder for the report's files, by default the first DIR. NAME.html, a pipe or - gets the page alone.",
)
@JSON
@click.argument("directories", metavar="DIR...", type=PATH, nargs=-1, required=True)
def report(
    tests: tuple[Path, ...],
    out: Path | None,
    as_json: bool,
    directories: tuple[Path, ...],
    **values: str | None,
) -> None:
    """Write report.html, report.json and Kaldi's report.txt, and print a summary.

    Several runs, Kaldi's too, are shown side by side. A run may still be going on.
    """
    from rnnlm.formats.files.output import is_output_stream
    from rnnlm.model.final_model import model_files
    from rnnlm.report.files import check_destination, write_report
    from rnnlm.trainer.events import Reported
    from rnnlm.trainer.reporting import check_directories, check_tests, gather_report
    from rnnlm.workdir.records import record_as_json

    device, reading = chosen(DeviceOptions, values), chosen(TextOptions, values)
    out = out or directories[0]
    check_directories(directories)
    check_tests(tests, len(directories), reading.encoding)
    check_destination(out, [*tests, *(file for path in directories for file in model_files(path))])
    gathered = gather_report(directories, tests, reading, device.use_gpu)
    page = write_report(gathered, out)
    summary = record_as_json(gathered) if as_json else str(Reported(gathered, page))
    if is_output_stream(out):  # which may well be standard output
        _log.info("%s", summary)
    else:
        print_lines([summary])


@with_options(TrainOptions, only=options_of(RUNNING))
@click.command(cls=Command, epilog="Example: rnnlm check --cmd 'slurm --partition gpu'")
@click.option("--dir", "parent", type=PATH, help="Work in here. By default a temporary folder, or with --cmd this one.")
@CONFIG
@JSON
def check(parent: Path | None, as_json: bool, **values: str | None) -> None:
    """Train a tiny model on made-up text, to see that this installation, its device and --cmd work."""
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.report.machine import describe_machine
    from rnnlm.trainer.check import check_installation
    from rnnlm.workdir.records import record_as_json

    keep_freed_memory()
    if not as_json:  # first, since they matter most when the check fails
        print_lines(f"{name}: {text}" for name, text in describe_machine().items())
    result = check_installation(as_settings(values), parent)
    if as_json:
        print_lines([record_as_json(result)])
        return
    print_lines(
        [
            f"jobs: {result.cmd or 'local'}",
            f"device: {result.device}",
            f"speed: {result.words_per_second:,.0f} words/s on synthetic text, over an iteration with its jobs' start",
            f"The model learnt, to a perplexity of {result.perplexity:.0f}. All is well.",
        ]
    )
    _log.info("Next: rnnlm prepare TEXT DIR")
