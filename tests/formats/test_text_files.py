import bz2
import contextlib
import gzip
import io
import lzma
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rnnlm.errors import RnnlmError
from rnnlm.formats.files import text as text_file
from rnnlm.formats.files.text import read_blocks, read_rows, split_words
from rnnlm.formats.kaldi.sparse_rows import read_sparse_rows
from rnnlm.formats.settings import read_settings, write_settings
from rnnlm.formats.symbols import read_symbols

CLEAN = "a b\ncafé x\u00a0y \u2028\nlast\n"
ROWS = [(1, ["a", "b"]), (2, ["café", "x\u00a0y", "\u2028"]), (3, ["last"])]
SAVED_AS = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "mark": CLEAN.encode("utf-8-sig"),
    "joined files": b"".join(line.encode("utf-8-sig") for line in CLEAN.replace("\n", "\n|").split("|")[:-1]),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "no last newline": CLEAN[:-1].encode(),
    "tabs": CLEAN.replace(" ", " \t ").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "utf-32": CLEAN.encode("utf-32"),
    "pasted files": CLEAN.replace(" ", " \ufeff").encode(),
    "joined gzip files": gzip.compress(CLEAN[:5].encode()) + gzip.compress(CLEAN[5:].encode()),
    "gzip padded for a tape": gzip.compress(CLEAN.encode()) + bytes(512),
    "joined xz files": lzma.compress(CLEAN[:5].encode()) + lzma.compress(CLEAN[5:].encode()),
    "joined bzip2 files": bz2.compress(CLEAN[:5].encode()) + bz2.compress(CLEAN[5:].encode()),
}


@pytest.mark.parametrize("block_size", [1, 1000])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form, block_size, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", block_size)
    for name in ("f", "f.gz"):  # the content counts, and not the name
        (tmp_path / name).write_bytes(SAVED_AS[form])
        assert list(read_rows(tmp_path / name)) == ROWS


@pytest.mark.parametrize("as_lines_arrive", [False, True])
@pytest.mark.parametrize("form", SAVED_AS)
def test_standard_input_reads_as_a_file_does(form, as_lines_arrive, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAVED_AS[form])))
    text = "".join(block.text for block in read_blocks(Path("-"), as_lines_arrive=as_lines_arrive))
    assert [split_words(line) for line in text.split("\n")[:-1]] == [words for _, words in ROWS]
    assert not sys.stdin.closed


def test_text_that_starts_like_a_compressed_file_is_text(tmp_path):
    (tmp_path / "f").write_text("BZh is a word\n")
    assert list(read_rows(tmp_path / "f")) == [(1, ["BZh", "is", "a", "word"])]


@pytest.mark.parametrize("form", ["gzip", "xz", "bzip2", "utf-16"])
@settings(max_examples=30)
@given(where=st.integers(0, 200), byte=st.integers(0, 255), is_cut=st.booleans())
def test_a_damaged_file_gives_text_or_our_error(tmp_path_factory, form, where, byte, is_cut):
    data, path = bytearray(SAVED_AS[form]), tmp_path_factory.getbasetemp() / "damaged"
    data[where % len(data)] = byte
    path.write_bytes(data[: where % len(data)] if is_cut else data)
    with contextlib.suppress(RnnlmError):
        list(read_rows(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fine\ncaf\xe9\n", "line 2: this is not UTF-8"),
        ("ab\n".encode("utf-16-le"), "line 1: there is a NUL byte.*UTF-16"),
        (gzip.compress(b"word " * 1000, mtime=0)[:-9], "damaged or cut short"),
        (b"a\n" + b"b" * 300, "line 2: the line is over 100 characters"),
    ],
)
def test_unreadable_text_is_refused_with_its_line(content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", 6000 if b"bb" not in content else 4)
    monkeypatch.setattr(text_file, "MAX_LINE_CHARACTERS", 100)
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(RnnlmError, match=message):
        list(read_rows(tmp_path / "f"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<eps> 0\na 2\n", "no word has id 1"),
        ("<eps> 0\na 1\nb 1\n", "line 3: id 1 is listed twice"),
        ("<eps> 0\na 1\na 2\n", "line 3: the word 'a' is listed twice"),
        ("<eps> 0\na\n", "line 2: expected a word and its id"),
        ("<eps> 0\n\na 1 b\n2\n", "line 3: expected a word and its id"),
        ("\n<eps> 0\n\n \nb 0\n", "line 5: id 0 is listed twice"),
        ("a 0\n", "id 0 is not <eps>"),
    ],
)
def test_a_bad_symbol_table_is_refused(content, message, tmp_path):
    (tmp_path / "f").write_text(content)
    with pytest.raises(RnnlmError, match=message):
        read_symbols(tmp_path / "f")


def test_settings_are_parsed_and_never_executed(tmp_path):
    (tmp_path / "f").write_text(f'# about\nnum_epochs=4 # why\n--use-gpu=no; export cmd="$(touch {tmp_path}/ran) a"\n')
    assert list(read_settings(tmp_path / "f")) == [
        (2, "num_epochs", "4"),
        (3, "use_gpu", "no"),
        (3, "cmd", f"$(touch {tmp_path}/ran) a"),
    ]
    assert not (tmp_path / "ran").exists()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\n\r")))
def test_a_setting_survives_a_round_trip(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "settings"
    write_settings(path, {"cmd": value})
    assert list(read_settings(path)) == [(1, "cmd", value)]


@given(st.text(st.characters(categories=["Zs", "Zl", "Zp", "Cc", "Ll"], exclude_characters="\n")))
def test_a_blocks_quick_splitter_splits_on_ascii_white_space_only(line):
    expected = [word.decode() for word in line.encode().split()]
    assert text_file.Block("", 1, line).splitter()(line) == expected


def test_a_vocabulary_over_the_limit_is_refused_at_once(tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\na 20000001\n")
    with pytest.raises(RnnlmError, match="line 2: ids over 20,000,000"):
        read_symbols(tmp_path / "words.txt")


TABLES = {
    read_symbols: "<eps> 0\ncafé 2\n\na\t1 \n",
    read_sparse_rows: "0\n1\t0 1 3 0.5\n2\t4 -2e-3\n",
    lambda path: list(read_settings(path)): "a=1 # note\n--b-c='d e'\n",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("read", TABLES, ids=["symbols", "features", "settings"])
@settings(max_examples=30)
@given(where=st.integers(0, 40), removed=st.integers(0, 40), inserted=st.binary(max_size=2) | st.just(b"9" * 5000))
def test_a_damaged_table_gives_a_result_or_our_error(tmp_path_factory, read, where, removed, inserted):
    data, path = TABLES[read].encode(), tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(data[:where] + inserted + data[where + removed :])
    try:
        read(path)
    except RnnlmError as error:
        assert str(error).startswith(str(path))
