"""The `rnnlm` command."""

import click

from rnnlm.cli import adapting, arpa, kaldi, onnx, preparing, rescoring, scoring, training, vosk
from rnnlm.cli.common import CONTEXT
from rnnlm.version import __version__

COMMANDS_BY_JOB: dict[str, dict[str, click.Command]] = {
    "Train a model": {
        "prepare": preparing.prepare,
        "train": training.train,
        "status": training.status,
        "report": training.report,
        "check": training.check,
    },
    "Score text": {
        "perplexity": scoring.perplexity,
        "score": scoring.score,
        "generate": scoring.generate,
    },
    "Rescore a recogniser's output": {
        "rescore-nbest": rescoring.rescore_nbest,
        "rescore-lattices": rescoring.rescore_lattices,
        "wer": rescoring.wer,
    },
    "Export to a recogniser": {
        "export": scoring.export,
        "export-arpa": arpa.export_arpa,
        "export-onnx": onnx.export_onnx,
        "export-vosk": vosk.export_vosk,
        "restore-vosk": vosk.restore_vosk,
    },
    "Adapt a model": {
        "change-vocab": adapting.change_vocab,
        "weigh": adapting.weigh,
    },
    "Work with Kaldi's recipes": {
        "link": kaldi.link,
        "egs": kaldi.egs,
    },
}


class _GroupedByJob(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for job, commands in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(name_width), command.get_short_help_str(200)) for name, command in commands.items()]
                )


@click.group(
    cls=_GroupedByJob,
    commands={name: command for commands in COMMANDS_BY_JOB.values() for name, command in commands.items()},
    context_settings=CONTEXT,
    epilog="Example: rnnlm prepare corpus.txt exp/rnnlm && rnnlm train exp/rnnlm",
)
@click.version_option(__version__, prog_name="rnnlm-kit")
def main() -> None:
    """Train a neural language model on your text, and use it to lower a speech recogniser's word error rate.

    DIR is a working directory. MODEL is a trained one (Kaldi's too), a slim model or a Vosk model.
    """
