"""`export-arpa`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnnlm.cli.common import CONFIG, JSON, PATH, Command, chosen, config_file, print_lines, say_next, with_options
from rnnlm.formats.files.output import check_outputs, is_output_stream
from rnnlm.options.arpa import ArpaOptions

if TYPE_CHECKING:
    from rnnlm.export.arpa.exporting import ArpaFigures


def _summary(figures: "ArpaFigures") -> list[str]:
    of_orders = " + ".join(f"{count:,}" for count in figures.ngrams)
    lines = [f"N-grams: {of_orders} = {sum(figures.ngrams):,}"]
    if figures.network_weight is not None:
        lines.append(f"Weight of the network, beside the counts: {figures.network_weight:.2f}")
    if figures.mix_weight is not None:
        lines.append(f"Weight of --mix: {figures.mix_weight:.2g}")
    if figures.dev_perplexity is not None:
        lines.append(f"Dev perplexity, in the network's words: {figures.dev_perplexity:.1f}")
    if figures.network_weight is not None and figures.kneser_ney_dev_perplexity is not None:
        lines.append(f"Dev perplexity of the counts alone, unpruned: {figures.kneser_ney_dev_perplexity:.1f}")
    return lines


@with_options(ArpaOptions)
@click.command(cls=Command, epilog="Example: rnnlm export-arpa --max-ngrams 1000000 exp/rnnlm lm.arpa.gz")
@CONFIG
@JSON
@click.argument("model", type=PATH)
@click.argument("out", type=PATH)
def export_arpa(as_json: bool, model: Path, out: Path, **values: str | None) -> None:
    """Write MODEL as a back-off n-gram model in the ARPA file OUT, for any recogniser's first pass.

    OUT is compressed if its name ends in .gz or the like. If it is - or a pipe, the figures go to standard error.
    """
    from rnnlm.cli.progress import progress_bars
    from rnnlm.export.arpa import exporting as arpa

    check_outputs([out], [config_file()])
    options = chosen(ArpaOptions, values)
    with progress_bars() as progress:
        figures = arpa.export_arpa(model, out, options, progress)
    lines = [json.dumps(asdict(figures))] if as_json else _summary(figures)
    if is_output_stream(out):
        click.echo("\n".join(lines), err=True)
        return
    print_lines(lines)
    say_next("perplexity", "--arpa", out, model, "FILE")
