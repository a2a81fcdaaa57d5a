"""Kaldi's `wav.scp`, as far as it names files. Its commands are never run."""

from pathlib import Path

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import read_lines


def read_wav_scp(wav_scp: Path) -> dict[str, Path]:
    recordings = {}
    for number, line in read_lines(wav_scp):
        fields = line.strip().split(maxsplit=1)
        if not fields:
            continue
        if len(fields) != 2 or not Path(fields[1]).is_file():
            raise RnnlmError(f"{place(wav_scp, number)}: expected an utterance id and the path of an audio file.")
        if fields[0] in recordings:
            raise RnnlmError(
                f"{place(wav_scp, number)}: {quoted(fields[0])} is listed twice; give each file its own id."
            )
        recordings[fields[0]] = Path(fields[1])
    if not recordings:
        raise RnnlmError(f"{wav_scp}: it lists no recordings; write each line as an utterance id and an audio file.")
    return recordings
