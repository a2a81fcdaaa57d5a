"""Choosing the device, and setting torch up for a job."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def choose_device(may_use_gpu: bool, job: int = 1) -> torch.device:
    """Jobs take the visible GPUs in turn."""
    if may_use_gpu and torch.cuda.is_available():
        return torch.device("cuda", (job - 1) % torch.cuda.device_count())
    return torch.device("cpu")


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return f"cpu ({torch.get_num_threads()} threads)"


def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and every step pays for the page faults again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


@contextmanager
def job_settings(threads: int) -> Iterator[None]:
    _keep_freed_memory()
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
