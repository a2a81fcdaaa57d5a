"""A final model stays until its successor is in place, work is discarded only on --stage, and a user's files stay."""

import errno
import json
import os
from pathlib import Path

import pytest
from support import contents, invoke, metrics, models, refusal, rnnlm

from rnnlm.workdir.cleanup import discard_run
from rnnlm.workdir.layout import WorkDir


def scores(directory):
    return rnnlm("score", directory, "-", input="and he said unto them\n")


def delete(directory, *patterns):
    for pattern in patterns:
        for path in directory.glob(pattern):
            path.unlink()


def write_own(directory, names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text("mine\n")


@pytest.mark.parametrize("patterns", [["*.state"], ["*.state", "[0-7].raw", "*.[0-7].mat", "log/*"]])
def test_a_finished_run_needs_no_file_but_its_best_model(trained, patterns):
    delete(trained, *patterns)
    before = models(trained)
    assert "8 of 8 iterations done" in rnnlm("status", trained)
    assert "Training neural net" not in rnnlm("train", trained)
    assert models(trained) == before


def test_a_final_model_that_was_copied_needs_no_numbered_one(trained):
    for name in ("8.raw", "feat_embedding.8.mat"):
        (trained / name).replace(trained / name.replace("8", "final"))
    before = models(trained)
    assert "was 8, linking" in rnnlm("train", trained)
    assert models(trained) == before
    assert json.loads((trained / "report.json").read_text())["runs"][0]["best_iteration"] == 8


def test_epochs_are_added_without_the_optimisers_state(trained, trained_original):
    delete(trained, "*.state")
    result = invoke("train", "--num-epochs", 2.5, trained)
    assert result.stdout.count("Training neural net") == 2 and "with a fresh optimiser" in result.stderr
    assert models(trained)["8.raw"] == models(trained_original)["8.raw"]
    assert metrics(trained)[-1]["dev_perplexity"] < metrics(trained)[-3]["dev_perplexity"]


def test_a_damaged_state_costs_one_iteration_and_changes_no_model(trained, trained_original):
    (trained / "7.state").write_bytes(b"damaged")
    assert rnnlm("train", "--stage", 7, trained).count("Training neural net") == 2
    assert models(trained) == models(trained_original)


@pytest.mark.parametrize(
    "options",
    [
        ["--num-epochs", 3, "--stop-stage", 8, "--cleanup", "true", "--cleanup-keep-iters", 1],
        ["--stage", 0, "--stop-stage", 0],
    ],
    ids=["longer", "redone"],
)
def test_the_final_model_outlives_its_numbered_files_until_the_run_ends(trained, options):
    before = scores(trained)
    rnnlm("train", *options, trained)
    assert not (trained / "8.raw").exists() and scores(trained) == before
    assert "final.raw is the earlier final model" in rnnlm("status", trained)
    assert "The run has not ended" in rnnlm("report", trained)


def test_a_final_model_of_another_vocabulary_is_not_kept(trained):
    words = trained / "config/words.txt"
    words.write_text(words.read_text().replace("\nsaid ", "\nspoke "))
    rnnlm("train", "--stage", 0, "--stop-stage", 0, trained)
    assert not list(trained.glob("*final*"))


def test_losing_the_best_model_discards_no_later_one(trained):
    lines = metrics(trained)
    lines[2]["dev_perplexity"] = 1.0
    (trained / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (trained / "3.raw").write_bytes(b"damaged")
    result = invoke("train", trained)
    assert "model 3 was the best" in result.stderr and "Training neural net" not in result.stdout
    assert (trained / "final.raw").readlink().name == "8.raw"


def test_final_files_are_copies_where_there_are_no_links(trained, trained_original, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    delete(trained, "*final*")
    monkeypatch.setattr(Path, "symlink_to", refuse)
    for _ in range(2):
        assert "Training neural net" not in rnnlm("train", trained)
    assert not (trained / "final.raw").is_symlink() and models(trained) == models(trained_original)


def test_a_disk_that_fills_in_the_middle_of_a_record_costs_no_training(prepared, trained_original, monkeypatch):
    real = os.fsync

    def fsync(descriptor):
        if os.path.samestat(os.fstat(descriptor), (prepared / "metrics.jsonl").stat()):
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 40)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    rnnlm("train", "--stop-stage", 0, prepared)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "metrics.jsonl: could not be written (No space left" in refusal("train", prepared)
    trained_at = (prepared / "log/train.1.1.log").stat().st_mtime_ns
    rnnlm("train", "--stop-stage", 1, prepared)
    assert (prepared / "log/train.1.1.log").stat().st_mtime_ns == trained_at
    assert [line["checksums"] for line in metrics(prepared)] == [
        line["checksums"] for line in metrics(trained_original)[:2]
    ]


IN_THE_WAY = (
    "1.raw 5.state 2.1.raw feat_embedding.3.mat final.raw final.json info.txt run.json metrics.jsonl analysis.json "
    "report.html report.json report.txt log log/train.0.1.log log/compute_prob.0.log tasks/train.2.1.json"
)


@pytest.mark.parametrize("name", IN_THE_WAY.split())
def test_a_users_file_with_a_name_that_training_needs_is_named_and_kept(prepared, name):
    write_own(prepared, [name])
    before = contents(prepared)
    assert f"{prepared / name}: " in refusal("train", prepared)
    assert contents(prepared) == before


NOT_IN_THE_WAY = [
    "2024.raw",
    "99.state",
    "1.mat",
    "007.raw",
    "log/train.1.log",
    "log/train.50.1.log",
    "tasks/todo.json",
]


def test_a_users_other_files_outlast_redoing_cleaning_up_and_discarding(trained, prepared_original):
    write_own(trained, NOT_IN_THE_WAY)
    for name in ("{}.raw", "feat_embedding.{}.mat"):
        (trained / name.format(100)).write_bytes((trained / name.format(8)).read_bytes())
    rnnlm("train", "--stage", 7, "--cleanup", "true", trained)
    assert len(metrics(trained)) == 8
    discard_run(WorkDir(trained))
    left = {path.as_posix() for path in contents(trained).keys() - contents(prepared_original).keys()}
    assert left == {*NOT_IN_THE_WAY, "100.raw", "feat_embedding.100.mat"}


def test_added_epochs_do_not_overwrite_a_users_file(trained):
    write_own(trained, ["9.raw"])
    assert "9.raw: this would be replaced" in refusal("train", "--num-epochs", 3, trained)
    assert "was 8, linking" in rnnlm("train", trained) and (trained / "9.raw").read_text() == "mine\n"
