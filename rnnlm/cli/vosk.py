"""`export-vosk` and `restore-vosk`."""

import json
import logging
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnnlm.cli.common import CONFIG, JSON, PATH, Command, chosen, for_shell, print_lines, with_options
from rnnlm.errors import counted
from rnnlm.options.vosk import VoskOptions

if TYPE_CHECKING:
    from rnnlm.export.vosk.exporting import GrammarFigures, VoskExport

_log = logging.getLogger(__name__)
_WORDS_SHOWN = 10


def _grammar_lines(figures: "GrammarFigures") -> list[str]:
    lines = [
        f"It has {figures.ngrams:,} n-grams, against {figures.old_ngrams:,} before; "
        f"the old grammar's share is {figures.mix_weight:.2g}."
    ]
    if figures.dev_perplexity is not None:
        lines.append(f"Dev perplexity: {figures.dev_perplexity:.1f}, against {figures.old_dev_perplexity:.1f} before.")
    return lines


def _missing_word_lines(result: "VoskExport") -> list[str]:
    missing = result.missing_words
    if not missing.counts:
        return []
    share = f" ({missing.share_of_text:.1%} of the text)" if missing.share_of_text else ""
    shown = [f"{word} ({count:,})" if count else word for word, count in islice(missing.counts.items(), _WORDS_SHOWN)]
    if len(missing.counts) > _WORDS_SHOWN:
        shown.append("...")
    return [
        f"Vosk can never recognise {counted(len(missing.counts), 'word')}{share}, because its graph lacks them: "
        f"{' '.join(shown)} (--json gives them all, and {result.missing_words_file} those of the vocabulary).",
        "Where it has such a word in another spelling or as several words, write it so in the text. "
        "Any other needs a pronunciation and a new graph: see https://alphacephei.com/vosk/lm",
    ]


def _summary(result: "VoskExport") -> list[str]:
    lines = [f"Wrote {path}." for path in result.written]
    if result.grammar is not None:
        lines += [*_grammar_lines(result.grammar), f"The old grammar is kept as {result.backup}."]
    if result.rnnlm_megabytes is not None:
        if result.backup is not None:
            lines.append(f"The earlier RNNLM is now {result.backup}.")
        megabytes = result.rnnlm_megabytes + result.ngram_megabytes
        peak = megabytes + result.rnnlm_megabytes
        lines.append(f"Vosk will need {megabytes:,.1f} MB more memory, and {peak:,.1f} MB while loading.")
    return lines + _missing_word_lines(result)


@with_options(VoskOptions)
@click.command(cls=Command, epilog="Example: rnnlm export-vosk --first-pass true exp/rnnlm vosk-model-small-en-us-0.15")
@CONFIG
@JSON
@click.argument("model", type=PATH)
@click.argument("vosk_model", type=PATH)
def export_vosk(as_json: bool, model: Path, vosk_model: Path, **values: str | None) -> None:
    """Add MODEL to a Vosk model, as its RNNLM or in its grammar.

    What it replaces is kept, and rnnlm restore-vosk puts that back.
    """
    from rnnlm.cli.progress import progress_bars
    from rnnlm.export.vosk import exporting as vosk
    from rnnlm.formats.vosk import VoskDir

    options = chosen(VoskOptions, values)
    with progress_bars() as progress:
        result = vosk.export_vosk(model, VoskDir(vosk_model), options, progress)
    print_lines([json.dumps(asdict(result), default=str)] if as_json else _summary(result))
    undo = for_shell("rnnlm", "restore-vosk", vosk_model)
    _log.info("Next: load %s in Vosk as before. To undo this: %s", vosk_model, undo)


@click.command(cls=Command, epilog="Example: rnnlm restore-vosk vosk-model-small-en-us-0.15")
@click.argument("vosk_model", type=PATH)
def restore_vosk(vosk_model: Path) -> None:
    """Undo every export to a Vosk model, byte for byte."""
    from rnnlm.export.vosk.changes import changing
    from rnnlm.formats.vosk import VoskDir

    with changing(VoskDir(vosk_model)) as changes:
        print_lines(changes.restore())
