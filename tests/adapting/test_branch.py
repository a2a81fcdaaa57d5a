import numpy as np
import pytest
from support import copy, kaldi_scores, numbers, rnnlm, write_symbols

import rnnlm as package
from rnnlm.adapting.branch import with_branch
from rnnlm.adapting.described_model import DescribedModel, load_described_model
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.storage import Model, load_model
from rnnlm.optimization.calibration import constant_rows
from rnnlm.options.presets import BRANCH
from rnnlm.preparation.context import Preparation
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.text.splits import Split
from rnnlm.workdir.layout import FINAL, WorkDir


def raw_scores(model, special):
    text = Split.of([[4, 9, 5, 30, 7], [12]], special.eos)
    return Scorer(model, special).score(text, normalize=False).raw


@pytest.mark.parametrize(("name", "is_described"), [("tdnn_lstm", True), ("tdnn_lstm", False), ("lstm_words", True)])
def test_the_scores_are_the_old_networks_plus_the_branchs(golden, name, is_described):
    old, rng = load_described_model(golden / name / "exp"), np.random.default_rng(0)
    if not is_described:  # as in a Vosk model
        old = DescribedModel(old.model, old.tokenizer, None, None, None)
    special, size = old.tokenizer.vocabulary.special, old.model.num_words
    network = build_network(enumerate(BRANCH.with_dim(12).xconfig(), 1), "the branch", rng)
    vectors = rng.standard_normal((size, 11), np.float32)
    words = np.array(sorted({special.bos, special.eos, 4, 5, 7, 9, 12, 30}))

    joined = with_branch(old, network, words, vectors).model

    alone = Model(network, np.pad(vectors, ((0, 0), (0, 1))), None)
    expected = raw_scores(old.model, special) + raw_scores(alone, special)
    assert raw_scores(joined, special) == pytest.approx(expected, abs=1e-3)
    assert constant_rows(joined) is not None


def test_decay_spares_the_old_columns(golden, small_text, tmp_path):
    old = golden / "lstm_words/exp"
    rnnlm("prepare", "--init-from", old, small_text, tmp_path)
    rnnlm("train", "--num-epochs", 1, "--embedding-decay", 100, tmp_path)
    old_dim = load_model(WorkDir(old), FINAL).table.shape[1]
    before, after = (load_model(WorkDir(tmp_path), name).table for name in (0, FINAL))
    assert after[:, :old_dim].std() > 0.8 * before[:, :old_dim].std()
    assert after[:, old_dim:-1].std() < 0.2 * before[:, old_dim:-1].std()


def test_a_model_with_a_branch_is_exported_given_new_words_and_fine_tuned_again(kaldi, golden, small_text, tmp_path):
    first, second, dev = tmp_path / "first", tmp_path / "second", small_text / "dev.txt"
    rnnlm("prepare", "--init-from", golden / "tdnn_lstm/exp", small_text, first)
    rnnlm("train", "--num-epochs", 1, first)
    rnnlm("export", first, tmp_path / "slim")
    assert package.load(tmp_path / "slim").score("and he said") == pytest.approx(
        package.load(first).score("and he said"), abs=0.05
    )
    rnnlm("prepare", "--init-from", first, "--min-count", 3, small_text, second)
    rnnlm("train", "--num-epochs", 1, second)
    assert load_model(WorkDir(second), 0).table.shape[1] == load_model(WorkDir(first), 0).table.shape[1]
    scores = numbers(rnnlm("score", "--spell-unknown", "false", "--normalize", "false", second, dev))
    assert scores == pytest.approx(kaldi_scores(second, dev), abs=1e-3)


def test_a_run_without_a_branch_stays_whole_when_it_is_prepared_again(golden, small_text, tmp_path, monkeypatch):
    old, new = copy(golden / "tdnn_lstm/exp", tmp_path / "old"), tmp_path / "new"
    with monkeypatch.context() as patched:  # as the first release prepared it
        patched.setattr(Preparation, "adds_branch", False)
        package.prepare(small_text, new, init_from=old)
    rnnlm("train", "--num-epochs", 1, new)
    features, score = (new / "word_feats.txt").read_text(), package.load(new).score("and he said")
    rnnlm("prepare", "--stage", 3, small_text, new)
    assert (new / "word_feats.txt").read_text() == features
    assert package.load(new).score("and he said") == score


def test_a_vosk_models_own_network_gets_a_branch_and_goes_back(golden, small_text, tmp_path):
    old, vosk, new = golden / "tdnn_lstm/exp", copy(golden / "vosk-toy/model", tmp_path / "vosk"), tmp_path / "new"
    words = (old / "config/words.txt").read_text().split()[::2]
    write_symbols(vosk / "graph/words.txt", [word for word in words if word != "<brk>"][1:])
    rnnlm("export-vosk", old, vosk)
    before, dev = package.load(vosk), (small_text / "dev.txt").read_text().splitlines()
    rnnlm("prepare", "--init-from", vosk, small_text, new)
    rnnlm("train", "--num-epochs", 1, new)
    assert "undecayed_columns" in (new / "config/train.conf").read_text()
    rnnlm("export-vosk", new, vosk)
    assert package.load(vosk).perplexity(dev) < 0.9 * before.perplexity(dev)


def test_other_splits_leave_a_trained_branch_its_features(golden, tmp_path):
    old, new, text = golden / "tdnn_lstm/exp", WorkDir(tmp_path / "new"), tmp_path / "text.txt"
    text.write_text("".join(f"and he said {number % 7}\n" for number in range(400)))
    options = "--init-from", old, "--old-share", 0.1
    rnnlm("prepare", *options, text, new.path)
    rnnlm("train", "--num-epochs", 1, new.path)
    features = new.word_feats.read_text()
    # There are now more splits than lines of old text.
    rnnlm("prepare", *options, "--stage", 4, "--words-per-split", 40, "--overwrite", "true", text, new.path)
    assert not new.old_lines_per_split.exists()
    assert new.word_feats.read_text() == features
