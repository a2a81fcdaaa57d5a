import json
import re

import pytest
from support import ROOT, contents, copy, invoke, kaldi_scores, models, numbers, refusal, rnnlm, shell


def perplexity(directory, text):
    return json.loads(rnnlm("perplexity", "--json", directory, text))["perplexity"]


@pytest.fixture
def proverbs(golden):
    return golden / "lstm_words/text/proverbs.txt"


def test_fine_tuning_starts_from_the_old_model_and_old_text_keeps_it_from_forgetting(
    trained, small_text, proverbs, tmp_path
):
    before, plain, mixed = contents(trained), tmp_path / "plain", tmp_path / "mixed"
    for directory, share in ((plain, 0), (mixed, 0.5)):
        rnnlm("prepare", "--init-from", trained, "--old-share", share, proverbs, directory)
        rnnlm("train", "--num-epochs", 2, directory)
        assert perplexity(directory, plain / "held_out/dev.txt") < 0.8 * perplexity(trained, plain / "held_out/dev.txt")
    assert contents(trained) == before
    for name in ("config/words.txt", "word_feats.txt"):
        assert (plain / name).read_text() == (trained / name).read_text()
    assert [models(plain)[name] for name in ("0.raw", "feat_embedding.0.mat")] == [
        models(trained)[name] for name in ("final.raw", "feat_embedding.final.mat")
    ]
    assert perplexity(mixed, small_text / "dev.txt") < 0.8 * perplexity(plain, small_text / "dev.txt")
    assert "already prepared" in invoke("prepare", "--init-from", trained, proverbs, plain).stderr
    expected = contents(mixed)
    rnnlm("prepare", "--stage", 3, proverbs, mixed)
    assert contents(mixed) == expected


@pytest.mark.parametrize("name", ["tdnn_lstm", "lstm_words"])
def test_kaldis_models_are_fine_tuned_with_new_words_and_kaldi_loads_the_result(
    kaldi, golden, small_text, tmp_path, name
):
    old, new, dev = golden / name / "exp", tmp_path / "new", small_text / "dev.txt"
    rnnlm("prepare", "--init-from", old, "--min-count", 3, small_text, new)
    rnnlm("change-vocab", "--text", small_text / "mark.txt", new / "config/words.txt", old, tmp_path / "start")
    rnnlm("train", "--num-epochs", 2, new)
    assert (new / "config/words.txt").read_text().startswith((old / "config/words.txt").read_text())
    assert perplexity(new, dev) < 0.9 * perplexity(tmp_path / "start", dev)
    assert numbers(rnnlm("score", "--spell-unknown", "false", "--normalize", "false", new, dev)) == pytest.approx(
        kaldi_scores(new, dev), abs=1e-3
    )


def test_what_cannot_be_fine_tuned_is_refused(trained, prepared, proverbs, tmp_path):
    assert "never changed" in refusal("prepare", "--init-from", trained, proverbs, trained)
    assert "no final.raw" in refusal("prepare", "--init-from", prepared, proverbs, tmp_path / "new")
    assert "leave out --preset" in refusal("prepare", "--init-from", trained, "--preset", "tiny", proverbs, tmp_path)
    assert "--init-from" in refusal("prepare", "--old-share", 0.2, proverbs, tmp_path / "new")
    (trained / "text/1.txt").unlink()
    assert "no training text" in refusal(
        "prepare", "--init-from", trained, "--old-share", 0.2, proverbs, tmp_path / "new"
    )


def test_the_corpus_that_is_like_dev_gets_most_weight_and_prepare_follows_that(small_text, proverbs, tmp_path):
    text = copy(small_text, tmp_path / "text")
    (text / "old proverbs.txt").write_text(proverbs.read_text())
    (text / "noise.txt").write_text("lorem ipsum dolor sit amet\n" * 1000)
    (text / "data_weights.txt").write_text(proposal := rnnlm("weigh", text))
    worth = {
        name: int(n) * float(weight) for name, n, weight in (line.rsplit(" ", 2) for line in proposal.splitlines())
    }
    assert worth["mark"] > 2 * worth["old proverbs"] > 4 * worth["noise"] > 0
    rnnlm("prepare", "--preset", "tiny", text, tmp_path / "exp")
    assert (tmp_path / "exp/config/data_weights.txt").read_text() == proposal


def test_the_recipe_ends_below_the_old_model_and_one_of_the_new_text_alone(golden, proverbs, tmp_path):
    old_text = golden / "tdnn_lstm/text/genesis.txt"
    output = shell(
        f"RNNLM_NUM_EPOCHS=3 {ROOT}/egs/adapt/run.sh --old-text {old_text} --text {proverbs} --dir 'my exp'",
        cwd=tmp_path,
    )
    runs = json.loads((tmp_path / "my exp/report.json").read_text())["runs"]
    fine_tuned, alone, old = (run["tests"]["fine_tuned/held_out/dev.txt"]["perplexity"] for run in runs)
    assert fine_tuned < min(alone, old) and re.search(r"^new \d 1.0\nold 1 0\.", output, re.MULTILINE)


def test_a_corpus_in_another_case_than_dev_gets_a_warning(small_text, tmp_path):
    text = copy(small_text, tmp_path / "text")
    (text / "loud.txt").write_text((text / "mark.txt").read_text().upper())
    warned = invoke("weigh", "--json", text)
    assert "loud.txt: it has dev's words" in warned.stderr and json.loads(warned.stdout)["loud"]["share"] < 0.05
    alike = json.loads(rnnlm("weigh", "--json", "--lowercase", "true", text))
    assert alike["loud"] == alike["mark"]


def test_a_context_model_stays_one_unless_asked(small_text, small_xconfig, tmp_path):
    rnnlm("prepare", "--xconfig", small_xconfig, "--context", "true", small_text, tmp_path / "old")
    rnnlm("train", "--num-epochs", 1, "--max-iterations", 1, tmp_path / "old")
    for name, options in (("kept", []), ("dropped", ["--context", "false"])):
        rnnlm("prepare", "--init-from", tmp_path / "old", *options, small_text, tmp_path / name)
    assert [
        path.parts[-3] for path in tmp_path.glob("[kd]*/config/text.conf") if "running_text" in path.read_text()
    ] == ["kept"]
