"""Where hypotheses come from, and where results go.

Each source gives a `Hypotheses`, and each sink takes `RescoredList`s, so scoring and tuning know of no format. Plain
lists, JSON lines and lattices are here, and Kaldi's tables in `kaldi.nbest_tables`.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from rnnlm.errors import RnnlmError, located
from rnnlm.formats.files.output import is_output_stream, write_output_lines
from rnnlm.formats.files.text import read_lines, source_name, split_words
from rnnlm.formats.nbest import (
    Hypothesis,
    NbestList,
    count_score_columns,
    has_ranked_ids,
    join_ranked_ids,
    parse_plain_lists,
)
from rnnlm.formats.nbest_json import READ_AS, are_json, how_to_read, json_line, parse_json_lists
from rnnlm.formats.records import refuse_timed_file
from rnnlm.options.declaration import options_from
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.lattices.decode_dir import ARCHIVE_NAME, DecodeDir, lang_words, required_lang
from rnnlm.rescoring.lattices.old_lm import OldLm, open_old_lm, sentence_costs
from rnnlm.rescoring.lattices.old_lm_check import check_old_lm
from rnnlm.rescoring.lattices.paths import LatticePath, best_paths
from rnnlm.rescoring.nbest.list_mistakes import check_columns, warn_of_single_hypotheses
from rnnlm.rescoring.nbest.score_kinds import ScoreKind, find_score_kind, tell_score_kind
from rnnlm.text.sentences import unwrapped

_log = logging.getLogger(__name__)
_LINES_LOOKED_AT = 1000
_STARTS_AS_A_LIST = re.compile(r"\s*(\{|\S+\s+(-\d|[-+]?\d*\.\d|0(\s|$)))")


@dataclass(frozen=True)
class Hypotheses:
    source: str
    lists: list[NbestList]
    has_lm_score: bool
    score_kind: ScoreKind
    from_lattices: bool = False  # whose words are symbols, and are not cleaned as text is
    recordings: list[list[int]] | None = None  # for context: the numbers of the lists of each, in order


@dataclass(frozen=True, slots=True)
class RescoredHypothesis:
    text: str  # as it was given
    index: int  # its position in the list that was given
    total_score: float  # with all the weights; the highest wins
    model_scores: tuple[float, ...]  # under each model, with any n-gram mixed in


@dataclass(frozen=True)
class RescoredList:
    given: NbestList
    ranking: list[RescoredHypothesis]  # best first


def _plain_lists(
    source: str, lines: Iterable[tuple[int, str]], score_columns: int, ranked_ids: bool | None
) -> list[NbestList]:
    lists = parse_plain_lists(source, lines, score_columns)
    check_columns(source, lists, score_columns)
    if ranked_ids is None and has_ranked_ids(lists):
        _log.info("%s: the ids are read as UTTERANCE-RANK; if they are not, add --ranked-ids false.", source)
        ranked_ids = True
    if not ranked_ids:
        return lists
    with located(source):
        return join_ranked_ids(lists)


def _from_file(path: Path, options: NbestOptions) -> Hypotheses:
    source = source_name(path)
    lines = ((number, line) for number, line in read_lines(path) if line.strip())
    head = list(islice(lines, _LINES_LOOKED_AT))
    first_lines = [line for _, line in head]
    if not head:
        raise RnnlmError(f"{source}: there are no hypotheses in it; give one on each line.")
    from_lattices = False
    if are_json(first_lines):
        read_as = how_to_read(first_lines[0])
        unset = [name for name in ("score_columns", "costs", "mean_scores") if getattr(options, name) is None]
        with located(source):
            recorded = options_from(NbestOptions, {name: read_as.get(name) for name in unset})
        options = replace(options, **{name: getattr(recorded, name) for name in unset})
        score_columns, from_lattices = options.score_columns or 1, bool(read_as.get("from_lattices"))
        lists = parse_json_lists(source, chain(head, lines), has_lm_score=score_columns == 2)
    else:
        refuse_timed_file(path, first_lines, "give n-best lists, as lines of an id, a score and words")
        score_columns = options.score_columns or count_score_columns(source, first_lines, bool(options.costs))
        lists = _plain_lists(source, chain(head, lines), score_columns, options.ranked_ids)
    warn_of_single_hypotheses(source, lists)
    score_kind = find_score_kind(source, lists, options.costs, options.mean_scores)
    tell_score_kind(source, lists, score_kind)
    return Hypotheses(source, lists, score_columns == 2, score_kind, from_lattices)


def _list_of_paths(utterance: str, paths: list[LatticePath], words: list[str], old_lm: OldLm) -> NbestList:
    lm_scores = -sentence_costs(old_lm, [path.words for path in paths])
    hypotheses = []
    for path, lm_score in zip(paths, lm_scores.tolist()):
        graph_score = -path.graph - lm_score
        text = " ".join(words[word] for word in path.words)
        hypotheses.append(Hypothesis(text, -path.acoustic, lm_score, graph_score))
    return NbestList(utterance, hypotheses)


def _from_lattices(decode: DecodeDir, options: NbestOptions) -> Hypotheses:
    lang = required_lang(options.lang, decode.path)
    words = lang_words(lang)
    old_lm = open_old_lm(lang, words, options)
    check_old_lm(decode, words, old_lm, is_named=options.old_lm is not None)
    lists = [
        _list_of_paths(graph.lattice.key, best_paths(graph, options.acoustic_scale, options.n), words, old_lm)
        for graph in decode.all_lattices(len(words))
    ]
    return Hypotheses(str(decode.path), lists, has_lm_score=True, score_kind=ScoreKind(), from_lattices=True)


def read_hypotheses(path: Path, options: NbestOptions) -> Hypotheses:
    if path.is_dir():
        return _from_lattices(DecodeDir(path), options)
    if ARCHIVE_NAME.fullmatch(path.name):
        raise RnnlmError(f"{path}: this is an archive of lattices; give the decode folder that holds it, with --lang.")
    return _from_file(path, options)


def _best_line(rescored: RescoredList) -> str:
    words = split_words(rescored.ranking[0].text) if rescored.ranking else []
    return " ".join([rescored.given.utterance, *unwrapped(words, rescored.given.utterance)])


def check_is_a_transcript(out: Path) -> None:
    """OUT may be a corpus by mistake, or the second of `*.nbest`. A transcript has each id once, and no score."""
    if not out.is_file() or is_output_stream(out):
        return
    lines = [line for _, line in islice(read_lines(out, keep_bad_bytes=True), _LINES_LOOKED_AT) if line.strip()]
    if len({line.split()[0] for line in lines}) < len(lines) or (lines and all(map(_STARTS_AS_A_LIST.match, lines))):
        raise RnnlmError(f"{out}: this is not an earlier transcript, so it is kept; name another file as OUT.")


def write_best(path: Path, lists: Iterable[RescoredList]) -> None:
    """A line `UTTERANCE WORD...` for each."""
    write_output_lines(path, map(_best_line, lists))


def _in_new_order(rescored: RescoredList, read_as: dict[str, object]) -> NbestList:
    hypotheses = []
    for ranked in rescored.ranking:
        given = rescored.given.hypotheses[ranked.index]
        scores = {
            "total_score": round(ranked.total_score, 6),
            "model_scores": [round(score, 6) for score in ranked.model_scores],
        }
        hypotheses.append(replace(given, other_keys={**given.other_keys, **scores}))
    return replace(rescored.given, hypotheses=hypotheses, other_keys={**rescored.given.other_keys, READ_AS: read_as})


def write_all(path: Path, given: Hypotheses, lists: Iterable[RescoredList]) -> None:
    """JSON lines, with the new scores beside those that were given, and with how to read those again."""
    read_as: dict[str, object] = {"score_columns": 1 + given.has_lm_score, "from_lattices": given.from_lattices}
    write_output_lines(
        path, (json_line(_in_new_order(one, {**read_as, **given.score_kind.as_options()})) for one in lists)
    )
