"""`perplexity`, `score`, `generate` and `export`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnnlm.cli.common import CONFIG, JSON, MODELS, PATH, Command, Values, chosen, print_lines, say_next, with_options
from rnnlm.options.declaration import as_settings
from rnnlm.options.scoring import DeviceOptions, ScoreOptions, check_companions
from rnnlm.options.text import TextOptions

if TYPE_CHECKING:
    from tqdm import tqdm

    from rnnlm.scoring.comparison import ComparisonFigures
    from rnnlm.scoring.opening import Models
    from rnnlm.scoring.perplexity import PerplexityFigures
    from rnnlm.text.sentences import Line

_SECONDS_BEFORE_PROGRESS = 3
_USUAL = ("ngram", "hotwords", "context", "utt_ids", "encoding", "use_gpu")


def _open(paths: Sequence[Path], values: Values) -> "Models":
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.scoring.opening import open_models

    keep_freed_memory()  # which is for a command to do, not for a library
    options, reading = chosen(ScoreOptions, values), chosen(TextOptions, values)
    check_companions(as_settings(values))
    return open_models(paths, options, reading)


def _progress(unit: str) -> "tqdm[Any]":
    from tqdm import tqdm

    return tqdm(unit=f" {unit}", delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None)


def _score_line(line: "Line", scores: list[float]) -> str:
    numbers = " ".join(f"{value:.6f}" for value in scores)
    return f"{line.utterance} {numbers}" if line.utterance else numbers


def _score_json(line: "Line", scores: list[float]) -> str:
    from rnnlm.workdir.records import finite

    rounded = [finite(round(value, 6)) for value in scores]
    return json.dumps({"id": line.utterance or None, "total": finite(round(sum(scores), 6)), "scores": rounded})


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


@with_options(TextOptions)
@with_options(ScoreOptions)
@click.command(cls=Command, usual=_USUAL, epilog="Example: rnnlm perplexity --arpa lm.arpa.gz exp/rnnlm test.txt")
@CONFIG
@JSON
@click.option("--arpa", type=PATH, help="An n-gram model to compare with, on the words that both know.")
@MODELS
@click.argument("file", type=PATH)
def perplexity(as_json: bool, arpa: Path | None, models: tuple[Path, ...], file: Path, **values: str | None) -> None:
    """Print the exact perplexity of FILE under MODEL, or under several mixed.

    Each sentence starts from a fresh state, </s> counts as a word, and unknown words count as the unknown word.
    Blank lines are skipped; with --context true they end a document. FILE may be - for standard input.
    """
    from rnnlm.scoring.comparison import NgramComparison
    from rnnlm.scoring.texts import evaluate_file
    from rnnlm.scoring.word_model import Sentences, WordScores
    from rnnlm.workdir.records import finite

    if arpa and len(models) > 1:
        raise click.UsageError("--arpa compares an n-gram with one model; give one MODEL, or mix it in with --ngram.")
    options = chosen(ScoreOptions, values)
    model = _open(models, values).as_one(bool(options.spell_unknown))
    comparison = NgramComparison(arpa, model.tokenizer) if arpa else None
    with _progress("sentences") as progress:

        def on_batch(sentences: Sentences, scores: WordScores) -> None:
            progress.update(len(sentences))
            if comparison:
                comparison.add(sentences, scores)

        total = evaluate_file(model, file, options.context, on_batch=on_batch)
    summary, lines = total.summary(), [_perplexity_line(total.figures(), model.tokenizer.has_word_units)]
    if comparison:
        compared = comparison.figures(total.sentences)
        summary |= {name: finite(value) for name, value in asdict(compared).items()}
        lines.append(_comparison_line(compared))
    click.echo(json.dumps(summary) if as_json else "\n".join(lines))


@with_options(TextOptions)
@with_options(ScoreOptions)
@click.command(cls=Command, usual=_USUAL, epilog="Example: echo 'the market fell' | rnnlm score exp/rnnlm -")
@CONFIG
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines, with id, total and scores.")
@click.option(
    "--normalize",
    type=click.Choice(["true", "false"]),
    metavar="true|false",
    default="true",
    show_default=True,
    help="false gives the raw scores that Kaldi and Vosk rescore with, and is quicker.",
)
@MODELS
@click.argument("file", type=PATH)
def score(as_json: bool, normalize: str, models: tuple[Path, ...], file: Path, **values: str | None) -> None:
    """Print natural-log scores for each line of FILE: every word, then </s>.

    FILE may be - for standard input, where each line is answered as it arrives. With --utt-ids true, each line starts
    with its id again. Several models are mixed in equal shares.
    """
    from rnnlm.scoring.text_input import read_line_batches
    from rnnlm.scoring.texts import TextScorer

    options = chosen(ScoreOptions, values)
    model = _open(models, values).as_one(options.spell_unknown is not False)
    scorer, format_line = (
        TextScorer(model, normalize == "true", options.context),
        _score_json if as_json else _score_line,
    )
    with _progress("lines") as progress:
        for lines in read_line_batches(file, model.tokenizer):
            scores_of_lines = scorer.score_lines([line.sentences for line in lines])
            print_lines(format_line(line, scores.tolist()) for line, scores in zip(lines, scores_of_lines))
            progress.update(len(lines))


@with_options(DeviceOptions)
@click.command(cls=Command, epilog="Example: rnnlm generate --n 5 exp/rnnlm")
@CONFIG
@click.option("--n", type=click.IntRange(1), default=10, show_default=True, help="How many sentences.")
@click.option("--max-words", type=click.IntRange(1), default=100, show_default=True, help="Cut a sentence off here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for the draws.")
@click.argument("model", type=PATH)
def generate(n: int, max_words: int, seed: int, model: Path, **values: str | None) -> None:
    """Print sentences drawn from MODEL, as a sanity check."""
    from rnnlm.scoring.network import generation
    from rnnlm.scoring.network.model import Network

    network = Network(model, chosen(DeviceOptions, values).use_gpu)
    print_lines(map(" ".join, generation.generate(network, n, max_words, seed)))


@click.command(cls=Command, epilog="Example: rnnlm export exp/rnnlm slim && rnnlm score slim test.txt")
@JSON
@click.argument("model", type=PATH)
@click.argument("out", metavar="OUT_DIR", type=PATH)
def export(as_json: bool, model: Path, out: Path) -> None:
    """Write a slim copy of MODEL: only what scoring needs, in a form that loads at once.

    Every command that scores takes it in place of a working directory, and so do rnnlm.load and prepare --init-from.
    """
    from rnnlm.export.slim import export_slim

    size = export_slim(model, out)
    print_lines([json.dumps({"size_in_bytes": size}) if as_json else f"Wrote {size / 1e6:.1f} MB to {out}."])
    say_next("score", out, "FILE")
