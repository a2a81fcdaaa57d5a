"""`perplexity`, `score`, `generate` and `export`."""

import json
import logging
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from rnnlm.cli.common import CONFIG_AS_DEFAULTS, JSON, MODELS, PATH, Command, print_lines, with_options
from rnnlm.options.declaration import as_settings, declared_options, parse_settings
from rnnlm.options.scoring import ContextOptions, DeviceOptions, ScoreOptions, check_companions
from rnnlm.options.text import TextOptions

if TYPE_CHECKING:
    from rnnlm.scoring.interpolation import ComparisonFigures
    from rnnlm.scoring.mixed_model import MixedModel
    from rnnlm.scoring.perplexity import PerplexityFigures
    from rnnlm.scoring.running_text import RunningText
    from rnnlm.scoring.text_input import EncodedLine

Item = TypeVar("Item")
_log = logging.getLogger(__name__)
_SECONDS_BEFORE_PROGRESS = 3


@dataclass(frozen=True)
class _AllOptions(ScoreOptions, ContextOptions, TextOptions, DeviceOptions):
    """Those that say how models are loaded."""


def _load(paths: Sequence[Path], values: dict[str, str | None]) -> "MixedModel":
    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.scoring.mixed_model import MixedModel
    from rnnlm.scoring.text_scorer import TextScorer

    keep_freed_memory()  # which is for a command to do, not for a library
    given = as_settings(values)
    options = parse_settings(_AllOptions, given)
    check_companions(given)
    reading = {name: text for name, text in given.items() if name in declared_options(TextOptions)}
    models = [TextScorer(path, options.use_gpu, reading=reading) for path in paths]
    first, *others = sorted(models, key=lambda model: model.tokenizer.reverse)  # An n-gram needs a forward one first.
    return MixedModel.of(first, options, others)


def _running_text(mixed: "MixedModel", values: dict[str, str | None]) -> "RunningText | None":
    """None without `--context true`."""
    from rnnlm.scoring.running_text import RunningText

    options = parse_settings(_AllOptions, as_settings(values))
    return RunningText(mixed, options.cache_weight) if options.context else None


def _with_progress(batches: Iterable[list[Item]], unit: str) -> Iterator[list[Item]]:
    from tqdm import tqdm

    with tqdm(unit=f" {unit}", delay=_SECONDS_BEFORE_PROGRESS, leave=False, disable=None) as progress:
        for batch in batches:
            yield batch
            progress.update(len(batch))


def _score_line(line: "EncodedLine", scores: list[float]) -> str:
    numbers = " ".join(f"{value:.6f}" for value in scores)
    return f"{line.utterance} {numbers}" if line.utterance else numbers


def _score_json(line: "EncodedLine", scores: list[float]) -> str:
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


@with_options(DeviceOptions)
@with_options(TextOptions)
@with_options(ContextOptions)
@with_options(ScoreOptions)
@click.command(cls=Command, epilog="Example: rnnlm perplexity --arpa lm.arpa.gz exp/rnnlm test.txt")
@CONFIG_AS_DEFAULTS
@JSON
@click.option("--arpa", type=PATH, help="An n-gram model to compare with, on the words that both know.")
@MODELS
@click.argument("file", type=PATH)
def perplexity(as_json: bool, arpa: Path | None, models: tuple[Path, ...], file: Path, **values: str | None) -> None:
    """Print the exact perplexity of FILE under MODEL, or under several mixed.

    Each sentence starts from a fresh state, </s> counts as a word, and unknown words count as the unknown word.
    Blank lines are skipped; with --context true they end a document. FILE may be - for standard input.
    """
    from rnnlm.scoring.interpolation import NgramComparison
    from rnnlm.scoring.perplexity import Evaluation
    from rnnlm.scoring.text_input import read_encoded_documents, read_encoded_sentences
    from rnnlm.workdir.records import finite

    if arpa and len(models) > 1:
        raise click.UsageError("--arpa compares an n-gram with one model; give one MODEL, or mix it in with --ngram.")
    mixed = _load(models, values | {"spell_unknown": values["spell_unknown"] or "false"})
    tokenizer = mixed.model.tokenizer
    comparison = NgramComparison(arpa, tokenizer) if arpa else None
    total = Evaluation()
    running = _running_text(mixed, values)
    batches = read_encoded_documents(file, tokenizer) if running else read_encoded_sentences(file, tokenizer)
    for sentences in _with_progress(batches, "sentences"):
        if running and not sentences:
            running.context = None
            continue
        scores, evaluation = (running or mixed).evaluate_sentences(sentences)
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
@with_options(ContextOptions)
@with_options(ScoreOptions)
@click.command(cls=Command, epilog="Example: echo 'the market fell' | rnnlm score exp/rnnlm -")
@CONFIG_AS_DEFAULTS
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
    from rnnlm.scoring.text_input import read_encoded_lines

    mixed = _load(models, values)
    scorer = _running_text(mixed, values) or mixed
    format_line = _score_json if as_json else _score_line
    for lines in _with_progress(read_encoded_lines(file, mixed.model.tokenizer), "lines"):
        scores_of_lines = scorer.scores_of_lines([line.sentences for line in lines], normalize == "true")
        print_lines(format_line(line, scores.tolist()) for line, scores in zip(lines, scores_of_lines))


@with_options(DeviceOptions)
@click.command(cls=Command, epilog="Example: rnnlm generate --n 5 exp/rnnlm")
@CONFIG_AS_DEFAULTS
@click.option("--n", type=click.IntRange(1), default=10, show_default=True, help="How many sentences.")
@click.option("--max-words", type=click.IntRange(1), default=100, show_default=True, help="Cut a sentence off here.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for the draws.")
@click.argument("model", type=PATH)
def generate(n: int, max_words: int, seed: int, model: Path, **values: str | None) -> None:
    """Print sentences drawn from MODEL, as a sanity check."""
    from rnnlm.scoring import generation

    print_lines(map(" ".join, generation.generate(_load([model], values).model, n, max_words, seed)))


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
    _log.info("Next: rnnlm score %s FILE", shlex.quote(str(out)))
