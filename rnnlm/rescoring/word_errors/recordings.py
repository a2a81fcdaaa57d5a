"""Which utterances follow one another in a recording, from Kaldi's `segments` or `utt2spk`, or from the JSON lists."""

from collections import defaultdict
from pathlib import Path

from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.keyed_text import read_keyed_text
from rnnlm.formats.nbest import NUMBER, NbestList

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


def find_recordings(lists: list[NbestList], segments: Path | None, utt2spk: Path | None) -> dict[str, list[int]] | None:
    """The numbers of each recording's lists, by time, or else in their given order. None if some have no recording."""
    if segments:
        places = _from_segments(segments, lists)
    elif utt2spk:
        places = _from_utt2spk(utt2spk, lists)
    elif all(nbest.other_keys.get("recording") is not None for nbest in lists):
        places = [(str(nbest.other_keys["recording"]), 0.0) for nbest in lists]
    else:
        return None
    recordings = defaultdict(list)
    for number in sorted(range(len(places)), key=places.__getitem__):
        recording, _ = places[number]
        recordings[recording].append(number)
    return dict(recordings)
