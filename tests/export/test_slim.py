import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import contents, numbers, refusal
from support import rnnlm as run

import rnnlm

TEXT = "And he said unto zebra\n"


@pytest.fixture
def slim(trained_original, tmp_path):
    run("export", trained_original, tmp_path / "slim")
    return tmp_path / "slim"


def test_a_slim_copy_of_kaldis_model_gives_kaldis_scores(golden, tmp_path):
    run("export", golden / "tdnn_lstm/exp", tmp_path)
    scores = numbers(run("score", tmp_path, golden / "tdnn_lstm/sentences.txt"))
    np.testing.assert_allclose(scores, numbers((golden / "tdnn_lstm/expected/norm.txt").read_text()), atol=1e-4)


def test_it_keeps_the_text_options_and_the_spelling_of_unknown_words(trained, tmp_path):
    (trained / "config/text.conf").write_text("lowercase=true\n")
    run("export", trained, tmp_path / "slim")
    expected = numbers(run("score", "--spell-unknown", "true", trained, "-", input=TEXT.lower()))
    scores = numbers(run("score", "--spell-unknown", "true", tmp_path / "slim", "-", input=TEXT))
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert run("generate", tmp_path / "slim") == run("generate", trained)


def test_scoring_on_a_cpu_never_imports_torch(slim, trained_original):
    program = (
        "import sys, rnnlm; from rnnlm.cli.main import main\n"
        "lm = rnnlm.load(sys.argv[1]); lm.score('and he'); lm.suggest('and')\n"
        "main(['perplexity', sys.argv[2], '-'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, slim, trained_original], input=TEXT.encode(), check=True)


def test_only_a_slim_models_own_files_are_replaced(golden, trained, slim, tmp_path):
    (slim / "notes.txt").write_text("mine")
    lm, before = rnnlm.load(slim), rnnlm.load(slim).score(TEXT)
    run("export", golden / "lstm_words/exp", slim)
    assert (slim / "notes.txt").read_text() == "mine" and lm.score(TEXT) == before
    assert rnnlm.load(slim).score(TEXT) == pytest.approx(rnnlm.load(golden / "lstm_words/exp").score(TEXT))
    files = contents(trained)
    assert "did not write it" in refusal("export", slim, trained)
    assert "own folder" in refusal("export", trained, trained)
    assert "not a folder" in refusal("export", trained, slim / "notes.txt")
    assert "not a folder" in refusal("export", trained, "-")
    (tmp_path / "dangling").symlink_to("nowhere")
    assert "leads to nowhere" in refusal("export", trained, tmp_path / "dangling")
    shutil.rmtree(slim / "config")
    (slim / "config").symlink_to(trained / "config")
    assert "would overwrite an input" in refusal("export", trained, slim)
    assert contents(trained) == files


@pytest.mark.parametrize("name", ["vectors.npy", "final.raw", "config/words.txt", "slim.json"])
def test_a_file_that_was_cut_short_is_refused(slim, name):
    content = (slim / name).read_bytes()
    (slim / name).write_bytes(content[: len(content) // 2])
    assert str(slim) in refusal("score", slim, "-", input=TEXT)
