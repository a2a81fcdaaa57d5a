"""Matching a recogniser's output with its references, and saying where the two do not belong together."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path

from rnnlm.errors import RnnlmError, counted, quoted
from rnnlm.formats.keyed_text import Transcripts, read_transcripts
from rnnlm.formats.text_file import source_name

_log = logging.getLogger(__name__)
_PUNCTUATION = re.compile(r"^\W+|\W+$")
_NOTABLE_SHARE = 0.03  # of the words


def read_references(path: Path) -> Transcripts:
    references = read_transcripts(path)
    if not any(references.values()):
        raise RnnlmError(
            f"{source_name(path)}: there are no words in it; write each line as an utterance id, then its words."
        )
    return references


def _warn_of_utterances(source: str, utterances: set[str], consequence: str) -> None:
    if utterances:
        count = counted(len(utterances), "utterance")
        _log.warning("%s: %s %s, such as %s.", source, consequence, count, quoted(min(utterances), 80))


def check_utterances(source: str, utterances: Collection[str], references: Collection[str], if_missing: str) -> None:
    """`if_missing` says what becomes of the references that have no hypothesis."""
    missing, extra = set(references) - set(utterances), set(utterances) - set(references)
    if len(missing) == len(references):
        raise RnnlmError(
            f"{source}: it has none of the references' utterances, such as {quoted(min(references), 80)}; "
            "use the same ids in both files."
        )
    _warn_of_utterances(source, missing, f"{if_missing} for lack of a hypothesis:")
    _warn_of_utterances(source, extra, "left out for lack of a reference:")


def _bare(word: str) -> str:
    return _PUNCTUATION.sub("", word).casefold()


def _written_otherwise(counts: Counter[str], others: Counter[str]) -> Counter[str]:
    """The words that the other text has only in another case or with other punctuation."""
    bare_others = set(map(_bare, others))
    return Counter({word: count for word, count in counts.items() if word not in others and _bare(word) in bare_others})


def warn_of_other_form(
    source: str, references: Iterable[list[str]], hypotheses: Iterable[list[str]], remedy: str
) -> None:
    of_references, of_hypotheses = Counter(chain(*references)), Counter(chain(*hypotheses))
    for counts, others in ((of_hypotheses, of_references), (of_references, of_hypotheses)):
        differing = _written_otherwise(counts, others)
        if differing.total() > _NOTABLE_SHARE * counts.total():
            _log.warning(
                "%s: it differs from the references in letter case or punctuation, as in %s, "
                "and that counts as errors; %s.",
                source,
                quoted(differing.most_common(1)[0][0]),
                remedy,
            )
            return
