"""The GPU: `base` against a plain PyTorch LSTM with a full softmax, on synthetic text, and agreement with a CPU."""

import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from measuring import RNNLM, timed
from parts import Benchmark
from tables import Figures, markdown

from rnnlm.options.presets import PRESETS
from rnnlm.text.synthetic import write_symbols, write_zipfian_text
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import read_metrics

_VOCABULARIES = (10_000, 200_000)
_WORDS = 8_000_000
_AGREEMENT_WORDS = 200_000
_SENTENCE_LENGTH = 20
_PLAIN_STEPS = 50


def _plain_speed(vocabulary: int, device: torch.device) -> float:
    """As such a model is usually written: tied weights, autocast, cross-entropy over all words, and AdamW."""
    preset = PRESETS["base"]
    embedding = torch.nn.Embedding(vocabulary, preset.dim, device=device)
    lstm = torch.nn.LSTM(preset.dim, preset.cell_dim, preset.num_layers, device=device)
    projection = torch.nn.Linear(preset.cell_dim, preset.dim, device=device)
    optimizer = torch.optim.AdamW([*embedding.parameters(), *lstm.parameters(), *projection.parameters()], fused=True)
    words = torch.randint(
        vocabulary, (_SENTENCE_LENGTH + 1, 3 * preset.minibatch_size // _SENTENCE_LENGTH), device=device
    )

    def train(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            with torch.autocast(device.type):
                scores = projection(lstm(embedding(words[:-1]))[0]) @ embedding.weight.T
                loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), words[1:].flatten())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
        return steps * words[1:].numel() / (time.perf_counter() - start)

    train(5)
    return train(_PLAIN_STEPS)


def _trained(out: Path, name: str, vocabulary: int, num_words: int, preset: str, use_gpu: str) -> WorkDir:
    text, work = out / "synthetic.txt", WorkDir(out / name)
    shutil.rmtree(work.path, ignore_errors=True)
    write_zipfian_text(text, num_words, vocabulary)
    words = out / "synthetic_words.txt"
    write_symbols(words, vocabulary)
    timed([*RNNLM, "prepare", "--preset", preset, "--vocab", words, text, work.path], out / "last.log")
    timed([*RNNLM, "train", "--num-epochs", 1, "--use-gpu", use_gpu, work.path], out / "last.log")
    return work


@dataclass(frozen=True)
class Outcome:
    """Of training on one device, and of scoring one model's dev text there."""

    trained_on: str
    perplexity: float
    scores: list[float]


def check_agreement(cpu: Outcome, gpu: Outcome) -> str:
    """Returns a summary, or else ends the benchmark."""
    if not (cpu.trained_on.startswith("cpu") and gpu.trained_on.startswith("cuda")):
        sys.exit(f"The two models were trained on {cpu.trained_on} and {gpu.trained_on}, not on a CPU and a GPU.")
    difference = np.abs(np.subtract(cpu.scores, gpu.scores)).max()
    summary = (
        f"Training gave perplexity {gpu.perplexity:.1f}, and {cpu.perplexity:.1f} on the CPU; "
        f"scores differ by {difference:.1e}."
    )
    if not (abs(gpu.perplexity / cpu.perplexity - 1) < 0.03 and difference < 1e-3):
        sys.exit(f"The GPU disagrees with the CPU. {summary}")
    return summary


def _agreement(out: Path) -> str:
    works = {use: _trained(out, f"agreement_{use}", 2000, _AGREEMENT_WORDS, "quick", use) for use in ("false", "true")}
    scored = works["true"]
    outcomes = []
    for use_gpu, work in works.items():
        last = list(read_metrics(work).values())[-1]
        command = [*RNNLM, "score", "--use-gpu", use_gpu, scored.path, scored.held_out / "dev.txt"]
        scores = list(map(float, timed(command, out / "last.log").output.split()))
        outcomes.append(Outcome(last.trained_on, last.dev_perplexity or np.nan, scores))
    return check_agreement(*outcomes)


def measure(benchmark: Benchmark) -> Figures:
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU; run this where there is one, with a CUDA build of torch.")
    out = benchmark.out
    agreement, speeds = _agreement(out), []
    for vocabulary in _VOCABULARIES:
        # Whole iterations, with saving and evaluation; the first is left out, since it starts CUDA.
        first, *_, last = read_metrics(_trained(out, f"gpu_{vocabulary}", vocabulary, _WORDS, "base", "true")).values()
        ours = (last.words - first.words) / (last.seconds - first.seconds)
        speeds.append({"vocabulary": vocabulary, "ours": ours, "plain": _plain_speed(vocabulary, torch.device("cuda"))})
    return {"device": torch.cuda.get_device_name(), "agreement": agreement, "speeds": speeds}


def table(figures: Figures) -> str:
    rows = [
        [f"{one['vocabulary']:,}", f"{one['plain']:,.0f}", f"{one['ours']:,.0f}", f"{one['ours'] / one['plain']:.1f}"]
        for one in figures["speeds"]
    ]
    table = markdown("vocabulary | plain PyTorch, words/s | `base`, words/s | ratio", rows)
    return f"{table}\n\nOn {figures['device']}. {figures['agreement']}"
