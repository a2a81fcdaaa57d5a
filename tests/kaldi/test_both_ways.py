"""A directory can go from Kaldi to us and back at any iteration."""

import math
import shutil

import numpy as np
import pytest
from support import copy, kaldi_egs, kaldi_iteration, kaldi_scores, metrics, models, numbers, refusal, rnnlm, shell

from rnnlm.formats.kaldi.job_log import read_overall


def half_trained(golden, tmp_path):
    """As Kaldi leaves it when killed while writing model 6, the last."""
    directory = copy(golden / "tdnn_lstm/exp", tmp_path / "exp")
    for name in ("final.raw", "feat_embedding.final.mat", "report.txt"):
        (directory / name).unlink()
    (directory / "6.raw").write_bytes((directory / "6.raw").read_bytes()[:1000])
    return directory


@pytest.mark.parametrize("stage", [[], ["--stage", 5]])
def test_we_continue_a_run_that_kaldi_started_with_its_options(golden, tmp_path, stage):
    directory = half_trained(golden, tmp_path)
    assert "5 of 6 iterations done" in rnnlm("status", directory)
    assert "started with --optimizer natural-gradient" in refusal("train", "--optimizer", "muon", directory)
    rnnlm("train", *stage, directory)
    lines = metrics(directory)
    assert [line["trained_on"][:3] for line in lines] == ["Kal"] * 5 + ["cpu"]
    assert (directory / "info.txt").read_text() == (golden / "tdnn_lstm/exp/info.txt").read_text()
    assert models(directory)["5.raw"] == models(golden / "tdnn_lstm/exp")["5.raw"]
    # Kaldi's own last iteration, measured in the same way.
    finished = copy(golden / "tdnn_lstm/exp", tmp_path / "finished")
    assert "Training neural net" not in rnnlm("train", finished)
    assert math.log(lines[5]["dev_perplexity"] / metrics(finished)[5]["dev_perplexity"]) < 0.03
    assert lines[5]["dev_perplexity"] < lines[4]["dev_perplexity"]


@pytest.mark.parametrize(("optimizer", "margin"), [("natural-gradient", 1.03), ("muon", 0.8)])
def test_we_train_a_directory_that_kaldi_prepared(golden, tmp_path, optimizer, margin):
    directory = half_trained(golden, tmp_path)
    rnnlm("train", "--stop-stage", 0, directory)
    kaldis = metrics(directory)[0]["dev_perplexity"]
    rnnlm("train", "--stage", 0, "--stop-stage", 0, "--optimizer", optimizer, directory)
    assert metrics(directory)[0]["dev_perplexity"] < margin * kaldis


def test_a_directory_without_its_logs_and_early_models_loses_nothing(golden, tmp_path):
    directory = half_trained(golden, tmp_path)
    shutil.rmtree(directory / "log")
    for path in [*directory.glob("[1-4].raw"), *directory.glob("*.[1-4].mat")]:
        path.unlink()
    assert rnnlm("train", directory).count("Training neural net") == 1
    assert models(directory)["5.raw"] == models(golden / "tdnn_lstm/exp")["5.raw"]


def test_kaldi_continues_our_run_and_we_take_it_back(kaldi, prepared, small_text):
    rnnlm("train", "--stop-stage", 3, prepared)
    for iteration in (2, 3, 4):  # over two of our models, and on, with egs from our sampling LM
        kaldi_iteration(prepared, iteration)
    by_kaldi = models(prepared)["5.raw"]
    rnnlm("train", prepared)
    assert [line["trained_on"][:3] for line in metrics(prepared)] == ["cpu"] * 2 + ["Kal"] * 3 + ["cpu"] * 3
    assert models(prepared)["5.raw"] == by_kaldi
    assert metrics(prepared)[-1]["dev_perplexity"] < metrics(prepared)[1]["dev_perplexity"]
    ours = numbers(rnnlm("score", "--spell-unknown", "false", prepared, small_text / "dev.txt"))
    np.testing.assert_allclose(kaldi_scores(prepared, small_text / "dev.txt", normalize=True), ours, atol=1e-4)


@pytest.mark.parametrize(("name", "form"), [("tdnn_lstm", "ark:"), ("tdnn_lstm", "ark,t:"), ("lstm_words", "ark:")])
def test_kaldis_trainer_learns_from_our_egs(kaldi, golden, tmp_path, name, form):
    directory = copy(golden / name / "exp", tmp_path / "exp")
    (directory / "text/info/num_repeats").write_text("1\n")
    rnnlm("egs", "--minibatch-size", 1024, directory, 1, f"{form}{directory}/egs")
    kaldi_iteration(directory, 0, egs="ark:egs")
    dev = "rnnlm-get-egs $(cat special_symbol_opts.txt) --vocab-size=$(wc -l <config/words.txt) text/dev.txt ark:-"
    embedding = (
        "'rnnlm-get-word-embedding word_feats.txt feat_embedding.1.mat -|'"
        if name == "tdnn_lstm"
        else "word_embedding.1.mat"
    )
    shell(f"{dev} | rnnlm-compute-prob 1.raw {embedding} ark:- 2>dev.log", cwd=directory)
    assert read_overall(directory / "dev.log").perplexity < 0.75 * 400


def test_the_archive_holds_the_splits_words_with_their_weights(golden, tmp_path):
    rnnlm("egs", golden / "tdnn_lstm/exp", 2, f"ark,t:{tmp_path}/egs")
    egs = kaldi_egs(tmp_path / "egs")
    assert {(eg.minibatch.inputs.shape, eg.samples.words.shape) for eg in egs} == {((16, 128), (8, 300))}
    lines = (golden / "tdnn_lstm/exp/text/2.txt").read_text().splitlines()
    expected = sorted(int(word) for line in lines for word in [*line.split()[1:], 498])
    assert sorted(np.concatenate([eg.minibatch.targets[eg.minibatch.weights == 1] for eg in egs])) == expected
