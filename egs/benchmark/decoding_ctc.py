"""pyctcdecode over wav2vec2 on the clinic's recordings, with KenLM's 4-gram and our models, each tuned on dev.

The emissions take minutes to make, so they are kept in the folder `ctc` for the next run.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
from faster_whisper import decode_audio
from measuring import timed
from panel_speech import kenlm_arpa, trained_model
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_rows

_ROOT = Path(__file__).resolve().parents[2]
_CTC_MODEL, _SAMPLE_RATE = "facebook/wav2vec2-base-960h", 16_000
_RECORDINGS = {"dev": ("RES0198",), "test": ("RES0200", "RES0205", "RES0208", "RES0216")}
_LABELS = {
    "greedy": "none: greedy",
    "n-gram": "KenLM's 4-gram",
    "distilled": "the 4-gram of `export-arpa`",
    "ours": "`quick`",
    "ours+n-gram": "`quick` and KenLM's mixed",
}


def _light_python(benchmark: Benchmark) -> str:
    """One that has pyctcdecode and KenLM, and no torch."""
    script = 'root=$0 python=$1 light_extras=kenlm; . "$root/utils/get_light_python.sh"; echo "$light_python"'
    return timed(["bash", "-ec", script, _ROOT, sys.executable], benchmark.log).output.strip()


def _write_data_folder(benchmark: Benchmark, recordings: tuple[str, ...], data: Path) -> None:
    def rows_of(name: str, column: int) -> list[list[str]]:
        return [row for _, row in read_rows(benchmark.speech_file(f"clinic/{name}")) if row[column] in recordings]

    segments = rows_of("segments", 1)
    write_lines(data / "segments", map(" ".join, segments))
    write_lines(data / "text", map(" ".join, rows_of("ref.txt", 0)))
    write_lines(data / "wav.scp", (f"{utterance} {data / utterance}.wav" for utterance, *_ in segments))
    audio = {name: decode_audio(str(benchmark.speech_file(f"clinic/audio/{name}.mp3"))) for name in recordings}
    for utterance, name, start, end in segments:
        samples = audio[name][round(float(start) * _SAMPLE_RATE) : round(float(end) * _SAMPLE_RATE)]
        with wave.open(f"{data / utterance}.wav", "wb") as file:
            file.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
            file.writeframes((samples * 32767).astype(np.int16).tobytes())


def _emissions(benchmark: Benchmark, name: str) -> tuple[Path, Path]:
    """Their file, and that of the references."""
    data = benchmark.out / "ctc" / name
    if not (path := data.with_suffix(".npz")).exists():
        _write_data_folder(benchmark, _RECORDINGS[name], data)
        timed([sys.executable, _ROOT / "egs/ctc/emit.py", _CTC_MODEL, data, path], benchmark.log)
    return path, data / "text"


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    folder, quick = benchmark.out / "ctc", trained_model(benchmark, "clinic")
    slim, distilled = folder / "slim", folder / "distilled.arpa"
    benchmark.rnnlm("export", quick, slim)
    benchmark.rnnlm("export-arpa", "--order", 4, quick, distilled)
    data = ["--dev", *_emissions(benchmark, "dev"), "--test", *_emissions(benchmark, "test"), "--distilled", distilled]
    decode = [_ROOT / "egs/ctc/compare.py", *data, slim, kenlm_arpa(benchmark, quick), folder / "decode"]
    timed([_light_python(benchmark), *decode], benchmark.log, threads=1)
    return json.loads((folder / "decode/results.json").read_bytes())


def table(figures: Figures) -> str:
    kenlm, rows = figures["n-gram"], []
    for name, one in figures.items():
        rows.append(
            [
                _LABELS[name],
                *cells(one, dev_wer=".2f", test_wer=".2f"),
                f"{one['test_wer'] / kenlm['test_wer']:.2f}",
                *cells(one, untuned_test_wer=".2f", test_seconds=".1f"),
                f"{one['test_seconds'] / kenlm['test_seconds']:.2f}",
            ]
        )
    header = (
        "language model | dev WER | test WER | over KenLM's | untuned | processor seconds at beam 100 | over KenLM's"
    )
    return markdown(header, rows)
