import bz2
import errno
import fcntl
import gzip
import lzma
import os
import stat
from pathlib import Path

import pytest

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_file, write_lines, write_link
from rnnlm.formats.files.encoding import from_bytes
from rnnlm.formats.files.output import check_outputs, open_output, write_output_lines
from rnnlm.formats.files.text import read_rows

LINES, CONTENT = ["café", "b"], "café\nb\n".encode()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_link_is_written_through_and_the_file_keeps_its_mode():
    Path("file").write_text("old")
    Path("file").chmod(0o640)
    Path("link").symlink_to("file")
    Path("dangling").symlink_to("sub/new")
    for name in ("link", "dangling"):
        write_output_lines(Path(name), LINES)
        assert Path(name).is_symlink() and Path(name).read_bytes() == CONTENT
    assert stat.S_IMODE(Path("file").stat().st_mode) == 0o640


def test_a_pipe_gets_the_output_and_stays_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        check_outputs([Path("pipe")], [])
        write_output_lines(Path("pipe"), LINES)
        assert reader.read() == CONTENT and Path("pipe").is_fifo()


def test_a_dash_is_standard_output(capfdbinary):
    write_output_lines(Path("-"), LINES)
    assert capfdbinary.readouterr().out == CONTENT and not list(Path().iterdir())


def test_a_descriptor_that_the_shell_opened_for_appending_keeps_its_lines():
    Path("log").write_bytes(b"earlier\n")
    with Path("log").open("ab") as log:
        write_output_lines(Path(f"/dev/fd/{log.fileno()}"), LINES)
    assert Path("log").read_bytes() == b"earlier\n" + CONTENT


def test_the_name_chooses_the_compression():
    for suffix in (".gz", ".xz", ".bz2", ".zst"):
        write_output_lines(Path(f"out{suffix}"), LINES)
        assert list(read_rows(Path(f"out{suffix}"))) == [(1, ["café"]), (2, ["b"])]
    # Our reader goes by the content, so it would take any compression under any name.
    for name, library in (("out.gz", gzip), ("out.xz", lzma), ("out.bz2", bz2)):
        assert library.decompress(Path(name).read_bytes()) == CONTENT
    assert Path("out.zst").read_bytes().startswith(b"\x28\xb5\x2f\xfd")  # Zstandard's magic number


@pytest.mark.parametrize("name", ["in", "./folder/../in", "symbolic", "hard"])
def test_an_input_is_refused_as_the_output_under_any_name(name):
    Path("in").write_text("precious")
    Path("folder").mkdir()
    Path("symbolic").symlink_to("in")
    Path("hard").hardlink_to("in")
    with pytest.raises(RnnlmError, match="would overwrite an input, in;"):
        check_outputs([Path(name)], [None, Path("in")])


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["."], "is a folder"),
        (["file/out"], "not a folder"),
        (["a", "./a"], "two outputs"),
        (["loop"], "back to itself"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_work(outputs, message):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(RnnlmError, match=message):
        check_outputs(map(Path, outputs), [])


@pytest.mark.parametrize("opened", [atomic_file, open_output])
def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(opened):
    Path("f").write_text("old")
    with pytest.raises(RnnlmError, match="No space left"), opened(Path("f")) as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"f": "old"}


@pytest.mark.parametrize("name", [b"caf\xe9", b"n" * 255, ("語" * 85).encode()])
def test_any_name_that_the_file_system_takes_can_be_written(name):
    write_output_lines(Path(from_bytes(name)), [from_bytes(name)])
    assert [(os.fsencode(path), path.read_bytes()) for path in Path().iterdir()] == [(name, name + b"\n")]


def test_files_are_written_under_the_rules_of_windows(monkeypatch):
    def sync_only_if_writable(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")

    def refuse_link(*arguments):
        raise OSError(errno.EPERM, "A required privilege is not held by the client")

    monkeypatch.setattr(os, "fsync", sync_only_if_writable)
    monkeypatch.setattr(os, "symlink", refuse_link)
    write_lines(Path("4.raw"), LINES)
    write_link(Path("final.raw"), "4.raw")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"4.raw": CONTENT, "final.raw": CONTENT}
