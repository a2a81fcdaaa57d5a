"""`change-vocab` and `weigh`."""

from collections import Counter
from pathlib import Path

import click

from rnnlm.cli.common import PATH, Command, with_options
from rnnlm.options.declaration import as_settings, parse_settings
from rnnlm.options.text import TextOptions
from rnnlm.workdir.layout import WorkDir


@with_options(TextOptions, only=("encoding", "utt_ids"))
@click.command(cls=Command, epilog="Example: rnnlm change-vocab --text new.txt data/lang/words.txt exp/rnnlm exp/new")
@click.option("--text", type=PATH, help="Sentences from which the new words' frequencies are taken.")
@click.argument("words", type=PATH)
@click.argument("old", type=PATH)
@click.argument("directory", metavar="DIR", type=PATH)
def change_vocab(text: Path | None, words: Path, old: Path, directory: Path, **values: str | None) -> None:
    """Write the model in OLD to DIR with the vocabulary of the symbol table WORDS, without training.

    Words that stay keep their raw scores. New words get a vector from their spelling.
    """
    from rnnlm.adapting import vocabulary_change as change
    from rnnlm.formats.symbols import read_symbols
    from rnnlm.text.counts import count_words

    symbols = read_symbols(words)
    described = change.load_described_model(old)
    style = described.tokenizer.with_text_options(as_settings(values)).style
    counts = count_words(text, style) if text else Counter[str]()
    changed = change.with_vocabulary(described, change.tokenizer_for(symbols, described.tokenizer), counts)
    change.write_final_model(old, WorkDir(directory), changed)


@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm weigh text > text/data_weights.txt")
@click.argument("text", type=PATH)
def weigh(text: Path, **values: str | None) -> None:
    """Print a data_weights.txt for the corpora in the folder TEXT, by how well each predicts its dev.txt.

    rnnlm prepare follows a file of that name in TEXT.
    """
    from rnnlm.adapting.weighing import propose_weights
    from rnnlm.text.corpus import find_corpora
    from rnnlm.text.counts import data_weight_lines

    weights = propose_weights(find_corpora(text, parse_settings(TextOptions, as_settings(values))))
    click.echo("\n".join(data_weight_lines(weights)).encode(errors="surrogateescape"))
