"""`change-vocab` and `weigh`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import click

from rnnlm.cli.common import CONFIG, JSON, PATH, Command, chosen, for_shell, print_lines, say_next, with_options
from rnnlm.formats.files.output import STANDARD_OUTPUT, check_outputs
from rnnlm.options.text import TextOptions
from rnnlm.workdir.layout import ConfigDir, WorkDir

_log = logging.getLogger(__name__)


@with_options(TextOptions, only=("encoding", "utt_ids"))
@click.command(cls=Command, epilog="Example: rnnlm change-vocab --text new.txt data/lang/words.txt exp/rnnlm exp/new")
@click.option("--text", type=PATH, help="Sentences from which the new words' frequencies are taken.")
@CONFIG
@JSON
@click.argument("words", type=PATH)
@click.argument("model", type=PATH)
@click.argument("out", metavar="OUT_DIR", type=PATH)
def change_vocab(text: Path | None, as_json: bool, words: Path, model: Path, out: Path, **values: str | None) -> None:
    """Write MODEL to OUT_DIR with the vocabulary of WORDS, a symbol table or a Vosk model, without training.

    Words that stay keep their raw scores. New words get a vector from their spelling.
    """
    from rnnlm.adapting.vocabulary_change import change_vocabulary

    change = change_vocabulary(words, model, WorkDir(out), text, chosen(TextOptions, values))
    if as_json:
        print_lines([json.dumps(asdict(change))])
    say_next("perplexity", out, "FILE")


@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm weigh text > text/data_weights.txt")
@CONFIG
@JSON
@click.argument("text", type=PATH)
def weigh(as_json: bool, text: Path, **values: str | None) -> None:
    """Print a data_weights.txt for the corpora in the folder TEXT, by how well each predicts its dev.txt.

    rnnlm prepare follows a file of that name in TEXT.
    """
    from rnnlm.adapting.weighing import propose_weights
    from rnnlm.text.corpus import find_corpora
    from rnnlm.text.counts import data_weight_lines

    folder = find_corpora(text, chosen(TextOptions, values))
    check_outputs([STANDARD_OUTPUT], folder.files.values())
    proposals = propose_weights(folder)
    if as_json:
        print_lines([json.dumps({name: asdict(proposal) for name, proposal in proposals.items()})])
        return
    for name, one in proposals.items():
        figures = f"{one.words:,} words, bigram perplexity {one.dev_perplexity:.0f} on dev, share {one.share:.2f}"
        _log.info("%s: %s", name, figures)
    print_lines(data_weight_lines({name: proposal.weight for name, proposal in proposals.items()}))
    command = for_shell("rnnlm", "prepare", text, "DIR")
    _log.info("Next, with these lines in %s: %s", ConfigDir(text).data_weights, command)
