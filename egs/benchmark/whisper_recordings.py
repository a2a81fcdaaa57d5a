"""Whole recordings of the clinic through faster-whisper, with and without the plug-in. Nothing is tuned."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from panel_speech import trained_model, whisper_words
from parts import Benchmark
from tables import Figures, markdown

import rnnlm
from rnnlm.formats.keyed_text import read_transcripts
from rnnlm.rescoring.word_errors.edit_distance import count_edits

# The plug-in's constants were chosen on the other four.
HELD_OUT = ("RES0205", "RES0208", "RES0216")
_PLAIN = "plain `transcribe`"


def _whisper(benchmark: Benchmark, size: str) -> Any:
    folder = benchmark.out / f"whisper-{size}"
    if not folder.exists():
        converter = TransformersConverter(
            f"openai/whisper-{size}", copy_files=["tokenizer.json", "preprocessor_config.json"]
        )
        converter.convert(str(folder), quantization="int8")
    return WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=1)


def _trial(whisper: Any, audio: Path, reference: list[str], terms: set[str]) -> Counter[str]:
    started = time.process_time()
    text = " ".join(segment.text for segment in whisper.transcribe(str(audio), language="en")[0])
    milliseconds, words = round(1000 * (time.process_time() - started)), whisper_words(text)
    said, heard = (Counter(word for word in some if word in terms) for some in (reference, words))
    return Counter(
        words=len(reference),
        errors=count_edits(reference, words).total,
        terms=said.total(),
        heard=(said & heard).total(),
        false_alarms=(heard - said).total(),
        milliseconds=milliseconds,
    )


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    references = read_transcripts(benchmark.speech_file("clinic/ref.txt"))
    rescorer, figures = rnnlm.Rescorer(trained_model(benchmark, "clinic")), {}
    for size, recordings in (("base", list(references)), ("small", list(HELD_OUT[:2]))):
        whisper = _whisper(benchmark, size)
        ways = {_PLAIN: whisper, "the plug-in": rnnlm.decoders.for_faster_whisper(whisper, rescorer)}
        if size == "base":
            ways["with `terms=False`"] = rnnlm.decoders.for_faster_whisper(whisper, rescorer, terms=False)
        terms = set(ways["the plug-in"].model.mender.terms.terms)
        figures[size] = trials = {way: dict[str, Counter[str]]() for way in ways}
        for name in recordings:
            audio, words = benchmark.speech_file(f"clinic/audio/{name}.mp3"), whisper_words(" ".join(references[name]))
            for way, model in ways.items():
                trials[way][name] = _trial(model, audio, words, terms)
                print(size, name, way, dict(trials[way][name]), flush=True)
    return figures


def _rows(label: str, trials: Figures, recordings: list[str]) -> list[list[str]]:
    totals = {way: sum((Counter(one[name]) for name in recordings), Counter[str]()) for way, one in trials.items()}
    plain = totals[_PLAIN]
    return [
        [
            f"{label}, {total['words']:,} words" if way == _PLAIN else "",
            way,
            f"{100 * total['errors'] / total['words']:.2f}",
            "" if way == _PLAIN else f"{total['errors'] / plain['errors'] - 1:+.1%}",
            f"{total['heard']} of {total['terms']} ({total['heard'] / total['terms']:.0%})",
            str(total["false_alarms"]),
            f"{total['milliseconds'] / plain['milliseconds']:.2f}",
        ]
        for way, total in totals.items()
    ]


def table(figures: Figures) -> str:
    rows = _rows("base, all seven", figures["base"], list(figures["base"][_PLAIN]))
    rows += _rows("base, the three held out", figures["base"], list(HELD_OUT))
    rows += _rows("small, the first two of those", figures["small"], list(HELD_OUT[:2]))
    return markdown("Whisper and recordings | by | WER | change | terms heard | false alarms | time", rows)
