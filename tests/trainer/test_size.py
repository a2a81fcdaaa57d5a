"""Memory stays within a cap where a plain way of doing it would take gigabytes."""

import os
import subprocess
import tracemalloc

from support import RNNLM, metrics, rnnlm

from rnnlm.formats.files import text as text_file
from rnnlm.text import held_out, parallel, profile, splits
from rnnlm.text.synthetic import write_symbols, write_zipfian_text

CAP = 1000  # MB, of which torch takes about 300


def peak_megabytes(*arguments, out=os.devnull):
    # Through a small process in between, since a process inherits the peak of the one that started it.
    report = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    report += "import resource; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    with open(out, "w") as file:  # noqa: PTH123
        command = [RNNLM[0], "-c", report, *RNNLM, *map(str, arguments)]
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr
    return int(result.stderr.split()[-1]) / 1024


def test_one_very_long_line_trains_and_scores(small_xconfig, tmp_path):
    text, model = tmp_path / "line.txt", tmp_path / "exp"
    write_zipfian_text(text, 200_000, 2500)  # whose scores would take 2 GB at once
    text.write_text(text.read_text().replace("\n", " "))
    rnnlm("prepare", "--xconfig", small_xconfig, "--features", "false", text, model)
    assert peak_megabytes("train", "--num-epochs", 0.1, model) < CAP
    assert peak_megabytes("score", model, text, out=tmp_path / "scores") < CAP
    (scores,) = (tmp_path / "scores").read_text().splitlines()
    assert len(scores.split()) == 200_001


def test_a_large_vocabulary_is_trained_and_evaluated_in_blocks(small_xconfig, tmp_path):
    write_symbols(tmp_path / "words.txt", 200_000)
    write_zipfian_text(tmp_path / "text.txt", 40_000, 200_000)
    options = ["--xconfig", small_xconfig, "--features", "false", "--vocab", tmp_path / "words.txt"]
    rnnlm("prepare", *options, tmp_path / "text.txt", tmp_path / "exp")
    assert peak_megabytes("train", "--num-epochs", 0.25, tmp_path / "exp") < CAP
    assert metrics(tmp_path / "exp")[-1]["dev_words"] * 200_000 * 4 > 1.5 * CAP * 2**20


def test_preparing_takes_no_more_memory_for_a_larger_corpus(small_xconfig, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", 20_000)
    monkeypatch.setattr(splits, "_MAX_EVENTS", 20_000)
    monkeypatch.setattr(profile, "_IDS_LOOKED_AT", 20_000)
    monkeypatch.setattr(held_out, "_MAX_DEV_WORDS", 2500)
    monkeypatch.setattr(parallel, "_BLOCKS_WORTH_WORKERS", 2)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # so that all is done in the process that is traced
    peaks = []
    for num_words in (50_000, 50_000, 400_000):  # the first also pays for imports
        write_zipfian_text(tmp_path / "text.txt", num_words, 50)
        tracemalloc.start()
        options = ["--xconfig", small_xconfig, "--words-per-split", 20_000]
        rnnlm("prepare", *options, tmp_path / "text.txt", tmp_path / str(len(peaks)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
