"""The `rnnlm` command."""

import click

from rnnlm.cli import adapting, kaldi, preparing, rescoring, scoring, training, vosk
from rnnlm.cli.common import CONTEXT
from rnnlm.version import __version__


@click.group(
    commands={
        "prepare": preparing.prepare,
        "train": training.train,
        "status": training.status,
        "report": training.report,
        "check": training.check,
        "perplexity": scoring.perplexity,
        "score": scoring.score,
        "generate": scoring.generate,
        "change-vocab": adapting.change_vocab,
        "weigh": adapting.weigh,
        "rescore-lattices": rescoring.rescore_lattices,
        "rescore-nbest": rescoring.rescore_nbest,
        "wer": rescoring.wer,
        "export-vosk": vosk.export_vosk,
        "link": kaldi.link,
        "egs": kaldi.egs,
    },
    context_settings=CONTEXT,
    epilog="Example: rnnlm prepare corpus.txt exp/rnnlm && rnnlm train exp/rnnlm",
)
@click.version_option(__version__, prog_name="rnnlm-kit")
def main() -> None:
    """Train and use word-level neural language models for Kaldi and Vosk."""
