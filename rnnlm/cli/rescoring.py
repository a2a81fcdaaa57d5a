"""`rescore-lattices`, `rescore-nbest` and `wer`."""

import json
from pathlib import Path
from typing import Any

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings, parse_settings
from rnnlm.options.rescoring import LatticeOptions, NbestOptions


@with_options(LatticeOptions)
@click.command(cls=Command, epilog="Example: rnnlm rescore-lattices data/lang exp/rnnlm exp/decode exp/decode_rnnlm")
@click.argument("lang", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("in_decode", type=PATH)
@click.argument("out_decode", type=PATH)
def rescore_lattices(lang: Path, directory: Path, in_decode: Path, out_decode: Path, **values: Any) -> None:
    """Rescore the lattices of a Kaldi decode folder with the model in DIR.

    LANG holds the lattices' words.txt and their LM, as G.carpa, G.fst or lm.arpa.
    """
    options = parse_settings(LatticeOptions, as_settings(values))

    from rnnlm.rescoring import lattices

    lattices.rescore_lattices(lang, directory, in_decode, out_decode, options)


@with_options(NbestOptions)
@click.command(cls=Command, epilog="Example: rnnlm rescore-nbest --ref dev/text exp/rnnlm nbest.txt best.txt")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
def rescore_nbest(directory: Path, source: Path, out: Path, **values: Any) -> None:
    """Rescore n-best lists with the model in DIR, and write each utterance's best words to OUT.

    IN is a decode folder, or a file with a line 'UTTERANCE ACOUSTIC_SCORE LM_SCORE WORD...' for each hypothesis.
    """
    options = parse_settings(NbestOptions, as_settings(values))

    from rnnlm.rescoring import nbest

    for line in nbest.rescore_nbest(directory, source, out, options):
        click.echo(line)


@with_options(NbestOptions, only=("lang", "acwt"))
@click.command(cls=Command, epilog="Example: rnnlm wer --lang data/lang dev/text exp/decode exp/decode_rnnlm")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.argument("reference", type=PATH)
@click.argument("hypothesis", type=PATH)
@click.argument("other", type=PATH, required=False)
def wer(as_json: bool, reference: Path, hypothesis: Path, other: Path | None, **values: Any) -> None:
    """Print the word error rate with its 95% interval, and whether OTHER is really better.

    Each is a file of lines 'UTTERANCE WORD...'; the last two may be decode folders.
    """
    options = parse_settings(NbestOptions, as_settings(values))

    from rnnlm.rescoring.wer import compare

    figures = compare(reference, [hypothesis, *filter(None, [other])], options.lang, options.acoustic_scale)
    if as_json:
        click.echo(json.dumps(figures))
        return
    for system in figures["systems"]:
        click.echo(
            "%WER {wer:.2f} [ {errors} / {words}, {insertions} ins, {deletions} del, {substitutions} sub ] "
            "95% interval {interval[0]:.2f} to {interval[1]:.2f}  {name}".format(**system)
        )
    if other:
        click.echo(f"The second is better in {figures['probability_of_improvement']:.1%} of paired bootstrap samples.")
