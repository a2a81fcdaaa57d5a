"""The arithmetic of scoring: with NumPy on a CPU, and with torch on a GPU."""

import ctypes
import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.scoring.network.numpy_backend import NumpyBackend


class Backend(Protocol):
    """It holds a network and V word vectors. Like Kaldi's, its sums over words take in every id but 0."""

    def map(self, function: Callable[[Ints], int], groups: Sequence[Ints]) -> Iterator[int]:
        """Call the function on each group of sentences, on several threads if that is quicker."""

    def initial_state(self, rows: int) -> Floats:
        """[B, S] before a sentence."""

    def advance(self, ids: Ints, state: Floats) -> tuple[Floats, Floats]:
        """[T, B] ids and a [B, S] state -> [T, B, D] outputs and the state after the last position."""

    def step(self, index: int, state: Floats) -> tuple[Floats, Floats]:
        """One id and a [1, S] state -> the [D] output and the next state."""

    def all_scores(self, outputs: Floats) -> Floats:
        """[N, D] -> the [N, V] raw scores."""

    def normalizers(self, outputs: Floats, bounded: bool) -> tuple[Floats, Floats]:
        """[N, D] -> [N] Z, the sum of exp(raw score), which may overflow; and Kaldi's bounded Z, or else zeros."""

    def count_above(self, outputs: Floats, thresholds: Floats) -> Floats:
        """[N, D] and [N] -> [N] how many words have a raw score above the threshold."""


def has_cuda_device() -> bool:
    """Asks NVIDIA's driver, because importing torch to ask it would take seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def choose_backend(nnet: Nnet, vectors: Floats, use_gpu: bool) -> Backend:
    if use_gpu and has_cuda_device() and importlib.util.find_spec("torch"):
        from rnnlm.model.device import choose_device
        from rnnlm.scoring.network.torch_backend import TorchBackend

        device = choose_device(True)
        if device.type == "cuda":  # torch may have been built without CUDA
            return TorchBackend(nnet, vectors, device)
    return NumpyBackend(nnet, vectors)
