"""N-best lists, and their plain format: a line `UTTERANCE SCORE [LM_SCORE] WORD...` for each hypothesis."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import split_words

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_RANKED_ID = re.compile(r"(.+)-([0-9]{1,9})")


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str  # as the recogniser wrote it
    score: float  # the acoustic score, or the only one
    lm_score: float | None = None
    graph_score: float | None = None  # what a lattice adds to the LM: pronunciations, silence and transitions
    other_keys: Mapping[str, object] = field(default_factory=dict)
    num_tokens: int | None = None  # of the recogniser's own
    avg_logprob: float | None = None  # Whisper's mean over those


@dataclass(frozen=True)
class NbestList:
    utterance: str
    hypotheses: list[Hypothesis]
    other_keys: Mapping[str, object] = field(default_factory=dict)


def _parse_scores(fields: list[str], count: int, where: str) -> list[float]:
    expected = "a score" if count == 1 else f"{count} scores"
    problem = f"{where}: expected an utterance, {expected}, then words"
    if len(fields) < count:
        raise RnnlmError(f"{problem}; separate them with blanks, and set --score-columns.")
    scores = []
    for text in fields[:count]:
        try:
            score = float(text)
        except ValueError:
            raise RnnlmError(
                f"{problem}, but {quoted(text)} is not a number such as -12.5; "
                "say how many scores there are with --score-columns."
            ) from None
        if not math.isfinite(score):
            raise RnnlmError(f"{where}: the score {quoted(text)} is not finite; leave that hypothesis out.")
        scores.append(score)
    return scores


def count_score_columns(source: str, lines: list[str], are_costs: bool) -> int:
    """1 or 2. A second number that may as well be the first word, as in "20 dollars", is refused."""
    rows = [fields for fields in map(split_words, lines) if len(fields) > 2]
    seconds = [fields[2] for fields in rows if NUMBER.fullmatch(fields[2])]
    are_unsigned = not any(second.startswith("-") for second in seconds)
    if len(seconds) < len(lines) / 2 or (are_unsigned and len(seconds) < len(lines)):
        return 1
    are_whole = all(map(str.isdecimal, seconds))
    if are_costs:
        may_be_words = are_whole and not all(fields[1].isdecimal() for fields in rows)
    else:
        may_be_words = are_whole or max(map(float, seconds)) > 0  # which no log-probability is
    if may_be_words:
        for_a_score = "--score-columns 2" if are_costs or not any(map(float, seconds)) else "--costs true"
        raise RnnlmError(
            f"{source}: the number after the score, such as {quoted(max(seconds, key=float))}, may be a word or an "
            f"LM's cost; add {for_a_score} for a cost, or --score-columns 1 for a word."
        )
    return 2


def parse_plain_lists(source: str, lines: Iterable[tuple[int, str]], score_columns: int) -> list[NbestList]:
    """An utterance's lines need not be together."""
    by_utterance: dict[str, list[Hypothesis]] = {}
    for number, line in lines:
        utterance, *fields = split_words(line)
        if not fields and "\N{NO-BREAK SPACE}" in utterance:
            raise RnnlmError(f"{place(source, number)}: its spaces are no-break ones; replace them with blanks.")
        scores = _parse_scores(fields, score_columns, place(source, number))
        lm_score = scores[1] if score_columns == 2 else None
        hypothesis = Hypothesis(" ".join(fields[score_columns:]), scores[0], lm_score)
        by_utterance.setdefault(utterance, []).append(hypothesis)
    return [NbestList(utterance, hypotheses) for utterance, hypotheses in by_utterance.items()]


def split_ranked_id(key: str) -> tuple[str, int]:
    """Kaldi's `UTTERANCE-RANK`."""
    match = _RANKED_ID.fullmatch(key)
    if match is None:
        raise RnnlmError(f"the id {quoted(key)} does not end in a rank; write it like 'utt7-1'.")
    return match[1], int(match[2])


def has_ranked_ids(lists: list[NbestList]) -> bool:
    """Whether every line has an id of its own that ends in a rank, as Kaldi writes it, and no list lacks its first."""
    utterances, with_first = set(), set()
    for nbest in lists:
        match = _RANKED_ID.fullmatch(nbest.utterance)
        if match is None or len(nbest.hypotheses) != 1:
            return False
        utterance, rank = match.groups()
        if rank != str(int(rank)):  # a padded number, as in 116-288045-0001, is part of the utterance's id
            return False
        utterances.add(utterance)
        if int(rank) <= 1:
            with_first.add(utterance)
    return utterances == with_first


def join_ranked_ids(lists: list[NbestList]) -> list[NbestList]:
    """One list for each utterance, in the order of the ranks."""
    ranks_by_utterance: dict[str, list[tuple[int, Hypothesis]]] = {}
    for nbest in lists:
        utterance, rank = split_ranked_id(nbest.utterance)
        ranks_by_utterance.setdefault(utterance, []).extend((rank, hypothesis) for hypothesis in nbest.hypotheses)
    return [
        NbestList(utterance, [hypothesis for _, hypothesis in sorted(ranked, key=lambda pair: pair[0])])
        for utterance, ranked in ranks_by_utterance.items()
    ]
