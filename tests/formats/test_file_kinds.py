"""A file of the wrong kind is named for what it is, by every reader."""

import shutil

import pytest
from support import DATA, copy, refusal

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.fst.grammar_file import read_grammar
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.symbols import read_symbols
from rnnlm.ngram.arpa_file import read_arpa

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
KINDS = {
    "git lfs pull": POINTER,
    "KenLM binary; give the ARPA file": b"mmap lm http://kheafield.com/code format version 5\n\0\0",
    "sound file": (DATA / "vosk-small-toy/buy.wav").read_bytes()[:1000],
}


@pytest.mark.parametrize("read", [read_arpa, read_symbols, read_matrix, read_nnet, read_grammar])
@pytest.mark.parametrize("message", KINDS)
def test_every_reader_names_the_kind(read, message, tmp_path):
    (tmp_path / "f").write_bytes(KINDS[message])
    with pytest.raises(RnnlmError, match=f"{tmp_path / 'f'}.*{message}"):
        read(tmp_path / "f")


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "zip"])
def test_an_archive_is_to_be_unpacked(kind, tmp_path):
    (tmp_path / "text").mkdir()
    (tmp_path / "text/a.txt").write_text("the cat sat\n")
    archive = shutil.make_archive(tmp_path / "corpus", kind, tmp_path / "text")
    assert "archive" in (message := refusal("prepare", archive, tmp_path / "exp")) and "unpack" in message


def test_a_stray_nul_byte_is_named_with_its_line(tmp_path):
    (tmp_path / "f").write_bytes(b"the cat\nsat\0 down\n")
    with pytest.raises(RnnlmError, match="line 2: there is a NUL byte"):
        list(read_rows(tmp_path / "f"))


@pytest.mark.parametrize(
    "name", ["final.raw", "feat_embedding.final.mat", "word_feats.txt", "config/words.txt", "config/oov.txt"]
)
def test_a_pointer_in_place_of_any_file_of_a_model_is_named(trained_original, name, tmp_path):
    model = copy(trained_original, tmp_path / "model")
    (model / name).unlink()
    (model / name).write_bytes(POINTER)
    assert f"{name}: this is a Git LFS pointer" in refusal("score", model, "-", input="the cat\n")
