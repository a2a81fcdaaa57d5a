import json
import math
import os
import pty
import subprocess
import termios
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import RNNLM, invoke, kaldi_scores, metrics, models, numbers, refusal, rnnlm, shell

from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.launch.local import LocalLauncher
from rnnlm.trainer import worker
from rnnlm.trainer.events import IterationStarted
from rnnlm.trainer.run import train
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.lock import locked


def dev_figures(directory, text):
    return json.loads(rnnlm("perplexity", "--json", directory, text / "dev.txt"))


def unigram_perplexity(directory):
    def words(pattern):
        lines = [line for path in (directory / "text").glob(pattern) for line in path.read_text().splitlines()]
        return [word for line in lines for word in [*line.split()[1:], "</s>"]]

    counts = Counter(words("[0-9]*.txt"))
    return math.exp(-np.mean([math.log(counts[word] / counts.total()) for word in words("dev.txt")]))


def assert_kaldi_gives_our_scores(directory, text):
    for normalize in (False, True):
        ours = numbers(
            rnnlm(
                "score", "--spell-unknown", "false", "--normalize", str(normalize).lower(), directory, text / "dev.txt"
            )
        )
        np.testing.assert_allclose(kaldi_scores(directory, text / "dev.txt", normalize), ours, atol=1e-4)


@pytest.mark.parametrize(
    ("features", "sampling", "jobs"),
    [("true", "true", 1), ("true", "false", 2), ("false", "true", 2), ("false", "false", 1)],
)
def test_every_pair_of_choices_learns_and_normalises_itself(
    small_text, small_xconfig, tmp_path, features, sampling, jobs
):
    rnnlm("prepare", "--xconfig", small_xconfig, "--features", features, "--sampling", sampling, small_text, tmp_path)
    # The preset would read so small a text 40 times, and its dropout and decay are meant for that.
    options = ["--dropout", 0, "--word-dropout", 0, "--recurrent-dropout", 0, "--weight-decay", 0.2]
    options += ["--num-epochs", 6, "--minibatch-size", 256, "--num-samples", 64, "--embedding-lrate-factor", 0.4]
    rnnlm("train", *options, "--num-jobs-initial", jobs, "--num-jobs-final", jobs, tmp_path)
    assert (tmp_path / "feat_embedding.final.mat").exists() == (features == "true")
    assert (tmp_path / "sampling.lm").exists() == (sampling == "true")
    assert {line["num_jobs"] for line in metrics(tmp_path)} == {jobs}
    figures = dev_figures(tmp_path, small_text)
    assert figures["perplexity"] < 0.6 * unigram_perplexity(tmp_path)
    assert figures["log_normalizer_rms"] < 0.25


@pytest.mark.parametrize("preset", ["tiny", "quick", "base", "large"])
def test_kaldi_scores_every_preset_as_we_do(kaldi, small_text, tmp_path, preset):
    rnnlm("prepare", "--preset", preset, small_text, tmp_path / "exp")
    rnnlm("train", "--num-epochs", 0.2, tmp_path / "exp")
    (tmp_path / "dev.txt").write_text("\n".join((small_text / "dev.txt").read_text().splitlines()[:4]))
    assert_kaldi_gives_our_scores(tmp_path / "exp", tmp_path)
    assert "Dropout" not in shell(f"nnet3-info {tmp_path}/exp/final.raw")


LAYERS = {
    "lstm": "lstmp-layer name=a cell-dim=16 recurrent-projection-dim=6 dropout-proportion=0.05",
    "fast": "relu-renorm-layer name=a dim=16 input=Append(0, IfDefined(-1))\n"
    "fast-lstmp-layer name=b cell-dim=16 dropout-proportion=0.05",
    "batchnorm": "relu-batchnorm-dropout-layer name=a dim=24 dropout-proportion=0.05 bottleneck-dim=12",
    "plain": "plain-lstm-layer name=a",
}


@pytest.mark.parametrize(
    ("layers", "optimizer"),
    [*((name, "natural-gradient") for name in LAYERS), ("fast", "muon"), ("batchnorm", "adamw")],
)
def test_kaldis_layers_train_and_kaldi_scores_the_result_as_we_do(kaldi, small_text, tmp_path, layers, optimizer):
    output = "output-layer name=output dim=16 include-log-softmax=false"
    (tmp_path / "xconfig").write_text(f"input name=input dim=16\n{LAYERS[layers]}\n{output}")
    directory = tmp_path / "exp"
    rnnlm("prepare", "--xconfig", tmp_path / "xconfig", "--features", "false", small_text, directory)
    options = ["--optimizer", optimizer, "--num-epochs", 3]
    options += ["--minibatch-size", 256, "--chunk-length", 16, "--num-samples", 64]
    if optimizer == "natural-gradient":
        options += ["--embedding-lrate-factor", 10]
    rnnlm("train", *options, directory)
    assert metrics(directory)[-1]["dev_perplexity"] < 0.95 * min(metrics(directory)[0]["dev_perplexity"], 250)
    assert_kaldi_gives_our_scores(directory, small_text)
    # Kaldi's lattice tools obey the flag in the file, and so does its trainer.
    for name, expected in (("final.raw", True), ("12.raw", False)):
        modes = {
            one.fields["TestMode"]
            for one in read_nnet(directory / name).components.values()
            if "TestMode" in one.fields
        }
        assert modes == (set() if layers == "plain" else {expected})


def test_a_run_leaves_kaldis_files_and_a_record_of_every_model(trained, small_text):
    lines, epoch = metrics(trained), len((small_text / "mark.txt").read_text().replace("\n", " </s> ").split())
    assert [line["iteration"] for line in lines] == list(range(1, 9))
    assert (lines[3]["words"], lines[7]["words"]) == (epoch, 2 * epoch)
    assert [line["seconds"] for line in lines] == sorted(line["seconds"] for line in lines)
    assert lines[0]["learning_rate"] > lines[-1]["learning_rate"] > 0
    best = min(lines, key=lambda line: line["dev_perplexity"])
    assert best["iteration"] == 8  # which Kaldi could never choose
    assert [str((trained / name).readlink()) for name in ("final.raw", "feat_embedding.final.mat")] == [
        "8.raw",
        "feat_embedding.8.mat",
    ]
    assert dev_figures(trained, small_text)["perplexity"] == pytest.approx(best["dev_perplexity"], rel=1e-6)
    assert (trained / "info.txt").read_text().startswith("num_iters=8\nnum_epochs=2\nnum_jobs_initial=1\n")
    assert not list(trained.glob("*.1.raw"))

    train_line, dev_line = (trained / "report.txt").read_text().splitlines()
    assert dev_line == "Dev objf:   " + "".join(f"{-math.log(line['dev_perplexity']):.2f} " for line in lines)
    # With sampling Kaldi reports the numerator alone; ours is an estimate of the true objective.
    assert float(train_line.split()[-1]) == pytest.approx(float(dev_line.split()[-1]), abs=0.5)
    for name, perplexity in (("train.7.1", best["train_perplexity"]), ("compute_prob.8", best["dev_perplexity"])):
        log = (trained / f"log/{name}.log").read_text()
        (fields,) = [line.split() for line in log.splitlines() if "Overall objf" in line]
        assert len(fields) == 24 and fields[2] == "Overall" and "# Ended (code 0)" in log and "Device: cpu" in log
        assert float(fields[-1]) == pytest.approx(-math.log(perplexity), abs=1e-3)
        assert float(fields[9]) == pytest.approx(float(fields[-1]), abs=0.1)


def test_dropout_does_not_move_the_normaliser(prepared, small_text):
    rnnlm("train", "--dropout", 0.5, prepared)
    assert abs(dev_figures(prepared, small_text)["log_normalizer_mean"]) < 0.05


def test_iterations_may_use_part_of_dev_but_the_final_figure_uses_all(trained, small_text):
    output = rnnlm("train", "--max-dev-words", 300, trained)
    (words,) = {line["dev_words"] for line in metrics(trained)}
    assert 250 < words <= 300
    assert f"/ {dev_figures(trained, small_text)['perplexity']:.1f}." in output


@pytest.fixture
def scripted_dev(monkeypatch):
    """Real training, with the dev perplexities that the test asks for."""

    def script(*perplexities):
        real = worker._evaluate

        def evaluate(work, task, log):
            result = real(work, task, log)
            if task.model in (0, "final"):
                return result
            return replace(result, figures=replace(result.figures, perplexity=perplexities[task.model - 1]))

        monkeypatch.setattr(worker, "_evaluate", evaluate)

    return script


@pytest.mark.parametrize(("strategy", "kept"), [("keep_latest", [0, 3, 7, 8]), ("keep_best", [0, 3, 4, 8])])
def test_cleanup_spares_the_best_and_the_newest(prepared, scripted_dev, strategy, kept):
    scripted_dev(math.inf, 90, 50, 50, 60, 70, 80, 1e308)
    rnnlm("train", "--cleanup", "true", "--cleanup-strategy", strategy, "--cleanup-keep-iters", 2, prepared)
    assert sorted(int(path.stem) for path in prepared.glob("[0-9].raw")) == kept
    assert sorted(int(path.stem) for path in prepared.glob("*.state")) == kept[1:]
    assert (prepared / "final.raw").readlink().name == "3.raw"
    assert metrics(prepared)[0]["dev_perplexity"] is None


def test_patience_stops_early_and_stays_stopped(prepared, scripted_dev):
    scripted_dev(90, 50, 60, 70, 40, 80, 80, 80)
    for _ in range(2):
        assert "stopping early" in rnnlm("train", "--patience", 2, prepared)
        assert len(metrics(prepared)) == 4 and (prepared / "final.raw").readlink().name == "2.raw"
    rnnlm("train", "--patience", 0, prepared)
    assert (prepared / "final.raw").readlink().name == "5.raw"


def test_options_come_from_the_command_line_then_the_environment_then_the_directory(prepared, tmp_path):
    def epochs(*arguments, **env):
        return rnnlm("train", "--dry-run", *arguments, prepared, env=env).split("; ")[1].split()[0]

    (tmp_path / "conf").write_text("num_epochs=4\n")
    assert epochs() == "2"
    assert epochs(RNNLM_NUM_EPOCHS="3") == "3"
    assert epochs("--config", tmp_path / "conf", RNNLM_NUM_EPOCHS="3") == "4"
    assert epochs("--num_epochs", 5, "--config", tmp_path / "conf", RNNLM_NUM_EPOCHS="3") == "5"
    assert "$RNNLM_CLEANUP: --cleanup cannot be 'yes'" in refusal("train", prepared, env={"RNNLM_CLEANUP": "yes"})


def test_a_dry_run_prints_the_plan_and_changes_nothing(prepared):
    before = {path: path.stat().st_mtime_ns for path in prepared.rglob("*")}
    rows = [line.split() for line in rnnlm("train", "--dry-run", "--num-jobs-final", 3, prepared).splitlines()[2:]]
    assert [row[3:6] for row in rows[:4]] == [
        ["1.raw", "1", "1"],
        ["2.raw", "2", "2,3"],
        ["3.raw", "2", "4,1"],
        ["4.raw", "3", "2,3,4"],
    ]
    assert {path: path.stat().st_mtime_ns for path in prepared.rglob("*")} == before


def test_status_as_json_and_what_to_run_next(prepared):
    assert invoke("train", "--stop-stage", 6, prepared).stderr.endswith(f"Next: rnnlm train {prepared}\n")
    status = json.loads(rnnlm("status", "--json", prepared))
    assert [one["state"] for one in status["iterations"] + status["last_stages"]] == 7 * ["done"] + 3 * ["to do"]
    assert status["iterations"][6]["metrics"] == metrics(prepared)[6] and status["best"] is None
    assert f"Next: rnnlm rescore-nbest {prepared} " in invoke("train", prepared).stderr.splitlines()[-1]


def test_what_cannot_work_is_refused_before_any_work(prepared, tmp_path):
    assert "no such directory" in refusal("train", tmp_path / "absent")
    assert "only 0 iterations are done" in refusal("train", "--stage", 3, prepared)
    assert "--num-epochs cannot be '0'" in refusal("train", "--num-epochs", 0, prepared)
    assert "not on PATH" in refusal("train", "--cmd", "absent.pl --mem 4G", prepared)
    with locked(WorkDir(prepared)):
        assert "already running" in refusal("train", prepared)
        assert "being trained now" in rnnlm("status", prepared)
    (prepared / "text/3.txt").unlink()
    assert "3.txt: this file is missing" in refusal("train", prepared)
    assert not (prepared / "log").exists() and "cmd" not in (prepared / "config/train.conf").read_text()


def test_with_fewer_splits_than_jobs_it_uses_the_jobs_that_it_can(prepared, monkeypatch):
    real = LocalLauncher.start
    monkeypatch.setattr(LocalLauncher, "start", lambda self, job, must_be_apart: real(self, job, False))
    result = invoke("train", "--num-jobs-initial", 5, "--num-jobs-final", 9, "--num-epochs", 0.2, prepared)
    assert result.exit_code == 0 and "only 4 splits, so training uses at most 4 jobs, not 9" in result.stderr
    assert [line["num_jobs"] for line in metrics(prepared)] == [4, 4]


def test_an_iteration_lists_no_folder_and_rewrites_no_record(prepared, monkeypatch):
    """Either would cost more with every iteration that is done."""
    costly, counts = [], []

    def noting(real):
        def call(path="."):
            costly.append(path)
            return real(path)

        return call

    def listener(event):
        if isinstance(event, IterationStarted):
            counts.append((len(costly), (prepared / "metrics.jsonl").stat().st_ino))

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, noting(getattr(os, name)))
    train(WorkDir(prepared), {"stop_stage": "4", "cleanup": "true", "cleanup_keep_iters": "1"}, listener)
    assert len(counts) == 5 and len(set(counts[1:])) == 1  # The first iteration also imports modules.


def test_a_failed_job_shows_the_end_of_its_log(prepared):
    (prepared / "text/2.txt").write_text("1.0 5 6\n1.0 99999\n")
    result = invoke("train", prepared)
    assert result.exit_code == 1 and len(metrics(prepared)) == 1
    assert (
        "2.txt, line 2: expected a positive weight" in result.stderr
        and "train.1.1.log: this job failed" in result.stderr
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_divergence_stops_the_run_with_advice(prepared):
    message = refusal("train", "--initial-effective-lrate", 1e9, "--weight-decay", 1, prepared)
    assert "training diverged" in message and set(models(prepared)) == {"0.raw", "feat_embedding.0.mat"}


def test_asking_for_an_absent_gpu_warns_and_trains(prepared):
    arguments = [*RNNLM, "train", "--use-gpu", "true", "--stop-stage", "0", prepared]
    result = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 0 and result.stderr.count("found no GPU") == 1
    assert "words/s" in result.stderr and "\r" not in result.stderr


def test_a_terminal_gets_a_bar(prepared):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    with subprocess.Popen([*RNNLM, "train", "--stop-stage", "1", prepared], stdout=theirs, stderr=theirs) as process:
        assert process.wait() == 0
    shown = os.read(ours, 100_000).decode()
    assert "%|" in shown and "words/s" in shown and "pass 0" not in shown


@pytest.mark.gpu
@pytest.mark.parametrize("optimizer", ["muon", "adamw", "natural-gradient"])
def test_a_gpu_trains_as_the_cpu_does(prepared, optimizer):
    results = {}
    for use_gpu in ("false", "true"):
        rnnlm("train", "--stage", 0, "--optimizer", optimizer, "--dropout", 0, "--use-gpu", use_gpu, prepared)
        results[metrics(prepared)[-1]["trained_on"][:3]] = metrics(prepared)[-1]["dev_perplexity"]
    assert results["cud"] == pytest.approx(results["cpu"], rel=0.02)
