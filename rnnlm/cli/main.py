"""The `rnnlm` command."""

import click

from rnnlm.cli import kaldi, scoring, training
from rnnlm.cli.common import CONTEXT
from rnnlm.version import __version__


@click.group(
    commands=[
        training.prepare,
        training.train,
        training.status,
        scoring.perplexity,
        scoring.score,
        kaldi.link,
        kaldi.egs,
    ],
    context_settings=CONTEXT,
    epilog="Example: rnnlm prepare corpus.txt exp/rnnlm && rnnlm train exp/rnnlm",
)
@click.version_option(__version__, prog_name="rnnlm-kit")
def main() -> None:
    """Train and use word-level neural language models for Kaldi and Vosk."""
