import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnnlm.errors import RnnlmError
from rnnlm.formats import text_file
from rnnlm.formats.settings import read_settings, write_settings
from rnnlm.formats.symbols import read_symbols
from rnnlm.formats.text_file import read_rows

CLEAN = "a b\ncafé x\u00a0y \u2028\nlast\n"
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
}


@pytest.mark.parametrize("block_size", [1, 1000])
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(form, block_size, tmp_path, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_CHARACTERS", block_size)
    (tmp_path / "f").write_bytes(SAVED_AS[form])
    assert list(read_rows(tmp_path / "f")) == [(1, ["a", "b"]), (2, ["café", "x\u00a0y", "\u2028"]), (3, ["last"])]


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
