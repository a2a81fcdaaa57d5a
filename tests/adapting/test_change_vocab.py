import json
import math
import random
from collections import Counter

import numpy as np
import pytest
from support import contents, copy, invoke, kaldi_scores, numbers, refusal, write_symbols
from support import rnnlm as run

import rnnlm
from rnnlm.formats.kaldi.matrix import read_matrix


def words_of(directory):
    return [line.split()[0] for line in (directory / "config/words.txt").read_text().splitlines()]


@pytest.fixture(params=["tdnn_lstm", "lstm_words", "ours", "vosk", "slim"])
def old(request, golden, trained_original, tmp_path):
    """Kaldi's with and without features, ours, and a Vosk and a slim model, which have no features.txt."""
    if request.param == "slim":
        run("export", trained_original, tmp_path / "slim")
        return tmp_path / "slim", words_of(trained_original)
    if request.param == "vosk":
        vosk = copy(golden / "vosk-toy/model", tmp_path / "vosk")
        write_symbols(vosk / "graph/words.txt", [word for word in words_of(trained_original) if word != "<brk>"][1:])
        run("export-vosk", trained_original, vosk)
        return vosk, words_of(trained_original)
    directory = trained_original if request.param == "ours" else golden / request.param / "exp"
    return directory, words_of(directory)


def test_old_words_keep_their_scores_and_new_ones_get_their_frequencies(kaldi, old, tmp_path):
    old, words = old
    before, new = contents(old), tmp_path / "new"
    kept = [word for word in words[1:] if word not in ("<brk>", "of")] + ["zebras", "quagga", "#0"]
    random.Random(0).shuffle(kept)
    write_symbols(tmp_path / "words.txt", kept)
    (tmp_path / "text.txt").write_text("and the zebras\n" + "and the lord said\n" * 19 + "and he\n" * 33)
    run("change-vocab", "--text", tmp_path / "text.txt", tmp_path / "words.txt", old, new)
    assert words_of(new) == ["<eps>", *dict.fromkeys(kept), "<brk>"] and contents(old) == before

    was, now = (rnnlm.load(path, spell_unknown=False) for path in (old, new))
    for sentence, as_it_was in [("and he said unto them xyzzy",) * 2, ("the son of man", "the son <unk> man")]:
        assert now.score(sentence, normalize=False) == was.score(as_it_was, normalize=False)
    # One word in 198, averaged over the contexts of the model's own sentences; and a rare one.
    contexts = [line.split()[:n] for line in run("generate", "--n", 20, old).splitlines() for n in range(0, 12, 3)]
    probs = Counter()
    for context in contexts:
        probs.update({one.word: math.exp(one.score) / len(contexts) for one in now.suggest(context, 10_000)})
    assert probs["zebras"] == pytest.approx(1 / 198, rel=0.5) and 1e-6 < probs["quagga"] < probs["zebras"]
    ours = numbers(run("score", "--spell-unknown", "false", "--normalize", "false", new, tmp_path / "text.txt"))
    np.testing.assert_allclose(ours, kaldi_scores(new, tmp_path / "text.txt"), atol=1e-3)

    # The result can be changed again, and fine-tuned.
    write_symbols(tmp_path / "words.txt", [*kept, "of", "okapi"])
    run("change-vocab", tmp_path / "words.txt", new, tmp_path / "newer")
    run("prepare", "--init-from", tmp_path / "newer", tmp_path / "text.txt", tmp_path / "tuned")
    run("train", "--num-epochs", 4, tmp_path / "tuned")
    assert rnnlm.load(tmp_path / "tuned").score("and he") > now.score("and he")


def test_spelling_tells_where_a_new_word_belongs(small_xconfig, tmp_path):
    rng = random.Random(0)
    stems = sorted({"".join(rng.choices("bcdfhklmnprt", k=4)) for _ in range(150)})
    lines = [rng.choice([f"is {stem}ing", f"was {stem}ed"]) for stem in rng.choices(stems, k=4000)]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    rnnlm.prepare(tmp_path / "text.txt", tmp_path / "old", xconfig=small_xconfig, features=False)
    rnnlm.train(tmp_path / "old", num_epochs=2)
    write_symbols(tmp_path / "words.txt", [*words_of(tmp_path / "old")[1:], "zzzing", "zzzed"])
    run("change-vocab", tmp_path / "words.txt", tmp_path / "old", tmp_path / "new")
    score = lambda text: rnnlm.load(tmp_path / "new").word_scores(text)[1].score  # noqa: E731
    assert score("is zzzing") > score("is zzzed") + 1 and score("was zzzed") > score("was zzzing") + 1


def test_the_linked_script_gives_kaldis_files(script, tmp_path):
    script("change_vocab.sh --cmd run.pl tdnn_lstm/new_words.txt tdnn_lstm/exp out")
    expected, out = tmp_path / "tdnn_lstm/expected/change_vocab", tmp_path / "out"
    for name in ("special_symbol_opts.txt", "word_feats.txt"):
        assert (out / name).read_text().split() == (expected / name).read_text().split()
    np.testing.assert_array_equal(*(np.loadtxt(folder / "unigram_probs.txt") for folder in (out, expected)))
    name = "word_embedding.final.mat"
    np.testing.assert_allclose(read_matrix(out / name), read_matrix(expected / name), atol=1e-6)
    assert not (out / "final.raw").is_symlink() and (out / "config/data_weights.txt").exists()


def test_no_model_is_overwritten(trained, prepared, small_text):
    before = contents(trained), contents(prepared)
    assert "never changed" in refusal("change-vocab", trained / "config/words.txt", trained, trained)
    assert "choose another DIR" in refusal("change-vocab", trained / "config/words.txt", trained, prepared)
    assert (contents(trained), contents(prepared)) == before
    (only := trained.parent / "only").mkdir()
    (only / "final.raw").write_text("someone's model")
    assert "another model" in refusal("change-vocab", trained / "config/words.txt", trained, only)
    assert "it has trained models" in refusal("prepare", small_text, only)


@pytest.mark.parametrize("name", ["config/words.txt", "config/xconfig", "word_feats.txt", "word_embedding.final.mat"])
def test_a_users_own_file_in_the_folder_stays(trained_original, tmp_path, name):
    (tmp_path / "config").mkdir()
    (tmp_path / name).write_text("mine")
    assert name in refusal("change-vocab", trained_original / "config/words.txt", trained_original, tmp_path)
    assert list(contents(tmp_path).values()) == [b"mine"]


def test_an_earlier_result_is_replaced_only_by_a_whole_one(trained_original, tmp_path, monkeypatch):
    words, new = words_of(trained_original), tmp_path / "new"
    write_symbols(tmp_path / "words.txt", [*words[1:4], *words[14:]])
    change = ["change-vocab", "--json", tmp_path / "words.txt", trained_original, new]
    assert json.loads(run(*change)) == {"kept": len(words) - 15, "added": 0, "dropped": 10}
    (new / "report.txt").write_text("mine")
    before = contents(new)
    assert "would overwrite an input" in refusal("change-vocab", new / "config/words.txt", trained_original, new)
    assert "name a folder" in refusal(*change[:-1], "-")

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    write_symbols(tmp_path / "words.txt", [*words[1:4], *words[24:]])
    with monkeypatch.context() as patch:
        patch.setattr("rnnlm.adapting.described_model.save_model", full_disk)
        assert "No space" in refusal(*change)
    assert contents(new) == before
    run(*change)
    assert words_of(new) == [*words[:4], *words[24:]] and (new / "report.txt").read_text() == "mine"


def test_a_table_in_another_case_gets_a_warning(trained_original, tmp_path):
    write_symbols(tmp_path / "words.txt", [word.upper() for word in words_of(trained_original)[1:]])
    assert "differ in case" in invoke("change-vocab", tmp_path / "words.txt", trained_original, tmp_path / "new").stderr
