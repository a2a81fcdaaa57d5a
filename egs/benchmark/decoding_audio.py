"""Synthetic recordings of LibriSpeech's sentences, spoken by eSpeak NG, for the decoding benchmark."""

import subprocess
from itertools import cycle
from pathlib import Path

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_rows

_VOICES = ("en-us", "en-gb", "en-us+m3", "en-gb-x-rp", "en-us+f2")
_MIN_WORDS, _MAX_WORDS = 6, 30


def synthesize(references: Path, count: int, data: Path) -> None:
    """Write a Kaldi data folder of `count` sentences, taken at even steps through the references."""
    rows = [row for _, row in read_rows(references) if _MIN_WORDS <= len(row) - 1 <= _MAX_WORDS]
    rows = rows[:: len(rows) // count][:count]
    data.mkdir(parents=True, exist_ok=True)
    recordings = []
    for (utterance, *words), voice in zip(rows, cycle(_VOICES)):
        path = data.resolve() / f"{utterance}.wav"
        subprocess.run(["espeak-ng", "-v", voice, "-w", path, "--stdin"], input=" ".join(words).encode(), check=True)
        recordings.append(f"{utterance} {path}")
    write_lines(data / "wav.scp", recordings)
    write_lines(data / "text", map(" ".join, rows))
