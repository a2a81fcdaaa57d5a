import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnnlm.errors import RnnlmError
from rnnlm.formats.files import text as text_file
from rnnlm.formats.kaldi.number_rows import read_number_rows

IDS = st.integers(0, 10**9).map(str) | st.just("007")
NUMBERS = IDS | st.sampled_from(["1.0", "-2", "+3", "2e-3"])


@given(
    st.lists(st.lists(IDS, max_size=4), max_size=6) | st.lists(st.lists(NUMBERS, max_size=4), max_size=6),
    st.sampled_from([" ", "\t", " \t "]),
    st.sampled_from([5, 1000]),
)
def test_rows_are_what_python_reads(tmp_path_factory, lines, blank, block_size):
    path = tmp_path_factory.getbasetemp() / "numbers"
    path.write_text("".join(f"{blank.join(fields)}{blank}\n" for fields in lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_file, "BLOCK_CHARACTERS", block_size)
        rows = read_number_rows(path)
    filled = {number: list(map(float, fields)) for number, fields in enumerate(lines, 1) if fields}
    assert rows.lines.tolist() == list(filled)
    assert rows.heads.tolist() == [row[0] for row in filled.values()]
    assert rows.lengths.tolist() == [len(row) - 1 for row in filled.values()]
    assert rows.tails.tolist() == [number for row in filled.values() for number in row[1:]]


def test_a_huge_id_does_not_wrap_round_to_a_small_one(tmp_path):
    (tmp_path / "numbers").write_text(f"1 {2**64 + 5} {2**32 + 5}\n")
    assert read_number_rows(tmp_path / "numbers").tails.min() == 2**32 + 5


@pytest.mark.parametrize("line", ["x 1", "1 2 x", "1 2x 3", "1 nan", "1 2,3", "1 \N{SUPERSCRIPT TWO}"])
def test_anything_else_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "numbers").write_text(f"1 2\n\n{line}\n3 4\n")
    with pytest.raises(RnnlmError, match="line 3: expected only numbers"):
        read_number_rows(tmp_path / "numbers")
