"""`export-vosk`."""

from pathlib import Path
from typing import Any

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings, parse_settings
from rnnlm.options.rescoring import LatticeOptions


@with_options(LatticeOptions, only=("unk_penalty",))
@click.command(cls=Command, epilog="Example: rnnlm export-vosk exp/rnnlm vosk-model-en-us-0.22")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("vosk_model", type=PATH)
def export_vosk(directory: Path, vosk_model: Path, **values: Any) -> None:
    """Make the model in DIR the RNNLM of a Vosk model, keeping any earlier one as a backup."""
    from rnnlm.export import vosk as vosk_export
    from rnnlm.formats.vosk import VoskDir

    penalty = parse_settings(LatticeOptions, as_settings(values)).unk_penalty
    for line in vosk_export.export_vosk(directory, VoskDir(vosk_model), penalty):
        click.echo(line)
