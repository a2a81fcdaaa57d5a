"""Every kind of thing that commit b4db56f stored. The data never changes."""

import tarfile

import numpy as np
import pytest
from support import DATA, contents, copy, numbers, refusal
from support import rnnlm as run

TRAINED = ["word", "sub_word", "context", "fine_tuned"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    with tarfile.open(DATA / "stored_b4db56f.txz") as packed:
        packed.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_scores_as_stored(stored, model, name):
    scores = run("score", "--context", str(name == "context").lower(), model, "sentences.txt")
    assert numbers(scores) == pytest.approx(numbers((stored / f"expected/{name}.scores").read_text()), abs=1e-4)


@pytest.mark.parametrize("name", [*TRAINED, "slim", "changed_vocabulary", "vosk"])
def test_a_model_and_its_slim_copy_give_the_stored_scores(stored, name):
    assert_scores_as_stored(stored, name, name)
    run("export", name, "copy")
    assert_scores_as_stored(stored, "copy", name)


@pytest.mark.parametrize("name", TRAINED)
def test_the_last_stage_runs_again_to_nearly_the_same_model(stored, name):
    """Dropout draws other masks than the release did. That must matter less than the stage's training does."""
    before = np.array(numbers((stored / f"expected/{name}.scores").read_text()))

    def distance(directory, *options):
        run("train", "--stage", 1, *options, directory)
        scores = run("score", "--context", str(name == "context").lower(), directory, "sentences.txt")
        return np.linalg.norm(numbers(scores) - before)

    untrained = copy(stored / name, stored / "untrained")
    without_training = distance(untrained, "--initial-effective-lrate", 1e-9, "--final-effective-lrate", 1e-9)
    assert distance(name) < 0.75 * without_training


def test_tuned_weights_choose_the_same_hypotheses(stored):
    best = run("rescore-nbest", "--config", "weights.conf", "word", "lists.txt", "-")
    assert best == (stored / "expected/best.txt").read_text()


def test_folders_with_no_record_are_replaced_but_for_the_users_files(stored):
    for folder in ("slim", "changed_vocabulary"):
        (stored / folder / "config/tokens.txt").write_text("mine")
    run("export", "fine_tuned", "slim")
    run("change-vocab", "word/config/words.txt", "word", "changed_vocabulary")
    assert_scores_as_stored(stored, "slim", "fine_tuned")
    assert not (stored / "slim/config/rare_words.txt").exists()
    assert {path.read_text() for path in stored.glob("*/config/tokens.txt")} == {"mine"}


def test_a_changed_vosk_model_is_restored_to_the_byte(stored, golden):
    run("restore-vosk", "vosk")
    assert contents(stored / "vosk") == contents(golden / "vosk-small-toy/model")
    assert "nothing to undo" in refusal("restore-vosk", "vosk")
