"""Real pyctcdecode, and the commands that score, in an environment that has NumPy 1 and no torch."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, numbers
from support import rnnlm as run

import rnnlm


def run_light(*arguments):
    python = Path(os.environ.get("RNNLM_LIGHT_PYTHON", ROOT / ".venv-light/bin/python"))
    if not python.exists():
        pytest.skip("there is no Python without torch; utils/test.sh makes one")
    result = subprocess.run([python, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def of_letters(small_text, small_xconfig, tmp_path_factory):
    directory = tmp_path_factory.mktemp("letters") / "exp"
    rnnlm.prepare(small_text, directory, xconfig=small_xconfig, units="chars")
    rnnlm.train(directory, num_epochs=1, minibatch_size=2048)
    return directory


@pytest.fixture(scope="module")
def report(slim, of_letters, arpa, tmp_path_factory):
    nbest = tmp_path_factory.mktemp("lists") / "nbest.txt"
    nbest.write_text("u1 -1 -1 them unto said he\nu1 -1 -1 he said unto them\n")
    return json.loads(run_light(Path(__file__).with_name("light_session.py"), slim, of_letters, arpa, nbest))


def test_commands_score_without_torch(report, slim, arpa):
    assert not report["has_torch"] and report["numpy"].startswith("1.")
    expected = numbers(run("score", slim, "-", input="and he said\n"))
    np.testing.assert_allclose(numbers(report["score"]), expected, atol=1e-4)
    assert report["perplexity"] == run("perplexity", "--ngram", arpa, slim, "-", input="and he said\n")
    assert report["best"] == "u1 he said unto them\n"


@pytest.mark.parametrize("name", ["plain", "mixed"])
def test_pyctcdecode_mends_a_misspelt_word_with_the_default_weights(report, name):
    assert report["without_lm"] == "SAJD"
    assert report[name]["in_pool"] == [report[name]["text"]] == ["AND HE SAID UNTO THEM"]


def test_pyctcdecode_keeps_a_hot_word_that_the_model_has_never_seen(report):
    assert report["hot"]["text"] == "AND HE SAJD UNTO THEM"


@pytest.mark.parametrize("name", ["plain", "mixed", "letters"])
def test_pyctcdecode_gets_the_weighted_score_of_the_sentence(report, slim, of_letters, arpa, name):
    lm = rnnlm.load(
        of_letters if name == "letters" else slim, ngram=arpa if name == "mixed" else None, spell_unknown=True
    )
    expected = 0.4 * lm.score("and he said zebra", normalize=False) + 0.25 * 4
    assert report[name]["lm_scores"] == pytest.approx([expected, expected], abs=1e-3)
