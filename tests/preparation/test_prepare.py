import gzip
import json

import numpy as np
import pytest
from support import copy, invoke, refusal, rnnlm

from rnnlm.formats import text_file
from rnnlm.formats.matrix import read_matrix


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
    rnnlm("train", tmp_path / "exp")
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


def test_preparing_again_cannot_spoil_a_trained_run(trained, small_text, small_xconfig, tmp_path):
    options, before = ["--xconfig", small_xconfig, "--features", "true"], contents(trained)
    rnnlm("prepare", *options, small_text, trained)
    assert "--max-vocab has changed" in refusal("prepare", *options, "--max-vocab", 99, small_text, trained)
    other = copy(small_text, tmp_path / "text")
    (other / "dev.txt").write_text("and he said\n")
    assert "the corpus dev has changed" in refusal("prepare", *options, other, trained)
    assert contents(trained) == before
    rnnlm("prepare", *options, "--max-vocab", 99, "--overwrite", "true", small_text, trained)
    assert not (trained / "final.raw").exists()
    assert "Error" in refusal("train", trained)
    rnnlm("train", "--stage", 0, "--num-epochs", 0.2, trained)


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


def test_the_users_text_is_never_overwritten(small_text, tmp_path):
    copy(small_text, tmp_path / "text")
    assert "would overwrite the text" in refusal("prepare", tmp_path / "text", tmp_path)
    assert "would overwrite the text" in refusal("prepare", small_text, tmp_path)
