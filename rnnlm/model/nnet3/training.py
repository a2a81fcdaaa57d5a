"""Training mode: dropout's masks, and what the update needs from a forward and a backward pass."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

Moments = tuple[int, Tensor, Tensor]  # the number of some rows, their mean and their variance
BatchMoments = dict[str, list[Moments]]  # by component, of each part of the minibatch
Calls = list[tuple[Tensor, Tensor]]  # a component's [T, B, dim] input and output derivative, each time that it ran

_SMALLEST_POOL = 1 << 20


@functools.lru_cache(maxsize=16)
def _mask_pool(size: int, proportion: float, dtype: torch.dtype) -> Tensor:
    """A CPU draws numbers one at a time, so there a mask is a stretch of this, from a random place."""
    draws = torch.rand(size, generator=torch.Generator().manual_seed(0))
    return draws.ge_(proportion).div_(1 - proportion).to(dtype)


@dataclass
class Training:
    """Puts a forward pass into training mode. It serves one thread."""

    generator: torch.Generator
    device: torch.device
    dropout: float = 0.0
    word_dropout: float = 0.0
    recurrent_dropout: float = 0.0
    uses_kernels: bool = False  # our own, in place of torch's
    # Kaldi's method only: `backward` fills in the calls of the components listed. This also turns on Kaldi's changes
    # to the backward pass, whose thresholds suit only its objective.
    calls: dict[str, Calls] | None = None
    batch_moments: BatchMoments = field(default_factory=dict)
    position: int = 0  # of the first of the T positions being computed
    share: tuple[slice, int] | None = None  # if only some rows of a minibatch are computed: which, and of how many
    _traced: list[tuple[Calls, Tensor, Tensor]] = field(default_factory=list)  # with each input and output

    @property
    def is_traced(self) -> bool:
        return self.calls is not None

    def for_rows(self, rows: slice, num_rows: int) -> "Training":
        """For a part of the minibatch. Its rows get the masks that they would get in the whole."""
        if rows == slice(0, num_rows):
            return self
        return replace(
            self,
            generator=self.generator.clone_state(),
            calls=None if self.calls is None else {name: [] for name in self.calls},
            batch_moments={},
            share=(rows, num_rows),
            _traced=[],
        )

    def collect(self, parts: Sequence["Training"]) -> None:
        """Go on as if the passes of those from `for_rows` had been its own."""
        if parts[0] is self:
            return
        self.generator.set_state(parts[0].generator.get_state())
        self.batch_moments = {
            name: [one for part in parts for one in part.batch_moments[name]] for name in parts[0].batch_moments
        }
        for name, calls in (self.calls or {}).items():
            calls += [call for part in parts if part.calls for call in part.calls[name]]

    def trace(self, component: str, x: Tensor, y: Tensor) -> None:
        if self.calls is not None and component in self.calls:
            self._traced.append((self.calls[component], x.detach(), y.requires_grad_()))

    def backward(self, loss: Tensor, tensors: list[Tensor]) -> list[Tensor]:
        """The gradients of the `tensors`. Nothing is added to their own, which other threads may share."""
        traced, self._traced = self._traced, []
        gradients = torch.autograd.grad(loss, tensors + [y for _, _, y in traced], materialize_grads=True)
        for (calls, x, _), derivative in zip(traced, gradients[len(tensors) :]):
            calls.append((x, derivative))
        return list(gradients[: len(tensors)])

    def uniform(self, *shape: int) -> Tensor:
        """From [0, 1). Two dimensions mean a matrix of weights, and more mean [T, B, ...]."""
        return self._own_rows(torch.rand(self._whole(shape), generator=self.generator, device=self.device))

    def drop(self, x: Tensor, proportion: float | None = None, mask_shape: tuple[int, ...] | None = None) -> Tensor:
        """Dropout, by default of the proportion `dropout`, and with a draw for each element."""
        if proportion is None:
            proportion = self.dropout
        if not proportion:
            return x
        return x * self.mask(mask_shape or x.shape, proportion, x.dtype)

    def mask(self, shape: tuple[int, ...], proportion: float, dtype: torch.dtype = torch.float32) -> Tensor:
        """What dropout multiplies by. It must not be changed."""
        if self.device.type != "cpu":
            return self.uniform(*shape).ge_(proportion).div_(1 - proportion)
        whole = self._whole(shape)
        size = math.prod(whole)
        pool = _mask_pool(max(_SMALLEST_POOL, 2 << size.bit_length()), proportion, dtype)
        start = int(torch.randint(len(pool) - size, (), generator=self.generator))
        return self._own_rows(pool[start : start + size].view(whole))

    def _whole(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape if self.share is None or len(shape) == 2 else (shape[0], self.share[1], *shape[2:])

    def _own_rows(self, whole: Tensor) -> Tensor:
        return whole if self.share is None or whole.ndim == 2 else whole[:, self.share[0]]
