"""`perplexity`, `score` and `generate`."""

import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnnlm.cli.common import PATH, TRUE_OR_FALSE, Command, with_options
from rnnlm.options.declaration import as_settings
from rnnlm.options.text import TextOptions

if TYPE_CHECKING:
    from rnnlm.scoring.text_scorer import TextScorer


def _model(directory: Path, values: dict[str, str | None]) -> "TextScorer":
    from rnnlm.model.device import keep_freed_memory
    from rnnlm.scoring.text_scorer import TextScorer

    keep_freed_memory()  # which is for a command to do, not for a library
    return TextScorer(directory, reading=as_settings(values))


@with_options(TextOptions)
@click.command(cls=Command, epilog="Example: rnnlm perplexity --arpa lm.arpa.gz exp/rnnlm test.txt")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--arpa", type=PATH, help="An n-gram model to compare with, and to interpolate with.")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("file", type=PATH)
def perplexity(as_json: bool, arpa: Path | None, directory: Path, file: Path, **values: str | None) -> None:
    """Print the exact perplexity of FILE under the model in DIR.

    Each sentence starts from a fresh state, </s> counts as a word, and unknown words count as the unknown word.
    Blank lines are skipped. FILE may be - for standard input.
    """
    from rnnlm.scoring.interpolation import compare_with_ngrams
    from rnnlm.workdir.records import finite

    model = _model(directory, values)
    evaluation, comparison = compare_with_ngrams(model, file, arpa) if arpa else (model.evaluate(file), {})
    figures = evaluation.summary() | {name: finite(value) for name, value in comparison.items()}
    if as_json:
        click.echo(json.dumps(figures))
        return
    shown = {name: math.nan if value is None else value for name, value in figures.items()}
    click.echo(
        "perplexity {perplexity:.2f} on {words} words of {sentences} sentences, {oovs} unknown; "
        "rms of ln Z {log_normalizer_rms:.3f}".format(**shown)
    )
    if comparison:
        click.echo(
            "on the {common_words} words that both models take alike: this model {common_perplexity:.2f}, "
            "n-gram {ngram_perplexity:.2f}, interpolated {interpolated_perplexity:.2f} "
            "with weight {interpolation_weight:.2f} on this model".format(**shown)
        )


@with_options(TextOptions)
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
def score(normalize: str, directory: Path, file: Path, **values: str | None) -> None:
    """Print natural-log scores for each line of FILE: every word, then </s>.

    FILE may be - for standard input. With --utt-ids true, each line starts with its id again.
    """
    for utterance, scores in _model(directory, values).line_scores(file, normalize == "true"):
        fields = [*filter(None, [utterance]), *[f"{value:.6f}" for value in scores.tolist()]]
        sys.stdout.buffer.write(f"{' '.join(fields)}\n".encode())


@click.command(cls=Command, epilog="Example: rnnlm generate --n 5 exp/rnnlm")
@click.option("--n", type=click.IntRange(1), default=10, show_default=True, help="How many sentences.")
@click.option("--max-words", type=click.IntRange(1), default=100, show_default=True, help="Cut a sentence off here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for the draws.")
@click.argument("directory", metavar="DIR", type=PATH)
def generate(n: int, max_words: int, seed: int, directory: Path) -> None:
    """Print sentences drawn from the model in DIR, as a sanity check."""
    from rnnlm.scoring import generation

    for words in generation.generate(_model(directory, {}), n, max_words, seed):
        click.echo(" ".join(words).encode())
