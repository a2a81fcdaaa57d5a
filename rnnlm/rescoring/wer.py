"""Word error rate, with Bisani and Ney's bootstrap as Kaldi computes it."""

import logging
from pathlib import Path
from typing import Any

import kaldialign

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.rescoring.decode_dir import DecodeDir, lang_words, required_lang
from rnnlm.rescoring.paths import best_paths

_log = logging.getLogger(__name__)


def count_errors(reference: list[str], hypothesis: list[str]) -> int:
    return int(kaldialign.edit_distance(reference, hypothesis)["total"])


def read_hypotheses(path: Path, lang: Path | None, acwt: float) -> dict[str, list[str]]:
    """From lines `UTTERANCE WORD...`, or the best paths of a decode folder."""
    if not path.is_dir():
        return read_keyed_text(path)
    words = lang_words(required_lang(lang, path))
    return {
        graph.lattice.key: [words[word] for best in best_paths(graph, acwt, 1) for word in best.words]
        for graph in DecodeDir(path).all_lattices(len(words))
    }


def _in_order(references: dict[str, list[str]], path: Path, hypotheses: dict[str, list[str]]) -> list[list[str]]:
    missing, extra = references.keys() - hypotheses.keys(), hypotheses.keys() - references.keys()
    if len(missing) == len(references):
        raise RnnlmError(f"{path}: it has none of the references' utterances; start each line with the utterance's id.")
    for keys, consequence in (
        (missing, "are missing, and count as deleted"),
        (extra, "have no reference, and are left out"),
    ):
        if keys:
            _log.warning("%s: %d utterances, such as %s, %s.", path, len(keys), quoted(min(keys)), consequence)
    return [hypotheses.get(key, []) for key in references]


def compare(reference: Path, systems: list[Path], lang: Path | None, acwt: float) -> dict[str, Any]:
    """Figures, in per cent, for one system or two."""
    references = read_keyed_text(reference)
    if not any(references.values()):
        raise RnnlmError(f"{reference}: there are no words in it; write each line as an utterance id, then its words.")
    truths = list(references.values())
    outputs = [_in_order(references, path, read_hypotheses(path, lang, acwt)) for path in systems]
    figures: dict[str, Any] = {"systems": []}
    for path, output in zip(systems, outputs):
        counts, interval = kaldialign.batch_error_rate(truths, output), kaldialign.bootstrap_wer_ci(truths, output)
        figures["systems"].append(
            {
                "name": str(path),
                "wer": 100 * counts["err_rate"],
                "errors": counts["total"],
                "words": counts["ref_len"],
                "insertions": counts["ins"],
                "deletions": counts["del"],
                "substitutions": counts["sub"],
                "interval": [max(0.0, 100 * interval["ci95min"]), 100 * interval["ci95max"]],
            }
        )
    if len(outputs) == 2:
        paired = kaldialign.bootstrap_wer_ci(truths, outputs[0], outputs[1])
        figures["probability_of_improvement"] = paired["p_s2_improv_over_s1"]
    return figures
