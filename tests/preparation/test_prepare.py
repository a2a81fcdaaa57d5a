import gzip
import json
import os
import threading

import numpy as np
import pytest
from support import copy, invoke, refusal, rnnlm, write_symbols

from rnnlm.formats.files import text as text_file
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.launch import workers
from rnnlm.options.presets import PRESETS
from rnnlm.preparation import run
from rnnlm.text.storage import load_tokenizer
from rnnlm.workdir.layout import WorkDir


def contents(directory):
    files = [path for path in directory.rglob("*") if path.is_file() and path.name != "prepare.json"]
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


def words_of(directory):
    return [line.split()[0] for line in (directory / "config/words.txt").read_text().splitlines()]


def test_a_config_folder_gives_kaldis_files(golden, tmp_path):
    case = golden / "tdnn_lstm"
    rnnlm("prepare", "--config-dir", case / "config", "--words_per_split", 80000, case / "text", tmp_path)
    ours, kaldis = contents(tmp_path), contents(case / "exp")
    names = ["unigram_probs.txt", "word_feats.txt", "special_symbol_opts.txt"]
    for name in names + [name for name in kaldis if name.startswith(("text/", "config/"))]:
        assert ours[name] == kaldis[name], name
    assert ours["counts/genesis.counts"] == (case / "text/genesis.counts").read_bytes()
    assert "config/train.conf" not in ours
    # Kaldi's rounding leaves nothing but zeros here.
    assert read_matrix(tmp_path / "feat_embedding.0.mat")[1:].std() == pytest.approx(0.001, rel=0.05)


def test_weighted_corpora_give_kaldis_lines(golden, tmp_path):
    case = golden / "lstm_words"
    rnnlm(
        "prepare",
        "--config-dir",
        case / "config",
        "--words-per-split",
        300000,
        "--sampling",
        "false",
        case / "text",
        tmp_path,
    )
    ours, kaldis = contents(tmp_path), contents(case / "exp")
    assert sorted(ours["text/1.txt"].splitlines()) == sorted(kaldis["text/1.txt"].splitlines())
    assert ours["text/info/num_repeats"] == kaldis["text/info/num_repeats"] == b"11\n"
    assert ours["special_symbol_opts.txt"] == b"--bos-symbol=1 --eos-symbol=2 --brk-symbol=3 \n"
    assert "sampling.lm" not in ours
    assert (read_matrix(tmp_path / "word_embedding.0.mat")[:, 0] == 1).all()


def test_untidy_text_prepares_like_clean_text(small_text, tmp_path):
    untidy = tmp_path / "untidy"
    untidy.mkdir()
    wrapped = "".join(f"<s> {line} </s>\r\n\r\n" for line in (small_text / "mark.txt").read_text().splitlines())
    (untidy / "mark.TXT.gz").write_bytes(gzip.compress(wrapped.replace(" ", "\t ").encode("utf-8-sig")))
    (untidy / "dev.txt").write_bytes((small_text / "dev.txt").read_text().strip().encode("utf-16"))
    for stray in ("README", "README.txt", ".DS_Store", "._mark.txt"):
        (untidy / stray).write_bytes(b"\0\1")
    rnnlm("prepare", "--preset", "tiny", small_text, tmp_path / "a")
    rnnlm("prepare", "--preset", "tiny", untidy, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_workers_give_the_same_result_and_the_same_errors(small_text, tmp_path, monkeypatch):
    rnnlm("prepare", "--preset", "tiny", small_text, tmp_path / "a")
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", 3000)
    rnnlm("prepare", "--preset", "tiny", small_text, tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    text = copy(small_text, tmp_path / "text")
    (text / "more.txt").write_text("some good words\n" * 2000 + "a <brk> b\n")
    assert "more.txt, line 2001: <brk> is reserved" in refusal("prepare", text, tmp_path / "c")


@pytest.mark.parametrize("network", ["quick", "tiny", "Kaldi's"])
def test_stages_that_run_side_by_side_write_the_same_files(small_text, golden, tmp_path, monkeypatch, network):
    text = copy(small_text, tmp_path / "text")
    (text / "odd.txt").write_text("no\xa0break a\u2028b \x1cc\x85 in\ufeffside 1.0 #1\n" * 30)
    options = ["--xconfig", golden / "tdnn_lstm/config/xconfig"] if network == "Kaldi's" else ["--preset", network]
    in_turn = invoke("prepare", *options, text, tmp_path / "a").stderr
    pairs, run_with_a_copy = [], workers.run_with_a_copy
    monkeypatch.setattr(workers, "run_with_a_copy", lambda *tasks: pairs.append(run_with_a_copy(*tasks)))
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    monkeypatch.setattr(run, "_IDS_WORTH_A_COPY", 0)
    side_by_side = invoke("prepare", *options, text, tmp_path / "b").stderr
    assert len(pairs) == 2 and contents(tmp_path / "a") == contents(tmp_path / "b")
    assert side_by_side.splitlines()[:-1] == in_turn.splitlines()[:-1]
    monkeypatch.setattr(run, "_MOST_IDS_FOR_THE_LAST_PAIR", 1000)
    rnnlm("prepare", *options, text, tmp_path / "c")
    assert len(pairs) == 3 and contents(tmp_path / "a") == contents(tmp_path / "c")


def test_one_file_gets_a_dev_set_that_is_not_trained_on(tmp_path):
    lines = [f"line w{number} w{number}" for number in range(200)]
    (tmp_path / "my corpus.txt").write_text("\n".join(lines))
    rnnlm("prepare", tmp_path / "my corpus.txt", tmp_path / "exp")
    train, dev = ((tmp_path / "exp/held_out" / name).read_text().splitlines() for name in ("my corpus.txt", "dev.txt"))
    assert len(dev) == 10 and sorted(train + dev) == sorted(lines)
    assert set(words_of(tmp_path / "exp")[4:]) == {"<unk>", *" ".join(train).split()}
    assert sum(len(path.read_text().splitlines()) for path in (tmp_path / "exp/text").glob("[1-4].txt")) == 190


@pytest.fixture
def text(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("b a c c\nc a b\nc once\nc\n")
    (tmp_path / "in/dev.txt").write_text("c new a\n")
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "c a b <unk>"),
        (["--min-count", 1], "c a b once <unk>"),
        (["--max-vocab", 3], "c a <unk>"),
        (["--unk-word", "once"], "c a b once"),
        (["--unk-word", "[x]", "--min-count", 3], "c [x]"),
    ],
)
def test_the_vocabulary_worked_by_hand(text, tmp_path, options, expected):
    rnnlm("prepare", *options, text, tmp_path / "exp")
    assert words_of(tmp_path / "exp") == ["<eps>", "<s>", "</s>", "<brk>", *expected.split()]
    assert (tmp_path / "exp/config/oov.txt").read_text().split() == expected.split()[-1:]


def test_a_decoders_vocabulary_keeps_its_ids(text, tmp_path):
    symbols = "<eps> 0\n[unk] 1\na 2\nc 3\nunseen 4\n#0 5\n<s> 6\n</s> 7\n"
    (tmp_path / "words.txt").write_text(symbols)
    rnnlm("prepare", "--vocab", tmp_path / "words.txt", text, tmp_path / "exp")
    assert (tmp_path / "exp/config/words.txt").read_text() == symbols + "<brk> 8\n"
    assert (tmp_path / "exp/text/dev.txt").read_text() == "1 3 1 2\n"
    rnnlm("train", "--num-epochs", 0.25, tmp_path / "exp")
    assert np.isfinite(json.loads(rnnlm("perplexity", "--json", tmp_path / "exp", "-", input="unseen a"))["perplexity"])


@pytest.mark.parametrize("stage", range(1, 7))
def test_any_stage_can_be_redone_with_the_stored_options(prepared, small_text, stage):
    before = contents(prepared)
    made_by = ["counts/mark.counts", "config/words.txt", "word_feats.txt", "text/2.txt", "0.raw", "sampling.lm"]
    for name in made_by[stage - 1 :]:
        (prepared / name).unlink()
    result = invoke("prepare", "--stage", stage, small_text, prepared)
    assert [line[6] for line in result.stderr.splitlines() if line.startswith("Stage")] == list("123456"[stage - 1 :])
    assert contents(prepared) | {"config/train.conf": None} == before | {"config/train.conf": None}


def test_later_stages_leave_a_trained_run_its_network_if_the_preset_has_changed(small_text, tmp_path, monkeypatch):
    rnnlm("prepare", "--preset", "tiny", small_text, tmp_path)
    rnnlm("train", "--num-epochs", 0.1, tmp_path)
    before = contents(tmp_path)
    monkeypatch.setitem(PRESETS, "tiny", PRESETS["tiny"].with_dim(32))
    rnnlm("prepare", "--stage", 4, small_text, tmp_path)
    assert all(contents(tmp_path)[name] == before[name] for name in ("config/xconfig", "0.raw"))


def test_preparing_again_cannot_spoil_a_trained_run(trained, small_text, small_xconfig, tmp_path):
    options, before = ["--xconfig", small_xconfig, "--features", "true"], contents(trained)
    rnnlm("prepare", *options, small_text, trained)
    assert "--max-vocab has changed" in refusal("prepare", *options, "--max-vocab", 99, small_text, trained)
    other = copy(small_text, tmp_path / "text")
    (other / "dev.txt").write_text("and he said\n")
    assert "the corpus dev has changed" in refusal("prepare", *options, other, trained)
    assert contents(trained) == before
    rnnlm("prepare", *options, "--max-vocab", 99, "--overwrite", "true", small_text, trained)
    rnnlm("prepare", *options, "--max-vocab", 99, small_text, tmp_path / "fresh")
    assert contents(trained) == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text/dev.txt", None, "there is no dev.txt"),
        ("text/dev.txt", "\n \n", "dev.txt: there is no text in it"),
        ("config/data_weights.txt", "mark 1 heavy\n", "data_weights.txt, line 1: expected a corpus"),
        ("config/data_weights.txt", "mark 1 1\n", "the corpus 'proverbs' has no line"),
        ("config/oov.txt", "<oov>\n", "oov.txt, line 1: '<oov>' is not an ordinary word"),
        ("config/words.txt", "<eps> 0\n<s> 1\n</s> 2\n", "words.txt: the vocabulary lacks <brk>"),
        ("config/features.txt", "0 constant 7\n", "features.txt, line 1: this is not a feature"),
        ("config/xconfig", None, "xconfig: cannot be read"),
        ("config/train.conf", "num_epoch=3\n", "train.conf, line 1: 'num_epoch' is not an option; did you mean"),
    ],
)
def test_bad_input_is_refused_before_anything_that_training_reads_changes(
    golden, prepared, tmp_path, name, content, message
):
    case, before = copy(golden / "lstm_words", tmp_path / "case"), contents(prepared)
    (case / name).unlink(missing_ok=True)
    if content:
        (case / name).write_text(content)
    assert message in refusal("prepare", "--config-dir", case / "config", case / "text", prepared)
    assert contents(prepared) == before


def test_a_preparation_that_stopped_half_way_is_not_trained(text, tmp_path):
    assert "too few lines to fill" in refusal("prepare", "--words-per-split", 2, text, tmp_path / "exp")
    assert "preparing it did not finish" in refusal("train", tmp_path / "exp")


def test_the_text_is_never_overwritten(text, tmp_path):
    copy(text, tmp_path / "text")
    assert "would overwrite the text" in refusal("prepare", tmp_path / "text", tmp_path)
    assert "give the text first" in refusal("prepare", text, text / "a.txt")


@pytest.mark.parametrize("was_prepared", [False, True])
@pytest.mark.parametrize("name", ["text/5.txt", "text/2024.txt", "held_out/notes.txt", "config/bpe.model"])
def test_a_users_file_in_the_way_is_named_and_kept(text, tmp_path, name, was_prepared):
    home = tmp_path / "home"
    if was_prepared:
        rnnlm("prepare", "--preset", "tiny", text / "a.txt", home)
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text("mine\n")
    assert str(home / name) in refusal("prepare", "--overwrite", "true", text / "a.txt", home)
    assert (home / name).read_text() == "mine\n"


@pytest.mark.parametrize(
    "name", ["text/1.txt", "text/dev.txt", "held_out/dev.txt", "config/words.txt", "counts/a.counts", "final.raw"]
)
def test_a_failed_run_claims_no_file_that_it_did_not_write(text, tmp_path, name):
    (tmp_path / "a.txt").write_text("one sentence\n")
    home = tmp_path / "home"
    assert "cannot be held out" in refusal("prepare", tmp_path / "a.txt", home)
    (home / name).parent.mkdir(exist_ok=True)
    (home / name).write_text("mine\n")
    assert str(home / name) in refusal("prepare", "--overwrite", "true", text / "a.txt", home)


def test_files_that_are_not_in_the_way_are_left_alone(text):
    (text / "text").mkdir()
    (text / "text/notes.txt").write_text("mine\n")
    (text / "7.raw").write_text("a recording")
    before = contents(text)
    for options in ([], ["--min-count", 1, "--overwrite", "true"]):
        rnnlm("prepare", *options, text / "a.txt", text)
    assert before.items() <= contents(text).items()


@pytest.mark.parametrize("change", ["another file", "an edit", "an option"])
def test_a_later_stage_notices_what_has_changed(text, tmp_path, change):
    source, options = text / "a.txt", []
    rnnlm("prepare", source, tmp_path / "exp")
    if change == "an option":
        options = ["--min-count", 1]
    else:
        source = source if change == "an edit" else text / "other.txt"
        source.write_text("x y\ny x\nx x\n")
    assert (
        "has changed, so preparing starts at"
        in invoke("prepare", "--stage", 4, *options, source, tmp_path / "exp").stderr
    )
    rnnlm("prepare", *options, source, tmp_path / "fresh")
    ours = contents(tmp_path / "exp")
    assert contents(tmp_path / "fresh").items() <= ours.items()
    assert len([name for name in ours if name.startswith("held_out/")]) == 2


def test_many_small_corpora_reach_every_split(tmp_path):
    (tmp_path / "in").mkdir()
    for name in [*range(40), "dev"]:
        (tmp_path / f"in/{name}.txt").write_text("a b\nb c\nc a\n")
    rnnlm("prepare", "--preset", "tiny", tmp_path / "in", tmp_path / "exp")
    splits = [sorted((tmp_path / f"exp/text/{number}.txt").read_text().splitlines()) for number in (1, 2, 3, 4)]
    assert len(splits[0]) == 30 and splits == [splits[0]] * 4


def test_a_backward_model_differs_only_in_the_order_of_words(text, tmp_path):
    (text / "b.txt").write_text("a a a b\n")
    (text / "data_weights.txt").write_text("a 1 1\nb 2 0.25\n")
    rnnlm("prepare", text, tmp_path / "forward")
    rnnlm("prepare", "--reverse", "true", text, tmp_path / "backward")
    forward, backward = contents(tmp_path / "forward"), contents(tmp_path / "backward")
    for name in ("unigram_probs.txt", "word_feats.txt", "config/words.txt"):
        assert forward[name] == backward[name]
    assert forward["text/dev.txt"].split()[1:] == backward["text/dev.txt"].split()[:0:-1]


def test_joined_files_with_odd_names_can_be_trained_on(text, tmp_path):
    (text / os.fsdecode(b"caf\xe9.txt")).write_text("\ufeffa b\t\ufeffc\n\ufeffc a\n" * 2)
    rnnlm("prepare", "--preset", "tiny", "--dim", 8, text, tmp_path / "exp")
    assert set(words_of(tmp_path / "exp")[4:]) == {"a", "b", "c", "<unk>"}
    rnnlm("train", "--num-epochs", 0.25, tmp_path / "exp")


def test_pipes_prepare_as_files_do(text, tmp_path):
    lines = (text / "a.txt").read_bytes()
    (tmp_path / "train.txt").write_bytes(lines)
    write_symbols(tmp_path / "words.txt", ["<unk>", "a", "b"])
    rnnlm("prepare", "--vocab", tmp_path / "words.txt", tmp_path / "train.txt", tmp_path / "files")
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[(tmp_path / "words.txt").read_text()]).start()
    rnnlm("prepare", "--vocab", tmp_path / "pipe", "-", tmp_path / "pipes", input=gzip.compress(lines))
    assert contents(tmp_path / "pipes") == contents(tmp_path / "files")
    assert "standard input, line 2: <brk>" in refusal("prepare", "-", tmp_path / "bad", input="a\n<brk>\n")


def test_the_words_of_a_vosk_model_are_those_of_its_graph(golden, text, tmp_path):
    big = golden / "vosk-toy/model"
    rnnlm("prepare", "--preset", "tiny", "--vocab", big, text, tmp_path / "big")
    assert (tmp_path / "big/config/words.txt").read_text().startswith((big / "graph/words.txt").read_text())
    rnnlm("prepare", "--preset", "tiny", "--vocab", golden / "vosk-small-toy/model", text, tmp_path / "small")
    words = words_of(tmp_path / "small")
    assert {"flour", "flower", "[unk]"} <= set(words) and "a" not in words
    assert (tmp_path / "small/config/oov.txt").read_text() == "[unk]\n"
    assert "not a Vosk model" in refusal("prepare", "--vocab", text, text, tmp_path / "other")


def test_the_width_can_be_set_in_a_file_and_the_next_step_is_named(text, tmp_path):
    (tmp_path / "prepare.conf").write_text("preset=base\ndim=64\n")
    result = invoke("prepare", "--config", tmp_path / "prepare.conf", "--dim", 32, text, tmp_path / "my exp")
    assert result.stderr.splitlines()[-1] == f"Next: rnnlm train '{tmp_path}/my exp'"
    assert read_matrix(tmp_path / "my exp/feat_embedding.0.mat").shape[1] == 32
    assert "cell-dim=24" in (tmp_path / "my exp/config/xconfig").read_text()
    assert "leave out --dim" in refusal("prepare", "--dim", 32, "--xconfig", "x", text, tmp_path / "other")


def test_the_words_outside_the_vocabulary_are_stored_for_the_spelling_model(text, tmp_path):
    rnnlm("prepare", text, tmp_path / "exp")
    config = WorkDir(tmp_path / "exp").config
    stored = np.array(list(map(load_tokenizer(config).spelling_score, ["once", "c"])))
    config.rare_words.unlink()  # as in the first release's directories, and in Kaldi's
    from_vocabulary = np.array(list(map(load_tokenizer(config).spelling_score, ["once", "c"])))
    assert stored[0] > from_vocabulary[0] > -np.inf and stored[1] < from_vocabulary[1]
