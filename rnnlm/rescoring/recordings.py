"""Which utterances follow one another in a recording, from Kaldi's `segments` or `utt2spk`, or from the JSON lists."""

from collections import defaultdict
from pathlib import Path

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.formats.nbest import NUMBER, NbestList
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.hypotheses import Hypotheses

Place = tuple[str, float]  # a recording, and the time in it


def _fields_of_each(path: Path, lists: list[NbestList]) -> list[list[str]]:
    table = read_keyed_text(path)
    for nbest in lists:
        if nbest.utterance not in table:
            raise RnnlmError(f"{path}: it lacks {quoted(nbest.utterance)}; give the file of these utterances.")
    return [table[nbest.utterance] for nbest in lists]


def _from_segments(path: Path, lists: list[NbestList]) -> list[Place]:
    rows = _fields_of_each(path, lists)
    if not all(len(fields) >= 3 and NUMBER.fullmatch(fields[1]) for fields in rows):
        raise RnnlmError(f"{path}: expected lines of UTTERANCE RECORDING START END; for two columns, use --utt2spk.")
    return [(fields[0], float(fields[1])) for fields in rows]


def _from_utt2spk(path: Path, lists: list[NbestList]) -> list[Place]:
    rows = _fields_of_each(path, lists)
    if any(len(fields) != 1 for fields in rows):
        raise RnnlmError(f"{path}: expected lines of UTTERANCE SPEAKER; for a file with times, use --segments.")
    return [(speaker, 0.0) for (speaker,) in rows]


def _from_json(hypotheses: Hypotheses) -> list[Place]:
    for nbest in hypotheses.lists:
        if nbest.other_keys.get("recording") is None:
            raise RnnlmError(
                f"{hypotheses.source}: --context needs the recording of {quoted(nbest.utterance)}; "
                'add --segments or --utt2spk, or give each JSON line a "recording".'
            )
    return [(str(nbest.other_keys["recording"]), 0.0) for nbest in hypotheses.lists]


def find_recordings(hypotheses: Hypotheses, options: NbestOptions) -> list[list[int]]:
    """The numbers of each recording's lists, by time, or else in the order in which they were given."""
    if options.segments:
        places = _from_segments(options.segments, hypotheses.lists)
    elif options.utt2spk:
        places = _from_utt2spk(options.utt2spk, hypotheses.lists)
    else:
        places = _from_json(hypotheses)
    recordings = defaultdict(list)
    for number in sorted(range(len(places)), key=places.__getitem__):
        recording, _ = places[number]
        recordings[recording].append(number)
    return list(recordings.values())
