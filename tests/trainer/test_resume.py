import itertools
import json
import os
from pathlib import Path

import pytest
from support import copy, invoke, metrics, models, refusal, rnnlm

TWO_JOBS = ["--num-jobs-initial", "2", "--num-jobs-final", "2"]


def without_times(directory):
    return [line | {"seconds": 0} for line in metrics(directory)]


def test_a_run_can_stop_and_continue(prepared, trained):
    rnnlm("train", "--stop-stage", 2, prepared)
    assert [line.split()[1] for line in rnnlm("status", prepared).splitlines()[2:]] == ["done"] * 3 + ["to"] * 7
    written = (prepared / "3.raw").stat().st_mtime_ns
    rnnlm("train", "--stop-stage", 8, prepared)
    assert (prepared / "final.raw").exists() and not (prepared / "report.txt").exists()
    rnnlm("train", "--stage", 9, prepared)
    assert (prepared / "report.txt").read_text() == (trained / "report.txt").read_text()
    assert (prepared / "3.raw").stat().st_mtime_ns == written
    assert models(prepared) == models(trained) and without_times(prepared) == without_times(trained)


@pytest.mark.parametrize("stage", [-10, 3, 7, 8])
def test_redoing_from_any_stage_gives_the_same_bytes(trained, trained_original, stage):
    output = rnnlm("train", "--stage", stage, trained)
    assert output.count("Training neural net") == 8 - max(0, stage)
    assert models(trained) == models(trained_original) and without_times(trained) == without_times(trained_original)


def test_kaldis_method_resumes_to_the_same_bytes(prepared):
    rnnlm("train", "--optimizer", "natural-gradient", "--minibatch-size", 512, "--num-epochs", 1, prepared)
    expected = models(prepared)
    rnnlm("train", "--stage", 2, prepared)
    assert models(prepared) == expected


def test_the_seed_matters(trained, trained_original):
    rnnlm("train", "--stage", 7, "--seed", 1, trained)
    assert {name for name, content in models(trained).items() if content != models(trained_original)[name]} >= {"8.raw"}


def test_a_stage_discards_later_models(trained):
    rnnlm("train", "--stage", 3, "--stop-stage", 3, trained)
    assert sorted(path.name for path in trained.glob("[0-9].raw")) == [f"{number}.raw" for number in range(5)]
    assert len(metrics(trained)) == 4 and not (trained / "log/train.4.1.log").exists()


def test_changed_options_need_a_stage_and_are_remembered(trained, trained_original):
    assert "started with --dropout 0.1, not 0.3" in refusal("train", "--dropout", 0.3, trained)
    assert "--num-epochs" in refusal("train", "--num-epochs", 1, trained)
    assert models(trained) == models(trained_original)
    rnnlm("train", "--stage", 5, "--dropout", 0.3, trained)
    changed = models(trained)
    assert (
        changed["5.raw"] == models(trained_original)["5.raw"] and changed["6.raw"] != models(trained_original)["6.raw"]
    )
    rnnlm("train", "--stage", 6, trained)
    assert models(trained) == changed
    with (trained / "config/train.conf").open("a") as conf:
        conf.write("seed=4\n")
    assert "--seed" in refusal("train", trained)


def test_a_finished_run_can_have_more_epochs(trained, trained_original):
    rnnlm("train", "--num-epochs", 3, trained)
    assert metrics(trained)[:8] == metrics(trained_original)
    assert metrics(trained)[-1]["words"] == 1.5 * metrics(trained)[7]["words"]
    assert (trained / "final.raw").readlink().name == "12.raw"


def test_a_mean_of_weights_is_written_while_training_goes_on_from_the_weights_themselves(prepared, tmp_path):
    plain = copy(prepared, tmp_path / "plain")
    for directory, fraction in ((plain, 0), (prepared, 0.2)):
        rnnlm("train", "--average-fraction", fraction, directory)
    assert [models(plain)[f"{number}.raw"] == models(prepared)[f"{number}.raw"] for number in (6, 7, 8)] == [
        True,
        False,
        False,
    ]
    assert metrics(prepared)[7]["train_perplexity"] == pytest.approx(metrics(plain)[7]["train_perplexity"], rel=1e-3)
    # More epochs move the mean's start, so the next model is not the old mean.
    for directory in (plain, prepared):
        rnnlm("train", "--num-epochs", 4, "--stop-stage", 8, directory)
    assert metrics(prepared)[8]["dev_perplexity"] == pytest.approx(metrics(plain)[8]["dev_perplexity"], rel=1e-3)


def test_a_stage_whose_inputs_were_cleaned_up_is_replayed_with_the_options_of_its_time(prepared):
    rnnlm("train", "--stop-stage", 1, prepared)
    rnnlm("train", "--stage", 2, "--dropout", 0.2, "--cleanup", "true", "--cleanup-keep-iters", 1, prepared)
    expected = models(prepared)
    assert "replayed from stage 0" in invoke("train", "--stage", 5, prepared).stderr
    assert models(prepared) == expected


@pytest.mark.parametrize("name", ["8.raw", "feat_embedding.8.mat", "8.state", "metrics.jsonl"])
def test_a_damaged_file_is_made_again(trained, trained_original, name):
    (trained / name).write_bytes((trained / name).read_bytes()[:-30])
    rnnlm("train", trained)
    assert models(trained) == models(trained_original)
    assert metrics(trained)[-1]["dev_perplexity"] == metrics(trained_original)[-1]["dev_perplexity"]


def test_changed_text_is_noticed(trained):
    (trained / "text/2.txt").write_text((trained / "text/1.txt").read_text())
    assert "2.txt: it has changed since this run started" in refusal("train", trained)
    assert "2.txt has changed" in invoke("train", "--stage", 7, trained).stderr


def test_a_directory_from_a_newer_release_is_refused(trained):
    record = json.loads((trained / "run.json").read_text())
    (trained / "run.json").write_text(json.dumps(record | {"format_version": record["format_version"] + 1}))
    assert "upgrade" in refusal("train", trained)


class Crash(BaseException):
    pass


@pytest.mark.parametrize("again", [[], ["--stage", 1]], ids=["continued", "redone"])
def test_a_crash_at_every_change_of_a_file_loses_nothing(prepared, tmp_path, monkeypatch, again):
    options = ["--num-epochs", 0.1, "--max-dev-words", 50, "--cleanup", "true", "--cleanup-keep-iters", 2]
    reference = copy(prepared, tmp_path / "reference")
    rnnlm("train", *options, reference)
    final_scores = rnnlm("score", reference, "-", input="he said\n")
    for moment in itertools.count():
        directory, changes = copy(reference if again else prepared, tmp_path / str(moment)), itertools.count()

        def crashing(real, moment=moment, changes=changes):
            def change(path, *arguments, **keywords):
                if os.path.lexists(path) and next(changes) >= moment:
                    raise Crash
                return real(path, *arguments, **keywords)

            return change

        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, crashing(getattr(Path, name)))
            try:
                rnnlm("train", *options, *again, directory)
                break
            except Crash:
                pass
        if again:
            assert rnnlm("score", directory, "-", input="he said\n") == final_scores, moment
        rnnlm("train", *options, directory)
        assert models(directory) == models(reference), moment
        assert [line["dev_perplexity"] for line in metrics(directory)] == [
            line["dev_perplexity"] for line in metrics(reference)
        ]
        assert not list(directory.glob(".*partial"))
    assert moment > 30


def test_the_jobs_that_finished_before_a_failure_are_not_redone(prepared):
    intact = (prepared / "text/2.txt").read_text()
    (prepared / "text/2.txt").write_text("1.0 0\n")
    refusal("train", *TWO_JOBS, prepared)
    finished = (prepared / "log/train.0.1.log").stat().st_mtime_ns
    refusal("train", prepared)
    assert (prepared / "log/train.0.1.log").stat().st_mtime_ns == finished
    (prepared / "text/2.txt").write_text(intact)
    rnnlm("train", "--stop-stage", 0, prepared)
    assert len(metrics(prepared)) == 1
