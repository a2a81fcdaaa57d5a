"""Directories and a linked recipe that commit 9e2146a wrote. Their data never changes."""

import json
import math
import sys
import tarfile

import pytest
from support import DATA, metrics, numbers, shell
from support import rnnlm as run


def unpacked(archive, folder):
    with tarfile.open(DATA / archive) as packed:
        packed.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    return unpacked("release_1/directories.tar.xz", tmp_path)


def test_a_finished_directory_gives_the_same_scores_and_stays_finished(released):
    directory, before = released / "finished", metrics(released / "finished")
    assert "4 of 4 iterations done" in run("status", directory)
    run("train", directory)
    assert metrics(directory) == before
    scores = numbers(run("score", "--spell-unknown", "false", directory, released / "sentences.txt"))
    assert scores == pytest.approx(numbers((released / "expected/finished.scores").read_text()), abs=1e-4)
    assert "dev perplexity" in run("report", directory)


def test_preparing_a_finished_directory_again_from_the_same_text_changes_nothing(released):
    directory = released / "finished"
    before = (directory / "final.raw").read_bytes(), (directory / "config/words.txt").read_bytes()
    options = ["--lowercase", "true", "--min-count", 3, "--features", "false", "--reverse", "true"]
    run("prepare", "--xconfig", directory / "config/xconfig", *options, released / "corpus.txt", directory)
    assert ((directory / "final.raw").read_bytes(), (directory / "config/words.txt").read_bytes()) == before


@pytest.mark.parametrize("name", ["half_muon", "half_natural_gradient"])
def test_a_half_trained_directory_ends_as_the_release_would_have_ended_it(released, name):
    before = metrics(released / name)
    run("train", released / name)
    assert metrics(released / name)[:2] == before
    scores = numbers(run("score", "--spell-unknown", "false", released / name, released / "sentences.txt"))
    assert scores == pytest.approx(numbers((released / f"expected/{name}.scores").read_text()), abs=0.01)


def test_a_recipe_that_the_release_linked_works_without_being_linked_again(released):
    for script in (released / "recipe/rnnlm").iterdir():
        script.write_text(script.read_text().replace("@PYTHON@", sys.executable))
    output = shell(
        "rnnlm/train_rnnlm.sh --stage 2 ../half_muon; python3 rnnlm/get_best_model.py ../half_muon; "
        "rnnlm/compute_perplexity.sh ../half_muon ../sentences.txt",
        cwd=released / "recipe",
    )
    *_, best, perplexity = output.splitlines()
    assert int(best) == json.loads((released / "half_muon/final.json").read_text())["iteration"]
    expected = numbers((released / "expected/half_muon.scores").read_text())
    assert float(perplexity.split()[-1]) == pytest.approx(math.exp(-expected.mean()), rel=0.01)


def test_a_directory_of_format_version_1_opens_scores_and_resumes(tmp_path):
    directory = unpacked("format_1.tar.gz", tmp_path) / "exp"
    before = metrics(directory)
    figures = json.loads(run("perplexity", "--json", directory, directory / "held_out/dev.txt"))
    assert figures["perplexity"] == pytest.approx(before[-1]["dev_perplexity"], rel=1e-4)
    run("train", "--stage", 3, directory)
    assert metrics(directory)[:3] == before[:3]
    assert metrics(directory)[3]["dev_perplexity"] == pytest.approx(before[3]["dev_perplexity"], rel=0.01)
