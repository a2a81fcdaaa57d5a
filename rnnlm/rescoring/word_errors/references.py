"""Matching a recogniser's output with its references, and saying where the two do not belong together."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from rnnlm.errors import RnnlmError, counted, quoted
from rnnlm.formats.files.text import source_name
from rnnlm.formats.keyed_text import read_transcripts

_log = logging.getLogger(__name__)
_NOT_TO_BE_SCORED = "ignore_time_segment_in_scoring"  # sclite's mark

References = Mapping[str, str | None]  # the text of each utterance or recording; None if it is not to be scored


def read_references(path: Path) -> References:
    texts = {key: " ".join(words) for key, words in read_transcripts(path).items()}
    references = {key: None if text.lower() == _NOT_TO_BE_SCORED else text for key, text in texts.items()}
    if not any(references.values()):
        raise RnnlmError(
            f"{source_name(path)}: there are no words in it; write each line as an utterance id, then its words."
        )
    return references


def _warn_of(source: str, keys: set[str], noun: str, consequence: str) -> None:
    if keys:
        _log.warning("%s: %s %s, such as %s.", source, consequence, counted(len(keys), noun), quoted(min(keys), 80))


def match_references(
    source: str,
    utterances: Sequence[str],
    recordings: Mapping[str, list[int]] | None,
    references: Collection[str],
    if_missing: str,
) -> Mapping[str, list[int]]:
    """The numbers of the utterances that each id stands for, whether the references are by utterance or by recording.

    `if_missing` says what becomes of the references that have no hypothesis.
    """
    wanted = set(references)
    pieces: Mapping[str, list[int]] = {utterance: [number] for number, utterance in enumerate(utterances)}
    noun = "utterance"
    if recordings and len(wanted.intersection(recordings)) > len(wanted.intersection(pieces)):
        pieces, noun = recordings, "recording"
    if wanted.isdisjoint(pieces):
        raise RnnlmError(
            f"{source}: it has none of the references' utterances, such as {quoted(min(wanted), 80)}; use the same "
            'ids in both files, or for references by recording add --segments or give JSON lists with a "recording".'
        )
    _warn_of(source, wanted - set(pieces), noun, f"{if_missing} for lack of a hypothesis:")
    _warn_of(source, set(pieces) - wanted, noun, "left out for lack of a reference:")
    return pieces
