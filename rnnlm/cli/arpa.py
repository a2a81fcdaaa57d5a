"""`export-arpa`."""

from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.arpa import ArpaOptions
from rnnlm.options.declaration import as_settings, parse_settings


@with_options(ArpaOptions)
@click.command(cls=Command, epilog="Example: rnnlm export-arpa --max-ngrams 1000000 exp/rnnlm lm.arpa.gz")
@click.argument("model", type=PATH)
@click.argument("out", type=PATH)
def export_arpa(model: Path, out: Path, **values: str | None) -> None:
    """Write MODEL as a back-off n-gram model in the ARPA file OUT, for any recogniser's first pass."""
    from rnnlm.export import arpa

    arpa.export_arpa(model, out, parse_settings(ArpaOptions, as_settings(values)))
