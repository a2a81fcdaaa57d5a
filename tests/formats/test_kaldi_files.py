import contextlib
import re
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import DATA, shell

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.matrix import read_matrix, write_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet, write_nnet
from rnnlm.formats.kaldi.sampling_lm import read_sampling_lm, write_sampling_lm
from rnnlm.model.nnet3.network import Network

NETWORKS = sorted(path.parent for path in DATA.rglob("net.raw"))


@pytest.mark.parametrize("form", ["FM", "DM", "CM", "CM2", "CM3"])
def test_every_matrix_encoding_decodes_as_in_kaldi(form):
    expected = read_matrix(DATA / "formats" / (f"matrix.{form}.decoded.txt" if "C" in form else "matrix.txt"))
    assert expected.size == 60
    np.testing.assert_allclose(read_matrix(DATA / f"formats/matrix.{form}"), expected, atol=2e-6)


def test_a_written_matrix_has_kaldis_bytes(tmp_path):
    write_matrix(tmp_path / "m", read_matrix(DATA / "formats/matrix.FM"))
    assert (tmp_path / "m").read_bytes() == (DATA / "formats/matrix.FM").read_bytes()


@given(arrays("f4", array_shapes(min_dims=2, max_dims=2), elements=st.floats(width=32, allow_nan=False)))
def test_matrices_survive_a_round_trip(tmp_path_factory, matrix):
    path = tmp_path_factory.getbasetemp() / "matrix"
    write_matrix(path, matrix)
    np.testing.assert_array_equal(read_matrix(path), matrix)


@pytest.mark.parametrize("case", NETWORKS, ids=lambda case: case.name)
def test_kaldi_reads_what_we_write_as_the_same_network(kaldi, case, tmp_path):
    write_nnet(tmp_path / "net", read_nnet(case / "net.raw"))
    assert shell(f"nnet3-copy --binary=false {tmp_path}/net -") == shell(f"nnet3-copy --binary=false {case}/net.raw -")


def test_the_sampling_lm_is_rewritten_with_kaldis_bytes(golden, tmp_path):
    write_sampling_lm(tmp_path / "lm", read_sampling_lm(golden / "tdnn_lstm/exp/sampling.lm"))
    assert (tmp_path / "lm").read_bytes() == (golden / "tdnn_lstm/exp/sampling.lm").read_bytes()


def load_and_run(path):
    network = Network(read_nnet(path), torch.device("cpu"))
    assert network(torch.ones(3, 2, network.graph.dim)).shape == (3, 2, network.graph.dim)


READERS = {
    "layers/fast_lstmp_dropout/net.raw": load_and_run,
    "layers/old_layout/net.raw": load_and_run,
    "layers/batchnorm/net.txt": load_and_run,
    "layers/descriptors/net.txt": load_and_run,
    "formats/matrix.CM": read_matrix,
    "formats/matrix.FM": read_matrix,
    "formats/matrix.txt": read_matrix,
    "update/sampling.lm": read_sampling_lm,
}


@pytest.mark.parametrize("name", READERS)
@given(where=st.integers(0, 10**6), removed=st.integers(0, 4), inserted=st.binary(max_size=4))
def test_a_mutated_file_gives_our_error_and_no_other(tmp_path_factory, name, where, removed, inserted):
    data, path = (DATA / name).read_bytes(), tmp_path_factory.getbasetemp() / "mutated"
    where = where * 7919 % len(data)
    path.write_bytes(data[:where] + inserted + data[where + removed :])
    with contextlib.suppress(RnnlmError):
        READERS[name](path)


@pytest.mark.parametrize("name", [name for name in READERS if not name.endswith(".txt")])
def test_no_declared_size_makes_a_reader_allocate_much(name, tmp_path):
    data, read = (DATA / name).read_bytes(), read_nnet if name.endswith(".raw") else READERS[name]
    # A binary integer follows the byte 4, but for the two sizes of a compressed matrix.
    integers = [match.end() for match in re.finditer(rb"\x04(?=..\0\0)", data, re.DOTALL)][:25] or [13, 17]
    tracemalloc.start()
    try:
        for start in integers:
            (tmp_path / "f").write_bytes(data[:start] + b"\xff\xff\xff\x7f" + data[start + 4 :])
            with contextlib.suppress(RnnlmError):
                read(tmp_path / "f")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2_000_000 + 20 * len(data)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.98])
def test_a_truncated_file_is_refused_by_name(name, share, tmp_path):
    data = (DATA / name).read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(share * len(data))])
    with pytest.raises(RnnlmError, match=str(tmp_path / "cut")):
        READERS[name](tmp_path / "cut")


def test_a_huge_declared_size_is_refused_before_allocating(tmp_path):
    (tmp_path / "m").write_bytes(b"\0BFM " + b"\4\xff\xff\xff\x7f" * 2)
    with pytest.raises(RnnlmError, match="cut short"):
        read_matrix(tmp_path / "m")
