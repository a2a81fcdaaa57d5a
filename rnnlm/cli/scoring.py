"""`perplexity` and `score`."""

import json
from pathlib import Path

import click

from rnnlm.cli.common import PATH, TRUE_OR_FALSE, Command


@click.command(cls=Command, epilog="Example: rnnlm perplexity exp/rnnlm test.txt")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("file", type=PATH)
def perplexity(as_json: bool, directory: Path, file: Path) -> None:
    """Print the exact perplexity of FILE under the model in DIR.

    Each sentence starts from a fresh state, </s> counts as a word, and unknown words count as the unknown word.
    Blank lines are skipped. FILE may be - for standard input.
    """
    from rnnlm.scoring.text_scorer import TextScorer
    from rnnlm.workdir.records import finite

    figures = TextScorer(directory).evaluate(file).summary()
    if as_json:
        click.echo(json.dumps({name: finite(value) for name, value in figures.items()}))
    else:
        click.echo(
            "perplexity {perplexity:.2f} on {words} words of {sentences} sentences, {oovs} unknown; "
            "rms of ln Z {log_normalizer_rms:.3f}".format(**figures)
        )


@click.command(cls=Command, epilog="Example: echo 'the market fell' | rnnlm score exp/rnnlm -")
@click.option(
    "--normalize",
    type=TRUE_OR_FALSE,
    default="true",
    show_default=True,
    help="false gives the raw scores that Kaldi and Vosk rescore with, and is quicker.",
)
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("file", type=PATH)
def score(normalize: str, directory: Path, file: Path) -> None:
    """Print natural-log scores for each line of FILE: every word, then </s>.

    FILE may be - for standard input.
    """
    from rnnlm.scoring.text_scorer import TextScorer

    for scores in TextScorer(directory).line_scores(file, normalize == "true"):
        print(" ".join([f"{value:.6f}" for value in scores.tolist()]))


@click.command(cls=Command, epilog="Example: rnnlm generate --n 5 exp/rnnlm")
@click.option("--n", type=click.IntRange(1), default=10, show_default=True, help="How many sentences.")
@click.option("--max-words", type=click.IntRange(1), default=100, show_default=True, help="Cut a sentence off here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for the draws.")
@click.argument("directory", metavar="DIR", type=PATH)
def generate(n: int, max_words: int, seed: int, directory: Path) -> None:
    """Print sentences drawn from the model in DIR, as a sanity check."""
    from rnnlm.scoring import generation
    from rnnlm.scoring.text_scorer import TextScorer

    for words in generation.generate(TextScorer(directory), n, max_words, seed):
        click.echo(" ".join(words).encode())
