"""Compiling the C files of this folder for this processor, once, and calling them."""

import ctypes
import functools
import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_path

_log = logging.getLogger(__name__)
_FOLDER = Path(__file__).parent
_FLAGS = ["-O3", "-shared", "-fPIC", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math", "-mtune=haswell"]
_NO_CACHE = OSError, RnnlmError, RuntimeError  # the last if the user has no home folder
# The flags for each set of instructions, by Linux's name for it, the best first.
INSTRUCTION_SETS = {
    "avx512_vnni": ["-mfma", "-mavx512vnni", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"],
    "avx_vnni": ["-mfma", "-mavx2", "-mavxvnni"],
    "avx2": ["-mfma", "-mavx2"],
}

_library: ctypes.CDLL | None = None


def usable_instruction_sets() -> list[str]:
    """Only Linux tells them in this way. The kernels have not been tried elsewhere."""
    with suppress(OSError), Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        flags = next((line.split() for line in lines if line.startswith("flags")), [])
        return [name for name in INSTRUCTION_SETS if name in flags]
    return []


def _cached_path(instruction_set: str) -> Path:
    """Its name tells all that it was made from, since machines and versions may share the folder."""
    sources = [path.read_bytes() for path in sorted(_FOLDER.glob("*.[ch]"))]
    recipe = repr([_FLAGS, INSTRUCTION_SETS[instruction_set], platform.libc_ver(), sources])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "rnnlm-kit" / f"kernels-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.so"


def compiled(instruction_set: str) -> ctypes.CDLL:
    """From the cache, where it is put first if need be."""
    with suppress(*_NO_CACHE):
        return ctypes.CDLL(str(_cached_path(instruction_set)))
    with tempfile.TemporaryDirectory() as folder:
        built, compiler = Path(folder) / "kernels.so", shlex.split(os.environ.get("CC") or "cc")
        arguments = *_FLAGS, *INSTRUCTION_SETS[instruction_set], *sorted(_FOLDER.glob("*.c")), "-lm", "-o", built
        subprocess.run([*compiler, *map(str, arguments)], check=True, capture_output=True)
        with suppress(*_NO_CACHE):
            with atomic_path(_cached_path(instruction_set)) as partial:
                shutil.copy(built, partial)
            return ctypes.CDLL(str(_cached_path(instruction_set)))
        return ctypes.CDLL(str(built))


@functools.cache
def _best_library(may_compile: bool) -> ctypes.CDLL | None:
    instruction_sets = usable_instruction_sets()
    for instruction_set in instruction_sets:  # An old compiler may not know the best.
        with suppress(*_NO_CACHE, ValueError, subprocess.CalledProcessError):
            return compiled(instruction_set) if may_compile else ctypes.CDLL(str(_cached_path(instruction_set)))
    if instruction_sets and may_compile:
        _log.warning("no working C compiler was found, so training is slower; install gcc, or name one in $CC.")
    return None


def load(may_compile: bool) -> bool:
    """Whether kernels can now be called."""
    global _library
    if may_compile or _library is None:  # What is at hand may be for lesser instructions than this processor's.
        _library = _best_library(may_compile) or _library
    return _library is not None


class _Matrix(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p)] + [(name, ctypes.c_long) for name in ("rows", "cols", "down", "across")]


Argument = np.ndarray | _Matrix | int | float | None


def in_any_order(array: np.ndarray) -> _Matrix:
    """For a factor of a product, which may be a transposed view. Other matrices' rows must be unbroken."""
    (rows, cols), (down, across) = array.shape, array.strides
    if array.dtype != np.float32:
        raise TypeError(f"no kernel takes a matrix of {array.dtype}")
    return _Matrix(array.ctypes.data, rows, cols, down // 4, across // 4 if cols > 1 else 1)


def _c_value(value: Argument) -> object:
    if isinstance(value, np.ndarray):
        if value.size > 1 and value.shape[-1] > 1 and value.strides[-1] != value.itemsize:
            raise TypeError(f"no kernel takes an array with strides {value.strides}")
        is_vector = value.ndim == 1 and value.dtype in (np.int64, np.float32)
        return ctypes.c_void_p(value.ctypes.data) if is_vector else in_any_order(value)
    if isinstance(value, int):
        return ctypes.c_long(value)
    return ctypes.c_float(value) if isinstance(value, float) else value or _Matrix()


def call(kernel: str, *arguments: Argument) -> None:
    """A matrix is passed as a `Matrix`, None as `ZEROS`, and a vector as a pointer. Other threads run meanwhile.

    Callers keep to NumPy between calls: each of torch's operations, even a view, would hand over Python's lock.
    """
    getattr(_library, kernel)(*map(_c_value, arguments))


def new_matrix(rows: int, cols: int) -> np.ndarray:
    return np.empty((rows, cols), np.float32)
