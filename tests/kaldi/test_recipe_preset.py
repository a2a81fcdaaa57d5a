"""`rnnlm link --preset`."""

from pathlib import Path

import numpy as np
import pytest
from support import contents, copy, invoke, kaldi_scores, metrics, numbers, refusal, rnnlm, shell

from rnnlm.options import presets

PREPARE = "prepare_rnnlm_dir.sh {} lstm_words/text exp/config exp"
TRAIN = "train_rnnlm.sh --stage -10 --num-epochs 40 --initial-effective-lrate 0.001 --chunk-length 16 --cmd run.pl exp"


def text(path):
    return Path(path).read_text()


@pytest.fixture
def recipes_config(script, monkeypatch):
    """The files of exp/config, after the recipe has written them."""
    monkeypatch.setattr(presets, "MAX_EPOCHS", 1)
    copy("lstm_words/config", Path("exp/config"))
    Path("exp/config/features.txt").write_text("0\tconstant\t0.01\n")
    return contents(Path("exp/config"))


def test_link_hands_the_preset_to_the_script_that_prepares(golden, tmp_path):
    assert "rnnlm link --preset quick" in invoke("link", tmp_path).stderr
    for preset in ("quick", "tiny"):
        rnnlm("link", "--preset", preset, tmp_path)
    case = golden / "lstm_words"
    shell(f"rnnlm/prepare_rnnlm_dir.sh {case}/text {case}/config exp", cwd=tmp_path)
    assert text(tmp_path / "exp/config/xconfig").splitlines() == presets.PRESETS["tiny"].xconfig()
    for name in ("words.txt", "data_weights.txt"):
        assert text(tmp_path / "exp/config" / name) == text(case / "config" / name)
    assert "leave out --preset" in refusal("link", "--undo", "--preset", "tiny", tmp_path)
    rnnlm("link", "--undo", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["exp"]


def test_the_recipe_trains_the_preset_and_kaldi_takes_the_result(kaldi, script, recipes_config):
    Path("run.pl").write_text("#!/bin/sh\nexit 1\n")  # The built-in launcher takes its place.
    Path("run.pl").chmod(0o755)
    script(PREPARE.format("--preset quick"))
    of_preset = set(text("exp/config/train.conf").splitlines())
    script(TRAIN.replace("run.pl", "./run.pl"))
    conf = set(text("exp/config/train.conf").splitlines())
    assert {"optimizer=muon", "num_epochs=1"} <= of_preset <= conf
    assert not {"num_epochs=40", "initial_effective_lrate=0.001", "chunk_length=16"} & conf  # the recipe's own
    assert "plain-lstm-layer" in text("exp/config/xconfig") and "\tword\t" in text("exp/config/features.txt")
    sentences = Path("lstm_words/sentences.txt").absolute()
    ours = numbers(rnnlm("score", "--normalize", "false", "exp", sentences))
    np.testing.assert_allclose(kaldi_scores(Path("exp"), sentences), ours, atol=1e-4)

    # The recipe runs again from the top, and resumes after its last iteration.
    trained, history = contents(Path("exp/config")), metrics(Path("exp"))
    for name, content in recipes_config.items():
        Path("exp/config", name).write_bytes(content)
    script(PREPARE.format("--preset quick"))
    assert "Training neural net" not in script(TRAIN.replace("-10", str(len(history))))
    assert metrics(Path("exp")) == history
    assert all(Path("exp/config", name).read_bytes() == trained[Path(name)] for name in ("xconfig", "features.txt"))


def test_the_recipes_own_network_comes_back_without_a_preset(script, recipes_config):
    Path("exp/config/train.conf").write_text("num_samples=64\n")
    for options in ("", "--preset quick", "--preset tiny --stage 4"):
        script(PREPARE.format(options))
    assert not Path("exp/word_feats.txt").exists() and "dim=80" in text("exp/config/xconfig")
    script(PREPARE.format("--stage 4"))
    assert all(Path("exp/config", name).read_bytes() == content for name, content in recipes_config.items())
    assert text("exp/config/train.conf") == "num_samples=64\n" and Path("exp/word_feats.txt").exists()
    assert "will train for 2 iterations" in script("train_rnnlm.sh --num-epochs 0.1 exp")
    assert "optimizer=natural-gradient" in text("exp/config/train.conf")
