"""`export-onnx`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, JSON, PATH, Command, chosen, print_lines, with_options
from rnnlm.errors import needs_extra
from rnnlm.options.onnx import OnnxOptions

_log = logging.getLogger(__name__)


@with_options(OnnxOptions)
@click.command(cls=Command, epilog="Example: rnnlm export-onnx exp/lm out")
@CONFIG
@JSON
@click.argument("model", type=PATH)
@click.argument("out", metavar="OUT_DIR", type=PATH)
def export_onnx(as_json: bool, model: Path, out: Path, **values: str | None) -> None:
    """Write MODEL as ONNX, for sherpa-onnx or a runtime of your own.

    OUT_DIR gets lm.onnx for offline recognisers, lm-streaming.onnx for streaming ones, and their ids in tokens.txt.
    """
    options = chosen(OnnxOptions, values)
    with needs_extra("onnx"):
        from rnnlm.export.onnx import exporting as onnx_export

    target = onnx_export.OnnxDir(out)
    summary = onnx_export.export_onnx(model, target, options.int8)
    if as_json:
        click.echo(json.dumps(asdict(summary)))
    else:
        line = (
            f"Wrote {summary.size_in_bytes / 1e6:.1f} MB to {out}, for {summary.num_ids:,} ids. "
            f"In onnxruntime, scores differ from the model's by {summary.score_difference:.1g} a unit."
        )
        print_lines([line])
    if summary.has_recognisers_ids:
        advice = (
            f"give sherpa-onnx --decoding-method=modified_beam_search and --lm={target.offline}, "
            f"or --lm={target.streaming} if it streams."
        )
    else:
        advice = (
            f"feed the model the ids of {target.tokens}. They are its own: "
            "for sherpa-onnx, prepare a model with the recogniser's table as --tokens."
        )
    _log.info("Next: %s", advice)
