"""Run a Hugging Face CTC model on recordings, and keep its emissions for compare.py."""

from pathlib import Path

import click
import soundfile
import torch
from emissions import Emissions, write_emissions
from scipy.signal import resample_poly
from tqdm import tqdm
from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

from rnnlm.arrays import Floats
from rnnlm.cli.common import PATH, Command
from rnnlm.errors import RnnlmError
from rnnlm.formats.wav_scp import read_wav_scp
from rnnlm.model.device import choose_device


def read_audio(path: Path, sample_rate: int) -> Floats:
    """As one channel."""
    try:
        samples, own_rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError:
        raise RnnlmError(f"{path}: this cannot be read as audio; convert it to WAV or FLAC.") from None
    return resample_poly(samples.mean(axis=1), sample_rate, own_rate)


def emit(name: str, recordings: dict[str, Path]) -> Emissions:
    device = choose_device(may_use_gpu=True)
    model = AutoModelForCTC.from_pretrained(name).to(device).eval()
    extractor, tokenizer = AutoFeatureExtractor.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    sample_rate = extractor.sampling_rate
    log_probs = {}
    for utterance, path in tqdm(recordings.items(), unit="recording", disable=None):
        inputs = extractor(read_audio(path, sample_rate), sampling_rate=sample_rate, return_tensors="pt")
        with torch.inference_mode():
            log_probs[utterance] = model(**inputs.to(device)).logits[0].log_softmax(-1).cpu().numpy()
    return Emissions(list(tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))), log_probs)


@click.command(cls=Command)
@click.argument("model")
@click.argument("data", type=PATH)
@click.argument("out", type=PATH)
def main(model: str, data: Path, out: Path) -> None:
    """Run MODEL on the recordings in DATA/wav.scp, which has an utterance id and a path on each line."""
    write_emissions(out, emit(model, read_wav_scp(data / "wav.scp")))


if __name__ == "__main__":
    main()
