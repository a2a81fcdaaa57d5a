"""`rescore-lattices`, `rescore-nbest` and `wer`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnnlm.cli.common import CONFIG, JSON, MODELS, PATH, Command, chosen, print_lines, say_next, with_options
from rnnlm.errors import RnnlmError, counted
from rnnlm.options.declaration import as_settings, flag, options_from
from rnnlm.options.rescoring import LatticeOptions, NbestOptions, WerOptions, rescoring_options
from rnnlm.options.text import TextOptions

if TYPE_CHECKING:
    from rnnlm.rescoring.nbest.rescore import SavedTuning
    from rnnlm.rescoring.wer import ErrorRate

_log = logging.getLogger(__name__)
_FOR_LISTS = ("lang", "acwt", "segments", "utt2spk")  # the options that `wer` shares
_USUAL = ("weight", "ngram", "hotwords")
_USUAL_FOR_LISTS = ("ref", "lang", "context", "segments", "costs", "output_nbest")
_RATE_NAMES = {"word": "WER", "character": "CER"}
_CONFIG = click.option("--config", type=PATH, help="Tuned weights, as name=value lines. The command line overrides it.")


@with_options(LatticeOptions, without=("context", "cache_weight"))
@click.command(
    cls=Command,
    usual=(*_USUAL, "acwt", "old_lm"),
    epilog="Example: rnnlm rescore-lattices data/lang exp/rnnlm exp/decode exp/decode_rnnlm",
)
@_CONFIG
@click.argument("lang", type=PATH)
@MODELS
@click.argument("in_decode", type=PATH)
@click.argument("out_decode", type=PATH)
def rescore_lattices(
    config: Path | None, lang: Path, models: tuple[Path, ...], in_decode: Path, out_decode: Path, **values: str | None
) -> None:
    """Rescore the lattices of a Kaldi decode folder with each MODEL.

    LANG holds the lattices' words.txt and their LM, as G.carpa, G.fst or lm.arpa. A MODEL may also be an ARPA file.
    """
    options = rescoring_options(LatticeOptions, config, as_settings(values), for_lattices=True)

    from rnnlm.launch.memory import keep_freed_memory
    from rnnlm.rescoring.lattices import rescore as lattices

    keep_freed_memory()
    lattices.rescore_lattices(lang, models, in_decode, out_decode, options)
    say_next("wer", "--lang", lang, "REFERENCE", in_decode, out_decode)


def _tuning_lines(result: "SavedTuning", out: Path) -> list[str]:
    tuning = result.tuning
    gain = f"Gain {tuning.wer_before - tuning.wer_after:.2f}"
    if tuning.gain_interval is not None:
        low, high = tuning.gain_interval
        gain += f", 95% interval {low:.2f} to {high:.2f}"
    rates = f"before {tuning.wer_before:.2f}, after {tuning.wer_after:.2f}, oracle {tuning.wer_oracle:.2f}"
    lines = [
        f"Tuned on {counted(tuning.utterances, 'utterance')} of {counted(tuning.words, tuning.unit)}.",
        f"{_RATE_NAMES[tuning.unit]} {rates}.",
        f"{gain}.",
        f"These figures are cross-validated. Without tuning it would be {tuning.wer_untuned:.2f}.",
    ]
    flags = " ".join(f"{flag(name)} {value}" for name, value in tuning.weights.as_settings().items())
    return [*lines, f"Best, and used for {out}: {flags}"]


def _tuning_json(result: "SavedTuning") -> str:
    return json.dumps({**asdict(result.tuning), "config": None if result.path is None else str(result.path)})


@with_options(NbestOptions)
@click.command(
    cls=Command,
    usual=(*_USUAL, *_USUAL_FOR_LISTS),
    epilog="Example: rnnlm rescore-nbest --ref dev/text exp/rnnlm nbest.jsonl best.txt",
)
@_CONFIG
@JSON
@MODELS
@click.argument("source", metavar="IN", type=PATH)
@click.argument("out", type=PATH)
def rescore_nbest(
    config: Path | None, as_json: bool, models: tuple[Path, ...], source: Path, out: Path, **values: str | None
) -> None:
    """Rescore n-best lists with each MODEL, and write each utterance's best hypothesis to OUT.

    \b
    IN is a decode folder, or a file with lines of one of these kinds:
      UTTERANCE SCORE WORD...
      UTTERANCE ACOUSTIC_SCORE LM_SCORE WORD...
      {"id": ..., "hypotheses": [{"text": ..., "score": ...}, ...]}

    IN and OUT may be -. A MODEL may also be an n-gram, in ARPA format or KenLM's, or hf:NAME from Hugging Face.
    """
    given = as_settings(values)
    options = rescoring_options(NbestOptions, config, given, for_lattices=source.is_dir())
    if as_json and options.ref is None:
        raise RnnlmError("--json prints the figures of tuning; add --ref, or for the hypotheses --output-nbest FILE.")

    from rnnlm.formats.files.output import is_output_stream
    from rnnlm.rescoring.nbest import rescore as nbest

    result = nbest.rescore_nbest(models, source, out, config, options, given)
    if result is None:
        if not is_output_stream(out):
            first_pass = [source] if {".json", ".jsonl"} & set(source.suffixes) else []  # which wer can read
            say_next("wer", "--normalize", "true", "REFERENCE", *first_pass, out)
        return
    lines = [_tuning_json(result)] if as_json else _tuning_lines(result, out)
    outputs = [path for path in (out, options.output_nbest, options.output_config) if path is not None]
    if any(map(is_output_stream, outputs)):  # one may be standard output, which must then hold nothing but the data
        _log.info("%s", "\n".join(lines))
    else:
        print_lines(lines)
    if result.path is not None and not is_output_stream(result.path):
        say_next("rescore-nbest", "--config", result.path, *models, "IN", "OUT")


def _wer_line(rate: "ErrorRate", unit: str) -> str:
    line = (
        f"%{_RATE_NAMES[unit]} {rate.wer:.2f} [ {rate.errors} / {rate.words}, "
        f"{rate.insertions} ins, {rate.deletions} del, {rate.substitutions} sub ]"
    )
    if rate.interval is not None:
        low, high = rate.interval
        line += f" 95% interval {low:.2f} to {high:.2f}"
    line += f"  {rate.name}"
    if terms := rate.terms:
        recall = "" if terms.recall is None else f" (recall {terms.recall:.1f}%)"
        line += f"\n  terms: {terms.heard} of {terms.said} heard{recall}, {counted(terms.false_alarms, 'false alarm')}"
    return line


@with_options(TextOptions, only=("language",))
@with_options(WerOptions)
@with_options(NbestOptions, only=_FOR_LISTS)
@click.command(cls=Command, epilog="Example: rnnlm wer --lang data/lang dev/text exp/decode exp/decode_rnnlm")
@CONFIG
@JSON
@click.argument("reference", type=PATH)
@click.argument("hypothesis", type=PATH)
@click.argument("other", type=PATH, required=False)
def wer(
    as_json: bool,
    reference: Path,
    hypothesis: Path,
    other: Path | None,
    **values: str | None,
) -> None:
    """Print the word error rate with its 95% interval, and whether OTHER is really better.

    Each is a file of lines 'UTTERANCE WORD...', or sclite's 'WORD... (UTTERANCE)'. HYPOTHESIS and OTHER may also be
    decode folders, or JSON lists, whose first hypotheses count. REFERENCE may have a line for each recording.
    """
    for_lists = options_from(NbestOptions, {name: values[name] for name in _FOR_LISTS})
    options, language = chosen(WerOptions, values), chosen(TextOptions, values).language

    from rnnlm.rescoring.wer import compare

    systems = [hypothesis] if other is None else [hypothesis, other]
    result = compare(reference, systems, options, for_lists, language)
    if as_json:
        click.echo(json.dumps({name: value for name, value in asdict(result).items() if value is not None}))
        return
    print_lines(_wer_line(rate, result.unit) for rate in result.systems)
    if result.probability_of_improvement is not None:
        click.echo(f"The second is better in {result.probability_of_improvement:.1%} of paired bootstrap samples.")
