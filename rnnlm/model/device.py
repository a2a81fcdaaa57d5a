"""Choosing the device, and torch's settings. Those are global, so each holds only while our own work runs."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch

from rnnlm.errors import RnnlmError

_PRECISION_LOCK = threading.RLock()  # The flags are the whole process's, so threads take turns on a GPU.


def choose_device(may_use_gpu: bool, turn: int = 0) -> torch.device:
    """Workers take the visible GPUs in turn. One that is full, locked by another process or too old is an error."""
    if not may_use_gpu or not torch.cuda.is_available():
        return torch.device("cpu")
    # cuBLAS reads this once, at its first use, and --deterministic needs it to be the same in every process.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    device = torch.device("cuda", turn % torch.cuda.device_count())
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        remedy = "choose another with CUDA_VISIBLE_DEVICES"
        if "no kernel image" in reason:  # Builds for CUDA 13 lack Volta and older.
            remedy = "install torch's build for CUDA 12.6"
        raise RnnlmError(
            f"the GPU {device} is visible but cannot be used ({reason}); {remedy}, or give --use-gpu false."
        ) from None
    return device


def half_type(device: torch.device) -> torch.dtype | None:
    if device.type != "cuda":
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Always a copy: torch aligns its own memory, and MKL's rounding can depend on the alignment.

    From pinned memory a GPU takes it in the background.
    """
    if device.type == "cuda":
        return torch.as_tensor(array).pin_memory().to(device, non_blocking=True)
    return torch.tensor(array, device=device)


def describe_device(device: torch.device, threads: int) -> str:
    if device.type == "cuda":
        return f"{device} ({torch.cuda.get_device_name(device)})"
    return "cpu (1 thread)" if threads == 1 else f"cpu ({threads} threads)"


@contextmanager
def scoring_settings(device: torch.device) -> Iterator[None]:
    """On a GPU: whole float32 products, so that scores are Kaldi's."""
    if device.type != "cuda":
        yield
        return
    with _on_gpu(device, matmul_precision="ieee", remedy_if_full="free some of its memory"):
        yield


@contextmanager
def training_settings(device: torch.device, deterministic: bool) -> Iterator[None]:
    """On a GPU: TensorFloat-32 products, and if asked only kernels that add up in a fixed order, as a CPU's all do."""
    if device.type != "cuda":
        yield
        return
    with (
        _deterministic_kernels() if deterministic else nullcontext(),
        _on_gpu(device, matmul_precision="tf32", remedy_if_full="raise --grad-accum"),
    ):
        yield


@contextmanager
def _deterministic_kernels() -> Iterator[None]:
    """Setting this imports torch's compiler, which takes seconds."""
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was_deterministic, warn_only=only_warned)


@contextmanager
def _on_gpu(device: torch.device, matmul_precision: str, remedy_if_full: str) -> Iterator[None]:
    # torch's type stubs lack the last two. By default they round to 10 bits, and torch raises if they differ.
    flags = torch.backends.cuda.matmul, *(getattr(torch.backends.cudnn, name) for name in ("rnn", "conv"))
    with _PRECISION_LOCK:
        previous = [flag.fp32_precision for flag in flags]
        for flag, precision in zip(flags, (matmul_precision, "ieee", "ieee")):
            flag.fp32_precision = precision
        try:
            with torch.cuda.device(device):
                yield
        except torch.OutOfMemoryError:
            raise RnnlmError(
                f"the GPU {device} ran out of memory; {remedy_if_full}, or give --use-gpu false."
            ) from None
        finally:
            for flag, precision in zip(flags, previous):
                flag.fp32_precision = precision
