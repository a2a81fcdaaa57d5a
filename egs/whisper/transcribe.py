"""Transcribe a folder of recordings with faster-whisper, with or without rescoring."""

import json
from pathlib import Path
from typing import Any

import click
from faster_whisper import WhisperModel
from rapidfuzz.distance import Levenshtein
from tqdm import tqdm

import rnnlm
from rnnlm.cli.common import PATH, Command
from rnnlm.errors import RnnlmError, quoted
from rnnlm.formats.files.output import write_output_lines
from rnnlm.formats.keyed_text import read_transcripts
from rnnlm.formats.wav_scp import read_wav_scp

_AUDIO_SUFFIXES = (".aac", ".flac", ".m4a", ".mkv", ".mp3", ".mp4", ".ogg", ".opus", ".wav", ".webm", ".wma")


def find_audio(data: Path) -> dict[str, Path]:
    if (data / "wav.scp").exists():
        return read_wav_scp(data / "wav.scp")
    files = {path.stem: path for path in sorted(data.iterdir()) if path.suffix.lower() in _AUDIO_SUFFIXES}
    names = read_transcripts(data / "text")
    if missing := names.keys() - files.keys():
        raise RnnlmError(f"{data}: there is no audio file for {quoted(min(missing))}; name each as its line of text.")
    return {name: files[name] for name in names}


class KeepingLists:
    """In place of Whisper's decoder. It notes every hypothesis of each search, and changes nothing."""

    def __init__(self, decoder: Any) -> None:
        self._decoder, self.latest = decoder, None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)

    def generate(self, *arguments: Any, **options: Any) -> Any:
        results = self._decoder.generate(*arguments, **({"num_hypotheses": options["beam_size"]} | options))
        (self.latest,) = results
        return results


def _as_far_as(ids: list[int], kept: list[int], first: list[int]) -> list[int]:
    """Whisper keeps only a beginning of its first hypothesis, and hears the rest again in the next window."""
    for block in Levenshtein.opcodes(first, ids):
        if block.src_start <= len(kept) < block.src_end:
            return ids[: min(block.dest_end, block.dest_start + len(kept) - block.src_start)]
    return ids


def _list_of_window(whisper: Any, name: str, seek: int, result: Any, tokens: list[int]) -> str:
    end = whisper.hf_tokenizer.token_to_id("<|endoftext|>")
    kept, *sequences = ([index for index in ids if index < end] for ids in (tokens, *result.sequences_ids))
    hypotheses = [
        {"text": whisper.hf_tokenizer.decode(_as_far_as(ids, kept, sequences[0])), "avg_logprob": mean, "tokens": size}
        for ids, mean, size in zip(sequences, result.scores, map(len, result.sequences_ids))
    ]
    return json.dumps({"id": f"{name}_{seek:08d}", "recording": name, "hypotheses": hypotheses}, ensure_ascii=False)


def transcribe(whisper: Any, name: str, audio: Path, language: str | None) -> tuple[str, list[str]]:
    """The transcript, and a JSON line for each window if the decoder keeps lists."""
    texts, windows = [], dict[int, tuple[Any, list[int]]]()
    try:
        segments, _ = whisper.transcribe(str(audio), language=language)
    except (ValueError, IndexError) as error:
        raise RnnlmError(f"{audio}: faster-whisper cannot take it ({error}); check the file and --language.") from None
    for segment in segments:  # A window is decoded when its first segment is asked for.
        texts.append(segment.text)
        if isinstance(whisper.model, KeepingLists):
            windows.setdefault(segment.seek, (whisper.model.latest, []))[1].extend(segment.tokens)
    lists = [_list_of_window(whisper, name, seek, *window) for seek, window in windows.items()]
    return " ".join([name, *"".join(texts).split()]), lists


@click.command(cls=Command)
@click.option(
    "--whisper", "size", default="base", show_default=True, help="One of faster-whisper's names, or a folder."
)
@click.option("--language", help="By default it is detected.")
@click.option("--model", "models", multiple=True, help="Rescore with this model; may be repeated.")
@click.option("--config", type=PATH, help="Tuned weights.")
@click.option("--hotwords", type=PATH)
@click.option("--lists", type=PATH, help="Without --model: also write each window's n-best list here.")
@click.argument("data", type=PATH)
@click.argument("out", type=PATH)
def main(
    size: str,
    language: str | None,
    models: tuple[str, ...],
    config: Path | None,
    hotwords: Path | None,
    lists: Path | None,
    data: Path,
    out: Path,
) -> None:
    """Write a line 'NAME WORD...' to OUT for each recording of the folder DATA."""
    recordings, whisper = find_audio(data), WhisperModel(size)
    if models:
        whisper = rnnlm.decoders.for_faster_whisper(whisper, rnnlm.Rescorer(*models, config=config, hotwords=hotwords))
    elif lists:
        whisper.model = KeepingLists(whisper.model)
    progress = tqdm(recordings.items(), unit="recording", disable=None)
    results = [transcribe(whisper, name, audio, language) for name, audio in progress]
    write_output_lines(out, (line for line, _ in results))
    if lists:
        write_output_lines(lists, (line for _, lines in results for line in lines))


if __name__ == "__main__":
    main()
