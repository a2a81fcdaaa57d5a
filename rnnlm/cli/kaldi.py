"""`link` and `egs`."""

import logging
from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, PATH, Command, for_shell, with_options
from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import as_settings
from rnnlm.options.presets import PRESETS
from rnnlm.options.training import NATURAL_GRADIENT, TrainOptions, overridden, train_options
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)


@click.command(cls=Command, epilog="Example: rnnlm link --preset quick ~/kaldi/egs/swbd/s5c")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="Make the recipe train this preset, in place of its xconfig, features, epochs and rates.",
)
@click.option("--undo", is_flag=True, help="Put back what was there before.")
@click.argument("recipe_dir", type=PATH)
def link(preset: str | None, undo: bool, recipe_dir: Path) -> None:
    """Make a Kaldi recipe use rnnlm-kit, with no edit.

    RECIPE_DIR/rnnlm then holds scripts with Kaldi's names, arguments and outputs.
    """
    from rnnlm.cli.kaldi_scripts import SCRIPTS
    from rnnlm.kaldi import link as links

    scripts = recipe_dir / "rnnlm"
    if undo and preset:
        raise RnnlmError("--undo takes rnnlm-kit out of the recipe, with any preset; leave out --preset.")
    if undo:
        links.unlink(recipe_dir)
        _log.info("%s is as it was before.", scripts)
        return
    links.link(recipe_dir, SCRIPTS, preset)
    if preset:
        _log.info("%s now runs rnnlm-kit, and trains the preset %s.", scripts, preset)
        _log.info("Next: run the recipe, from its call of prepare_rnnlm_dir.sh or before.")
    else:
        _log.info("%s now runs rnnlm-kit, and trains the recipe's own network as Kaldi would.", scripts)
        with_preset = for_shell("rnnlm", "link", "--preset", "quick", recipe_dir)
        _log.info("Next: run the recipe. For a better model many times sooner, first: %s", with_preset)


@with_options(TrainOptions, only=("chunk_length", "num_samples", "sample_group_size", "minibatch_size", "seed"))
@click.command(cls=Command, epilog="Example: rnnlm egs exp/rnnlm 1 egs.ark")
@CONFIG
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("split", type=click.IntRange(1))
@click.argument("out")
def egs(directory: Path, split: int, out: str, **values: str | None) -> None:
    """Write a job's minibatches of one split as an archive for Kaldi's rnnlm-train.

    OUT is a file, or - for standard output. With ark,t: in front it is written as text.
    """
    from rnnlm.batches.archive import write_egs
    from rnnlm.batches.layouts import KaldiLayout
    from rnnlm.batches.stream import EgStream, Shard
    from rnnlm.formats.files.output import open_output
    from rnnlm.model.final_model import model_files
    from rnnlm.trainer.history import read_history
    from rnnlm.workdir.inputs import load_split_counts, load_vocabulary
    from rnnlm.workdir.ownership import check_named_outputs

    work = WorkDir(directory)
    path = Path(out.removeprefix("ark,t:").removeprefix("ark:"))
    check_named_outputs([path], model_files(directory))
    settings = overridden(read_history(work).stored, as_settings(values) | {"optimizer": NATURAL_GRADIENT})
    stream = EgStream(work, train_options(settings), Shard(split, 0, load_split_counts(work)[1]), KaldiLayout)
    with open_output(path) as file:
        write_egs(file, stream, len(load_vocabulary(work)), binary=not out.startswith("ark,t:"))
