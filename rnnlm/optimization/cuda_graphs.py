"""Replaying a training step as a CUDA graph. Launching its small kernels takes longer than running them."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Generic, TypeVar

import torch

from rnnlm.optimization.batch import Batch

Result = TypeVar("Result")
_NUM_SIDE_STREAMS = 8


@functools.cache
def _stream(device: torch.device, number: int) -> torch.cuda.Stream:
    """All jobs of a process use the same few, since cuBLAS keeps a workspace for each. Number 0 captures."""
    return torch.cuda.Stream(device)


def run_side_by_side(tasks: Sequence[Callable[[], None]], device: torch.device) -> None:
    """Their kernels overlap. So no task may write what another reads, or free what it did not allocate."""
    main = torch.cuda.current_stream(device)
    streams = [_stream(device, 1 + number) for number in range(_NUM_SIDE_STREAMS)]
    for stream in streams:
        stream.wait_stream(main)
    for task, stream in zip(tasks, cycle(streams)):
        with torch.cuda.stream(stream):
            task()
    for stream in streams:
        main.wait_stream(stream)


@dataclass(frozen=True)
class _Capture(Generic[Result]):
    """A replay reads the tensors of `batch`, and writes those of `result`."""

    graph: torch.cuda.CUDAGraph
    batch: Batch
    result: Result


class GraphedStep(Generic[Result]):
    """Has a graph for each shape of minibatch. A result is valid until the next call.

    A replay runs no Python. So whatever else changes from step to step must be in tensors that are updated in place,
    and all batches must have one and the same lookup.
    """

    def __init__(self, generator: torch.Generator) -> None:
        self._generator = generator
        self._stream = _stream(generator.device, 0)
        self._shared_memory = torch.cuda.graph_pool_handle()
        self._shapes_seen: set[torch.Size] = set()
        self._captures: dict[torch.Size, _Capture[Result]] = {}

    def __call__(self, step: Callable[[Batch], Result], batch: Batch) -> Result:
        """`step` is always the same. Keeping it would make a cycle with its owner, which would hold GPU memory."""
        shape = batch.inputs.shape
        if shape not in self._shapes_seen:
            self._shapes_seen.add(shape)
            return self._warm_up(step, batch)
        if shape not in self._captures:
            self._captures[shape] = self._capture(step, batch)
        capture = self._captures[shape]
        for captured, new in zip(capture.batch.tensors, batch.tensors):
            captured.copy_(new)
        capture.graph.replay()
        return capture.result

    def _warm_up(self, step: Callable[[Batch], Result], batch: Batch) -> Result:
        """An ordinary step, in which the libraries and the optimiser make what they keep."""
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            result = step(batch)
        main.wait_stream(self._stream)
        return result

    def _capture(self, step: Callable[[Batch], Result], batch: Batch) -> _Capture[Result]:
        """Records the step's kernels without running them."""
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        # Meanwhile another thread goes on copying minibatches to the device.
        with torch.cuda.graph(graph, self._shared_memory, self._stream, capture_error_mode="thread_local"):
            result = step(batch)
        return _Capture(graph, batch, result)
