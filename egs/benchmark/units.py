"""Models of BPE units on `novels_2m`, against a plain PyTorch LSTM (`units_peer`) and against words.

The peer trains for a fixed time on the ids that `prepare` wrote, and both sides are scored on the same held-out lines.
Our times include learning the units, start-up and evaluation. The peer's is its training loop alone.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from measuring import seconds_to_reach, timed
from parts import Benchmark
from speech_folds import dev_set, plain_text, speech_file, two_fold
from tables import Figures, cells, markdown

from rnnlm.formats.files.atomic import write_lines

_BPE = "--units", "bpe", "--num-units", 500
_PRESETS = "tiny", "quick"
_SHORT_RUN = 0.5  # epochs
_PEER = "a plain LSTM of 2 x 256, with Adam"
_PEER_SECONDS = 210
# So few that the presets evaluate every iteration on all of them, as the peer is.
_ONE_LINE_HELD_OUT_IN = 300
_NUM_ROUNDS, _STEPS_IN_A_ROUND = 20, 200


def _text_folder(benchmark: Benchmark) -> Path:
    lines = plain_text(benchmark, "novels_2m", ["novels_2m"]).read_text(encoding="utf-8").splitlines()
    folder = benchmark.out / "units_text"
    write_lines(folder / "dev.txt", lines[::_ONE_LINE_HELD_OUT_IN])
    del lines[::_ONE_LINE_HELD_OUT_IN]
    write_lines(folder / "novels.txt", lines)
    return folder


def _trained(benchmark: Benchmark, text: Path, preset: str) -> tuple[Path, Figures]:
    name = f"units_{preset}"
    return benchmark.out / name, benchmark.train(text, name, "--preset", preset, *_BPE)


def _trained_briefly(benchmark: Benchmark, text: Path) -> tuple[Path, Figures]:
    """A short run ends with a low rate, so its model is better than a long run's after the same time."""
    return benchmark.out / "units_short", benchmark.train(text, "units_short", "--num-epochs", _SHORT_RUN, *_BPE)


def _session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # sherpa-onnx's default for an LM
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _microseconds_of_a_step(session: onnxruntime.InferenceSession) -> float:
    """The mean over one stream."""
    num_layers, _, hidden_size = session.get_inputs()[1].shape
    h = c = np.zeros((num_layers, 1, hidden_size), np.float32)
    units = np.random.default_rng(0).integers(1, 100, (_STEPS_IN_A_ROUND, 1, 1))
    start = time.perf_counter()
    for x in units:
        _, h, c = session.run(None, {"x": x, "h0": h, "c0": c})
    return 1e6 * (time.perf_counter() - start) / len(units)


def _step_times(files: dict[str, Path]) -> dict[str, float]:
    """The models take turns, so that a busy moment falls on all of them."""
    sessions = {name: _session(path) for name, path in files.items()}
    rounds = [{name: _microseconds_of_a_step(one) for name, one in sessions.items()} for _ in range(_NUM_ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in files}


def _against_the_peer(benchmark: Benchmark) -> dict[str, Figures]:
    text, peer_file = _text_folder(benchmark), benchmark.out / "units_peer.onnx"
    trained = {f"`{name}`": _trained(benchmark, text, name) for name in _PRESETS}
    trained[f"`quick` with `--num-epochs {_SHORT_RUN}`"] = _trained_briefly(benchmark, text)
    command = [sys.executable, Path(__file__).with_name("units_peer.py"), benchmark.out / "units_tiny"]
    peer = json.loads(timed([*command, _PEER_SECONDS, peer_file], benchmark.log).output)

    rows, files = {_PEER: peer}, {_PEER: peer_file}
    for label, (directory, figures) in trained.items():
        benchmark.rnnlm("export-onnx", directory, directory / "onnx")
        files[label] = directory / "onnx/lm-streaming.onnx"
        dev = benchmark.perplexity(directory, text / "dev.txt")
        rows[label] = {"seconds": figures["seconds"], "dev": dev["unit_perplexity"]}
        peer_per_word = peer["dev"] ** (dev["units"] / dev["words"])  # as our curves are
        seconds = seconds_to_reach(peer_per_word, figures["curve"])
        if seconds is not None:
            rows[label] |= {"seconds_to_peer": seconds, "times_sooner": peer["seconds"] / seconds}

    steps = _step_times(files)
    for label, row in rows.items():
        row |= {"step_microseconds": steps[label], "times_quicker": steps[_PEER] / steps[label]}
    return rows


def _against_words(benchmark: Benchmark) -> Figures:
    dev, rows = dev_set(benchmark), {}
    text = speech_file(benchmark, "text/novels_2m.txt.xz")
    benchmark.trained(text, "speech_quick")
    same_time = f"{benchmark.training_figures('speech_quick')['seconds']:.0f}s"
    benchmark.train(text, "units_default", "--units", "bpe")
    benchmark.train(text, "units_same_time", "--units", "bpe", "--budget", same_time)
    names = {
        "words": "speech_quick",
        "`--units bpe`, which gives 8,000": "units_default",
        "the same, with the words' time as `--budget`": "units_same_time",
        "500 BPE units": "units_quick",
    }
    for label, name in names.items():
        rows[label] = two_fold(benchmark, name, [benchmark.out / name], dev=dev)
        rows[label]["training_seconds"] = benchmark.training_figures(name)["seconds"]
    return {"first_pass": dev.first_pass_wer, "rows": rows}


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    return {"peer": _against_the_peer(benchmark), "words": _against_words(benchmark)}


def table(figures: Figures) -> str:
    peer_rows = [
        [
            label,
            *cells(row, dev=".2f", seconds=".0f", seconds_to_peer=".0f", times_sooner=".1f"),
            *cells(row, step_microseconds=".0f", times_quicker=".1f"),
        ]
        for label, row in figures["peer"].items()
    ]
    peer_header = (
        "model | perplexity per unit | seconds | seconds to the LSTM's perplexity | times sooner"
        " | streaming step, µs | times quicker"
    )
    of_words = figures["words"]["rows"]["words"]["wer"]
    wer_rows = [["none: the first pass", f"{figures['words']['first_pass']:.2f}", "", "", ""]]
    for label, row in figures["words"]["rows"].items():
        times = cells(row, training_seconds=".0f", rescoring_seconds=".1f")
        wer_rows.append([label, f"{row['wer']:.2f}", f"{row['wer'] / of_words - 1:+.1%}", *times])
    wer_header = "rescored by a model of | WER | against words | training, s | rescoring, s"
    return f"{markdown(peer_header, peer_rows)}\n\n{markdown(wer_header, wer_rows)}"
