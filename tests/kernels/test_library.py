import subprocess

import numpy as np
import pytest
from support import RNNLM, metrics, shell

from rnnlm.kernels import library

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Stands in for `cc`, to save time. Gives the number of times that it has run."""
    script, calls = tmp_path / "compile", tmp_path / "calls"
    (tmp_path / "f").write_text("int f(void) { return 7; }")
    script.write_text(f'#!/bin/bash\necho >>{calls}\ncc -shared -xc {tmp_path}/f -o "${{@: -1}}"')
    script.chmod(0o755)
    monkeypatch.setenv("CC", str(script))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda: len(calls.read_text())


def test_each_source_and_instruction_set_is_compiled_once(compiler, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_FOLDER", tmp_path)
    for header, instruction_set, expected in ("a", "avx2", 1), ("a", "avx_vnni", 2), ("b", "avx2", 3), ("a", "avx2", 3):
        (tmp_path / "matrix.h").write_text(header)
        assert library.compiled(instruction_set).f() == 7 and compiler() == expected


@pytest.mark.parametrize("flags", library.INSTRUCTION_SETS.values(), ids=library.INSTRUCTION_SETS)
def test_the_kernels_draw_no_warning_for_any_instruction_set(flags):
    checks = "-fsyntax-only -Wall -Wextra -Wshadow -Werror"
    assert shell(f"cc {checks} {' '.join(library._FLAGS + flags)} {library._FOLDER}/*.c 2>&1") == ""


def test_a_damaged_cache_is_mended_and_an_unusable_one_is_done_without(compiler, tmp_path, monkeypatch):
    path = library._cached_path("avx2")
    path.parent.mkdir(parents=True)
    path.write_bytes(b"")
    assert library.compiled("avx2").f() == 7 and path.stat().st_size
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    assert library.compiled("avx2").f() == 7


def test_a_machine_without_a_compiler_says_so_once_and_continues_the_run(trained, tmp_path, monkeypatch):
    expected = metrics(trained)[-1]["dev_perplexity"]
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    result = subprocess.run([*RNNLM, "train", "--stage", "6", trained], capture_output=True, text=True, check=True)
    assert result.stderr.count("install gcc") == 1
    assert metrics(trained)[-1]["dev_perplexity"] == pytest.approx(expected, rel=0.01)


def test_scoring_compiles_nothing(compiler, trained_original, small_text, tmp_path):
    output = shell(f"{' '.join(RNNLM)} perplexity {trained_original} {small_text / 'dev.txt'} 2>&1")
    assert f"{metrics(trained_original)[-1]['dev_perplexity']:.2f}" in output and "gcc" not in output
    assert not (tmp_path / "calls").exists() and not (tmp_path / "cache").exists()


def test_arrays_that_a_kernel_would_misread_are_refused():
    sums = np.zeros(3, np.float32)
    for matrix in np.ones((2, 3)), np.ones((3, 2), np.float32).T:
        with pytest.raises(TypeError, match="no kernel takes"):
            library.call("column_squares", matrix, sums)
