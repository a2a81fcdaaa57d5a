"""Signs that n-best lists can be read, but do not mean what the options say."""

import logging

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.nbest import NUMBER, NbestList

_log = logging.getLogger(__name__)


def check_columns(source: str, lists: list[NbestList], score_columns: int) -> None:
    first_words = [one.text.partition(" ")[0] for nbest in lists for one in nbest.hypotheses]
    if len(first_words) < 2 or not all(map(NUMBER.fullmatch, first_words)):
        return
    remedy = "add --score-columns 2" if score_columns == 1 else "keep only the acoustic and the LM score, and no rank"
    problem = f"{source}: every hypothesis starts with a number, such as {quoted(first_words[0])}"
    # Someone may well have said numbers, but hardly the same kind in every utterance, with a sign or a point.
    if len(lists) > 1 and not any(word.isdecimal() for word in first_words):
        raise RnnlmError(f"{problem}, so there is a column too many; {remedy}.")
    _log.warning("%s; if that is a column too many, %s.", problem, remedy)


def warn_of_single_hypotheses(source: str, lists: list[NbestList]) -> None:
    if len(lists) > 1 and all(len(nbest.hypotheses) <= 1 for nbest in lists):
        _log.warning(
            "%s: each utterance has one hypothesis, so there is nothing to choose; "
            "give its hypotheses the same id, or add --ranked-ids true if the ids end in -RANK.",
            source,
        )
    elif len(lists) > 1 and all(len({one.text for one in nbest.hypotheses}) <= 1 for nbest in lists):
        _log.warning(
            "%s: the hypotheses of each utterance are all the same, so there is nothing to choose; "
            "take them from one beam search, not from several runs.",
            source,
        )
