"""`perplexity`, `score`, `generate` and `export`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnnlm.cli.common import PATH, TRUE_OR_FALSE, Command, with_options
from rnnlm.options.declaration import Settings, as_settings, declared_options, parse_settings
from rnnlm.options.scoring import DeviceOptions, ScoreOptions
from rnnlm.options.text import TextOptions

if TYPE_CHECKING:
    from rnnlm.scoring.interpolation import ComparisonFigures
    from rnnlm.scoring.mixed_model import MixedModel
    from rnnlm.scoring.perplexity import PerplexityFigures


def _settings_of(options_class: type, values: dict[str, str | None]) -> Settings:
    return as_settings({name: values.get(name) for name in declared_options(options_class)})


def _load(directory: Path, values: dict[str, str | None]) -> "MixedModel":
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.scoring.mixed_model import MixedModel
    from rnnlm.scoring.text_scorer import TextScorer

    keep_freed_memory()  # which is for a command to do, not for a library
    device = parse_settings(DeviceOptions, _settings_of(DeviceOptions, values))
    options = parse_settings(ScoreOptions, _settings_of(ScoreOptions, values))
    if values.get("ngram_weight") and not options.ngram:
        raise click.UsageError("--ngram-weight has no effect without an n-gram; add --ngram LM.arpa.")
    return MixedModel.of(TextScorer(directory, device.use_gpu, reading=_settings_of(TextOptions, values)), options)


def _perplexity_line(figures: "PerplexityFigures", has_word_units: bool) -> str:
    counts = f"on {figures.words} words of {figures.sentences} sentences, {figures.oovs} unknown"
    normalizer = f"rms of ln Z {figures.log_normalizer_rms:.3f}"
    if has_word_units:
        return f"perplexity {figures.perplexity:.2f} {counts}; {normalizer}"
    per_unit = f"{figures.unit_perplexity:.2f} per unit on {figures.units} units"
    return f"perplexity {figures.perplexity:.2f} per word {counts}; {per_unit}; {normalizer}"


def _comparison_line(figures: "ComparisonFigures") -> str:
    return (
        f"on the {figures.common_words} words that both models know: this model {figures.common_perplexity:.2f}, "
        f"n-gram {figures.ngram_perplexity:.2f}, interpolated {figures.interpolated_perplexity:.2f} "
        f"with weight {figures.interpolation_weight:.2f} on this model"
    )


@with_options(DeviceOptions)
@with_options(TextOptions)
@with_options(ScoreOptions)
@click.command(cls=Command, epilog="Example: rnnlm perplexity --arpa lm.arpa.gz exp/rnnlm test.txt")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--arpa", type=PATH, help="An n-gram model to compare with, on the words that both know.")
@click.argument("directory", metavar="DIR", type=PATH)
@click.argument("file", type=PATH)
def perplexity(as_json: bool, arpa: Path | None, directory: Path, file: Path, **values: str | None) -> None:
    """Print the exact perplexity of FILE under the model in DIR.

    Each sentence starts from a fresh state, </s> counts as a word, and unknown words count as the unknown word.
    Blank lines are skipped. FILE may be - for standard input.
    """
    from rnnlm.scoring.interpolation import NgramComparison
    from rnnlm.scoring.perplexity import Evaluation
    from rnnlm.scoring.text_input import read_encoded_sentences
    from rnnlm.workdir.records import finite

    mixed = _load(directory, values)
    tokenizer = mixed.model.tokenizer
    comparison = NgramComparison(arpa, tokenizer) if arpa else None
    total = Evaluation()
    for sentences in read_encoded_sentences(file, tokenizer):
        scores, evaluation = mixed.evaluate_sentences(sentences)
        total += evaluation
        if comparison:
            comparison.add(sentences, scores)
    summary, lines = total.summary(), [_perplexity_line(total.figures(), tokenizer.has_word_units)]
    if comparison:
        compared = comparison.figures(total.sentences)
        summary |= {name: finite(value) for name, value in asdict(compared).items()}
        lines.append(_comparison_line(compared))
    click.echo(json.dumps(summary) if as_json else "\n".join(lines))


@with_options(DeviceOptions)
@with_options(TextOptions)
@with_options(ScoreOptions)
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

    FILE may be - for standard input, where each line is answered as it arrives. With --utt-ids true, each line starts
    with its id again.
    """
    from rnnlm.scoring.text_input import read_encoded_lines

    mixed = _load(directory, values)
    for lines in read_encoded_lines(file, mixed.model.tokenizer):
        scores_of_lines = mixed.scores_of_lines([line.sentences for line in lines], normalize == "true")
        for line, scores in zip(lines, scores_of_lines):
            fields = [f"{value:.6f}" for value in scores.tolist()]
            if line.utterance:
                fields.insert(0, line.utterance)
            sys.stdout.buffer.write(f"{' '.join(fields)}\n".encode())
        sys.stdout.buffer.flush()


@with_options(DeviceOptions)
@click.command(cls=Command, epilog="Example: rnnlm generate --n 5 exp/rnnlm")
@click.option("--n", type=click.IntRange(1), default=10, show_default=True, help="How many sentences.")
@click.option("--max-words", type=click.IntRange(1), default=100, show_default=True, help="Cut a sentence off here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for the draws.")
@click.argument("directory", metavar="DIR", type=PATH)
def generate(n: int, max_words: int, seed: int, directory: Path, **values: str | None) -> None:
    """Print sentences drawn from the model in DIR, as a sanity check."""
    from rnnlm.scoring import generation

    for words in generation.generate(_load(directory, values).model, n, max_words, seed):
        click.echo(" ".join(words).encode())


@click.command(cls=Command, epilog="Example: rnnlm export exp/rnnlm slim && rnnlm score slim test.txt")
@click.argument("model", type=PATH)
@click.argument("out", metavar="OUT_DIR", type=PATH)
def export(model: Path, out: Path) -> None:
    """Write a slim copy of MODEL: only what scoring needs, in a form that loads at once.

    Every command that scores takes it in place of a working directory, and so do rnnlm.load and prepare --init-from.
    """
    from rnnlm.export.slim import export_slim

    size = export_slim(model, out)
    click.echo(f"Wrote {size / 1e6:.1f} MB to {out}.", err=True)
