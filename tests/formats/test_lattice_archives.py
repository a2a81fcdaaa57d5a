import contextlib
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.lattice_writer import lattice_bytes
from rnnlm.formats.kaldi.lattices import FINAL, Arc, Lattice, read_lattices
from rnnlm.rescoring.lattices.paths import best_paths, sort_lattice

ARCHIVES = ["in.ark", "in.txt", "in.noncompact.ark", "in.noncompact.txt", "decode/lat.1.gz"]
COSTS = st.integers(-400, 400).map(lambda quarters: quarters / 4)
ALIGNMENTS = st.lists(st.integers(1, 9999), max_size=3).map(
    lambda ids: b"".join(one.to_bytes(4, "little") for one in ids)
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("archives") / "archive"

    def lattices_in(content):
        path.write_bytes(content)
        return list(read_lattices(path))

    return lattices_in


@st.composite
def lattices(draw):
    size, arcs = draw(st.integers(1, 5)), []
    for state in range(size):
        for target in draw(st.lists(st.integers(0, size - 1), max_size=2)):
            arcs.append(Arc(state, target, draw(st.integers(0, 99)), draw(COSTS), draw(COSTS), draw(ALIGNMENTS)))
        arcs.append(Arc(state, FINAL, 0, draw(COSTS), draw(COSTS), draw(ALIGNMENTS)))
    return Lattice.of(draw(st.sampled_from(["u", "é-1", "caf\udce9"])), 0, arcs)


@settings(max_examples=40)
@given(st.lists(st.tuples(lattices(), st.booleans()), max_size=3))
def test_what_is_written_is_read_again(read, entries):
    again = read(b"".join(lattice_bytes(lattice, binary) for lattice, binary in entries))
    assert [(one.key, sorted(one.arcs())) for one in again] == [(one.key, sorted(one.arcs())) for one, _ in entries]


@pytest.mark.parametrize("name", ARCHIVES)
@settings(max_examples=60)
@given(where=st.integers(0, 10**6), removed=st.sampled_from([0, 1, 2, 4, 10**6]), inserted=st.binary(max_size=4))
def test_a_changed_or_cut_archive_gives_a_result_or_our_error(golden, read, name, where, removed, inserted):
    content = (golden / "lattice" / name).read_bytes()
    where = where * 7919 % len(content)
    with contextlib.suppress(RnnlmError):
        for lattice in read(content[:where] + inserted + content[where + removed :]):
            costs = [path.graph + 0.1 * path.acoustic for path in best_paths(sort_lattice(lattice), 0.1, 3)]
            assert costs == pytest.approx(sorted(costs))


def test_a_lattice_that_is_cut_short_is_never_taken_for_a_whole_one(read):
    whole = b"u\n0 1 5 1,10,\n0 2 6 1,10,\n1 2,0,\n2 3 7 1,10,\n3 1,0,\n"
    (expected,) = read(whole + b"\n")
    for form in (whole, b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n")):
        assert [(one.key, list(one.arcs())) for one in read(form)] == [("u", list(expected.arcs()))]
    for content in (whole, lattice_bytes(expected, binary=True)):
        for size in range(1, len(content)):
            with pytest.raises(RnnlmError, match="cut short or damaged"):
                read(content[:size])


def test_memory_follows_the_arcs_and_not_the_numbers_of_the_states(read):
    (lattice,) = read(b"u\n2000000000 7 5\n7\n\n")
    assert lattice.num_states == 3 and best_paths(sort_lattice(lattice), 0.1, 1)[0].words == (5,)


def test_the_best_paths_of_a_long_lattice_take_memory_in_proportion():
    def peak_bytes(length):
        arcs = [Arc(state, state + 1, word, graph=word * (state + 1)) for state in range(length) for word in (1, 2, 3)]
        graph = sort_lattice(Lattice.of("u", 0, [*arcs, Arc(length, FINAL)]))
        tracemalloc.start()
        paths = best_paths(graph, 0.1, 2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert [path.words for path in paths] == [(1,) * length, (2,) + (1,) * (length - 1)]
        return peak

    assert peak_bytes(2000) < 20 * peak_bytes(200)
