"""Print what a sherpa-onnx transducer hears in each WAV file, without and with a language model."""

import argparse
import wave
from pathlib import Path
from typing import Any

import numpy as np
import sherpa_onnx

_TAIL_SECONDS = 0.66  # of silence, which a streaming recogniser needs before it gives the last words


def part_of(model: Path, part: str) -> str:
    """Published models name their files like `encoder-epoch-99-avg-1.onnx`, and often add an 8-bit twin."""
    files = sorted(model.glob(f"{part}*.onnx"), key=lambda path: (".int8." in path.name, path.name))
    if not files:
        raise SystemExit(f"{model}: it has no {part}*.onnx; give the folder of a transducer.")
    return str(files[0])


def load_recognizer(model: Path, streaming: bool, **options: Any) -> Any:
    kind = sherpa_onnx.OnlineRecognizer if streaming else sherpa_onnx.OfflineRecognizer
    files = {part: part_of(model, part) for part in ("encoder", "decoder", "joiner")}
    tokens = str(model / "tokens.txt")
    return kind.from_transducer(**files, tokens=tokens, decoding_method="modified_beam_search", **options)


def recognize(recognizer: Any, wav: Path) -> Any:
    try:
        with wave.open(str(wav)) as file:
            channels, width, rate, frames, *_ = file.getparams()
            content = file.readframes(frames)
    except (wave.Error, EOFError):
        raise SystemExit(f"{wav}: this is not a WAV file of plain samples; convert it with sox or ffmpeg.") from None
    if (channels, width) != (1, 2):
        raise SystemExit(f"{wav}: it is not one channel of 16-bit samples; convert it with sox or ffmpeg.")

    stream = recognizer.create_stream()
    stream.accept_waveform(rate, np.frombuffer(content, "<i2") / np.float32(32768))
    if isinstance(recognizer, sherpa_onnx.OfflineRecognizer):
        recognizer.decode_stream(stream)
        return stream.result
    stream.accept_waveform(rate, np.zeros(int(_TAIL_SECONDS * rate), np.float32))
    stream.input_finished()
    while recognizer.is_ready(stream):
        recognizer.decode_stream(stream)
    return recognizer.get_result_all(stream)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streaming", choices=["true", "false"], default="false")
    parser.add_argument("--lm-scale", type=float, default=0.3)
    parser.add_argument("model", type=Path, help="the recogniser's folder")
    parser.add_argument("export", type=Path, help="the folder that rnnlm export-onnx wrote")
    parser.add_argument("wavs", type=Path, nargs="+")
    arguments = parser.parse_args()

    streaming = arguments.streaming == "true"
    lm = arguments.export / ("lm-streaming.onnx" if streaming else "lm.onnx")
    without_lm = load_recognizer(arguments.model, streaming)
    with_lm = load_recognizer(arguments.model, streaming, lm=str(lm), lm_scale=arguments.lm_scale)
    for wav in arguments.wavs:
        print(wav.name)
        print(f"  without the LM: {recognize(without_lm, wav).text.strip()}")
        print(f"  with the LM:    {recognize(with_lm, wav).text.strip()}")


if __name__ == "__main__":
    main()
