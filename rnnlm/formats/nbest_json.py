"""N-best lists as JSON lines: `{"id": ..., "hypotheses": [{"text": ..., "score": ...}]}`. Other keys are kept."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from rnnlm.errors import RnnlmError, located, place, quoted
from rnnlm.formats.files.text import split_words
from rnnlm.formats.nbest import Hypothesis, NbestList

READ_AS = "read_as"
_MAX_SCORE = 1e30
_LAYOUT = 'write each utterance on one line, as {"id": "u1", "hypotheses": [{"text": "a b", "score": -1.5}]}.'


def _score(record: Mapping[str, object], key: str) -> float:
    value = record.get(key)
    if isinstance(value, bool) or not isinstance(value, int | float | np.floating | np.integer):
        raise RnnlmError(f'a hypothesis has no number as its "{key}"; give it one, without quotes.')
    if not -_MAX_SCORE < value < _MAX_SCORE:  # NaN fails the comparison too
        raise RnnlmError(f'the "{key}" of a hypothesis is not finite, or is huge; leave that hypothesis out.')
    return float(value)


def _text(record: Mapping[str, object], key: str) -> str:
    value = record.get(key)
    if not isinstance(value, str):
        raise RnnlmError(f'there is no string as "{key}"; {_LAYOUT}')
    try:
        value.encode()
    except UnicodeEncodeError:
        raise RnnlmError(f"{value[:40]!a} has half of a surrogate pair; write whole characters.") from None
    return value


def _num_tokens(tokens: object) -> int | None:
    """Recognisers give the tokens, or their number."""
    if isinstance(tokens, list | tuple | np.ndarray):
        return len(tokens)
    is_number = isinstance(tokens, int | float | np.integer) and 0 <= tokens < _MAX_SCORE
    return int(tokens) if is_number else None  # type: ignore[call-overload]


def parse_hypothesis(record: object, has_lm_score: bool) -> Hypothesis:
    if not isinstance(record, Mapping):
        raise RnnlmError('a hypothesis is not an object; write it as {"text": "a b", "score": -1.5}.')
    has_graph_score = has_lm_score and "graph_score" in record
    avg_logprob = None if record.get("avg_logprob") is None else _score(record, "avg_logprob")
    return Hypothesis(
        _text(record, "text"),
        avg_logprob if avg_logprob is not None and "score" not in record else _score(record, "score"),
        _score(record, "lm_score") if has_lm_score else None,
        _score(record, "graph_score") if has_graph_score else None,
        other_keys={key: value for key, value in record.items() if key not in ("text", "score")},
        num_tokens=_num_tokens(record.get("tokens")),
        avg_logprob=avg_logprob,
    )


def _parse_list(line: str, has_lm_score: bool) -> NbestList:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise RnnlmError(f"this is not one whole JSON object; {_LAYOUT}") from None
    if not isinstance(record, dict) or not isinstance(record.get("hypotheses"), list):
        raise RnnlmError(f'this is not an object with a list of "hypotheses"; {_LAYOUT}')
    utterance = str(record["id"]) if isinstance(record.get("id"), int) else _text(record, "id")
    if split_words(utterance) != [utterance]:
        raise RnnlmError(f"the id {quoted(utterance)} is not one word, as the output needs; use _ for its blanks.")
    hypotheses = [parse_hypothesis(hypothesis, has_lm_score) for hypothesis in record.pop("hypotheses")]
    return NbestList(utterance, hypotheses, other_keys=record)


def are_json(lines: list[str]) -> bool:
    """Even below a comment, so that the error can be about that."""
    return lines[0].lstrip().startswith(("{", "[")) or any(line.startswith('{"') for line in lines)


def how_to_read(line: str) -> Mapping[str, object]:
    """What `--output-nbest` recorded of the scores. In format version 1, only a lattice's graph score tells."""
    try:
        record = json.loads(line)
        if {"graph_score", "lm_score", "total_score"} <= {key for one in record["hypotheses"] for key in one}:
            return {"score_columns": 2, "from_lattices": True, **record.get(READ_AS, {})}
        return dict(record.get(READ_AS, {}))
    except (ValueError, RecursionError, LookupError, TypeError):  # which parsing the lists reports
        return {}


def parse_json_lists(source: str, lines: Iterable[tuple[int, str]], has_lm_score: bool) -> list[NbestList]:
    lists: dict[str, NbestList] = {}
    for number, line in lines:
        with located(place(source, number)):
            nbest = _parse_list(line, has_lm_score)
            if nbest.utterance in lists:
                raise RnnlmError(f"{quoted(nbest.utterance)} has a line already; put all its hypotheses on one.")
        lists[nbest.utterance] = nbest
    return list(lists.values())


def _hypothesis_record(hypothesis: Hypothesis) -> dict[str, object]:
    scores = {"score": hypothesis.score, "lm_score": hypothesis.lm_score, "graph_score": hypothesis.graph_score}
    given_scores = {key: score for key, score in scores.items() if score is not None}
    return {"text": hypothesis.text, **given_scores, **hypothesis.other_keys}


def json_line(nbest: NbestList) -> str:
    hypotheses = [_hypothesis_record(hypothesis) for hypothesis in nbest.hypotheses]
    return json.dumps({"id": nbest.utterance, **nbest.other_keys, "hypotheses": hypotheses}, ensure_ascii=False)
