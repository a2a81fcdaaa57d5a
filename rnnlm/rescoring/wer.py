"""Word error rates, of one system or of two side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.keyed_text import Transcripts, read_transcripts
from rnnlm.formats.text_file import source_name
from rnnlm.rescoring.bootstrap import Interval, interval_of_rate, sampled_rates
from rnnlm.rescoring.decode_dir import DecodeDir, lang_words, required_lang
from rnnlm.rescoring.edit_distance import MAX_WORDS, Edits, count_edits
from rnnlm.rescoring.paths import best_paths
from rnnlm.rescoring.references import check_utterances, read_references, warn_of_other_form

Normalizer = Callable[[str], list[str]]


@dataclass(frozen=True)
class ErrorRate:
    name: str
    wer: float  # in per cent
    errors: int
    words: int
    insertions: int
    deletions: int
    substitutions: int
    interval: Interval | None  # 95%; one utterance has none


@dataclass(frozen=True)
class WerComparison:
    systems: list[ErrorRate]
    probability_of_improvement: float | None  # of the second over the first, in paired bootstrap samples


def _read_output(path: Path, lang: Path | None, acwt: float) -> Transcripts:
    """A file's lines, or the best paths of a decode folder."""
    if not path.is_dir():
        return read_transcripts(path)
    words = lang_words(required_lang(lang, path))
    return {
        graph.lattice.key: [words[word] for best in best_paths(graph, acwt, 1) for word in best.words]
        for graph in DecodeDir(path).all_lattices(len(words))
    }


def _ready_to_compare(path: Path, transcripts: Transcripts, normalize: Normalizer | None) -> Transcripts:
    if normalize is not None:
        transcripts = {utterance: normalize(" ".join(words)) for utterance, words in transcripts.items()}
    for utterance, words in transcripts.items():
        if len(words) > MAX_WORDS:
            raise RnnlmError(
                f"{source_name(path)}: utterance {quoted(utterance, 80)} has over {MAX_WORDS:,} words; "
                "split it into shorter ones."
            )
    return transcripts


def _edits_by_utterance(source: str, references: Transcripts, output: Transcripts) -> list[Edits]:
    check_utterances(source, output, references, if_missing="counted as deleted")
    warn_of_other_form(source, references.values(), output.values(), remedy="add --normalize true")
    return [count_edits(words, output.get(utterance, [])) for utterance, words in references.items()]


def _error_rate(name: str, edits: list[Edits], words: list[int]) -> ErrorRate:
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
    )


def compare(
    reference: Path, systems: Sequence[Path], lang: Path | None, acwt: float, normalize: Normalizer | None
) -> WerComparison:
    references = _ready_to_compare(reference, read_references(reference), normalize)
    words = [len(reference_words) for reference_words in references.values()]
    if not any(words):
        raise RnnlmError(f"{source_name(reference)}: it has only punctuation; leave out --normalize true.")
    rates, errors = [], []
    for path in systems:
        output = _ready_to_compare(path, _read_output(path, lang, acwt), normalize)
        edits = _edits_by_utterance(source_name(path), references, output)
        rates.append(_error_rate(str(path), edits, words))
        errors.append(np.array([one.total for one in edits]))
    if len(systems) == 1:
        return WerComparison(rates, None)
    gains = sampled_rates(errors[0] - errors[1], np.array(words))
    return WerComparison(rates, float(np.mean(gains > 0)))
