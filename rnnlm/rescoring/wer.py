"""Word error rates, of one system or of two side by side."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.text import read_lines, source_name, split_words
from rnnlm.formats.hotwords import read_hotwords
from rnnlm.formats.keyed_text import parse_transcripts
from rnnlm.formats.nbest import Hypothesis, NbestList
from rnnlm.formats.nbest_json import parse_json_lists
from rnnlm.model.final_model import load_final_model
from rnnlm.options.rescoring import NbestOptions, WerOptions
from rnnlm.options.text import TextOptions
from rnnlm.rescoring.lattices.decode_dir import DecodeDir, lang_words, required_lang
from rnnlm.rescoring.lattices.paths import best_paths
from rnnlm.rescoring.word_errors.bootstrap import Interval, interval_of_rate, sampled_rates
from rnnlm.rescoring.word_errors.comparing import (
    Comparison,
    ToWords,
    as_written,
    normalized,
    sample_of,
    without_case_or_punctuation,
)
from rnnlm.rescoring.word_errors.edit_distance import Edits, count_edits
from rnnlm.rescoring.word_errors.recordings import find_recordings
from rnnlm.rescoring.word_errors.references import References, match_references, read_references
from rnnlm.rescoring.word_errors.term_counts import TermCounts, count_terms

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErrorRate:
    name: str
    wer: float  # in per cent
    errors: int
    words: int  # or characters
    insertions: int
    deletions: int
    substitutions: int
    interval: Interval | None  # 95%; one utterance has none
    terms: TermCounts | None


@dataclass(frozen=True)
class WerComparison:
    systems: list[ErrorRate]
    probability_of_improvement: float | None  # of the second over the first, in paired bootstrap samples
    unit: str  # of errors: "word" or "character"


def _read_output(path: Path, options: NbestOptions) -> list[NbestList]:
    """A file of transcripts or of JSON lists, or the best paths of a decode folder."""
    if path.is_dir():
        words = lang_words(required_lang(options.lang, path))
        transcripts = {
            graph.lattice.key: [
                words[word] for best in best_paths(graph, options.acoustic_scale, 1) for word in best.words
            ]
            for graph in DecodeDir(path).all_lattices(len(words))
        }
    else:
        lines = [(number, line) for number, line in read_lines(path) if split_words(line)]
        if lines and lines[0][1].startswith('{"'):
            return parse_json_lists(source_name(path), lines, has_lm_score=False)
        transcripts = parse_transcripts(path, [(number, split_words(line)) for number, line in lines])
    return [NbestList(key, [Hypothesis(" ".join(said), 0.0)]) for key, said in transcripts.items()]


def _sharing_recordings(outputs: list[list[NbestList]]) -> list[list[NbestList]]:
    """A file of transcripts does not name its utterances' recordings, but the lists that it was chosen from may."""
    named = {one.utterance: one.other_keys for lists in outputs for one in lists if "recording" in one.other_keys}
    return [
        [replace(one, other_keys={**named.get(one.utterance, {}), **one.other_keys}) for one in lists]
        for lists in outputs
    ]


def _texts_by_reference(
    path: Path, lists: list[NbestList], references: References, options: NbestOptions
) -> dict[str, str]:
    """The first hypothesis of each list. Where the references are by recording, a recording's are joined."""
    utterances = [nbest.utterance for nbest in lists]
    # One of two systems may have whole recordings, which the table of the other's utterances does not list.
    is_whole = references.keys() >= set(utterances)
    recordings = None if is_whole else find_recordings(lists, options.segments, options.utt2spk)
    pieces = match_references(source_name(path), utterances, recordings, references, "counted as deleted")
    return {
        key: " ".join(first.text for number in numbers for first in lists[number].hypotheses[:1])
        for key, numbers in pieces.items()
    }


def _way_to_words(options: WerOptions, language: str | None, sample: str) -> ToWords:
    if options.model is not None and not options.normalize:
        raise RnnlmError("--model says how to normalize; add --normalize true.")
    if options.normalize is None:
        return without_case_or_punctuation(sample, language)
    if not options.normalize:
        return as_written
    if options.model is None:
        return normalized(sample, language)
    tokenizer = load_final_model(options.model)[1].with_text_options(TextOptions(language=language))
    return normalized(sample, tokenizer.style.language, tokenizer.normalize)


def _warn_of_other_form(source: str, of_references: str, of_output: str) -> None:
    if any(map(str.isdecimal, of_references)) != any(map(str.isdecimal, of_output)):
        _log.warning("%s: only one of it and the references writes numbers in digits; add --normalize true.", source)


def _error_rate(name: str, edits: list[Edits], words: list[int], terms: TermCounts | None) -> ErrorRate:
    total = sum(edits, Edits())
    interval = interval_of_rate(np.array([one.total for one in edits]), np.array(words))
    return ErrorRate(
        name,
        wer=100 * total.total / sum(words),
        errors=total.total,
        words=sum(words),
        insertions=total.insertions,
        deletions=total.deletions,
        substitutions=total.substitutions,
        interval=None if interval is None else (max(0.0, interval[0]), interval[1]),
        terms=terms,
    )


def compare(
    reference: Path, systems: Sequence[Path], options: WerOptions, for_lists: NbestOptions, language: str | None
) -> WerComparison:
    references, source = read_references(reference), source_name(reference)
    sample = sample_of(filter(None, references.values()))
    comparison = Comparison.of(_way_to_words(options, language, sample), sample, options.characters)
    expected = {key: comparison.units(text, source, key) for key, text in references.items() if text is not None}
    lengths = list(map(len, expected.values()))
    if not any(lengths):
        raise RnnlmError(f"{source}: it has only punctuation, fillers and tags; add --normalize false to count those.")
    listed = read_hotwords(options.terms) if options.terms else []
    terms = {tuple(comparison.units(term.text, term.where, term.text)) for term in listed} - {()}
    rates, errors = [], []
    for path, lists in zip(systems, _sharing_recordings([_read_output(path, for_lists) for path in systems])):
        texts = _texts_by_reference(path, lists, references, for_lists)
        if options.normalize is None:
            _warn_of_other_form(source_name(path), sample, sample_of(texts.values()))
        pairs = [
            (units, comparison.units(texts.get(key, ""), source_name(path), key)) for key, units in expected.items()
        ]
        edits = [count_edits(*pair) for pair in pairs]
        rates.append(_error_rate(str(path), edits, lengths, count_terms(terms, pairs) if options.terms else None))
        errors.append(np.array([one.total for one in edits]))
    if len(systems) == 1:
        return WerComparison(rates, None, comparison.unit)
    gains = sampled_rates(errors[0] - errors[1], np.array(lengths))
    return WerComparison(rates, float(np.mean(gains > 0)), comparison.unit)
