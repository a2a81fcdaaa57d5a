"""Choosing the device, and setting torch up for a job."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(may_use_gpu: bool, turn: int = 0) -> torch.device:
    """Jobs take the visible GPUs in turn."""
    if may_use_gpu and torch.cuda.is_available():
        # By default cuDNN rounds to 10 bits, and scores would then not be Kaldi's.
        torch.backends.cudnn.rnn.fp32_precision = "ieee"  # type: ignore[attr-defined]
        return torch.device("cuda", turn % torch.cuda.device_count())
    return torch.device("cpu")


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Always a copy: torch aligns its own memory, and MKL's rounding can depend on the alignment.

    From pinned memory a GPU takes it in the background.
    """
    if device.type == "cuda":
        return torch.as_tensor(array).pin_memory().to(device, non_blocking=True)
    return torch.tensor(array, device=device)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)})"


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and every step pays for the page faults again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@contextmanager
def job_settings(threads: int) -> Iterator[None]:
    keep_freed_memory()
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous)


@contextmanager
def training_settings(device: torch.device, deterministic: bool) -> Iterator[None]:
    """On a GPU: TensorFloat-32 products, and if asked only kernels that add up in a fixed order, as a CPU's all do."""
    if device.type != "cuda":
        yield
        return
    previous = torch.backends.cuda.matmul.fp32_precision, torch.are_deterministic_algorithms_enabled()
    if deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    torch.use_deterministic_algorithms(deterministic, warn_only=True)
    try:
        with torch.cuda.device(device):
            yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = previous[0]
        torch.use_deterministic_algorithms(previous[1])
