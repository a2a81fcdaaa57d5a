"""The processes that share each minibatch of one job. Without torchrun there is only this one."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, distributed

from rnnlm.launch.torchrun import tensor_group


def even_slices(whole: slice, count: int) -> list[slice]:
    """`whole` in so many parts, or fewer if it is too short."""
    bounds = [whole.start + part * (whole.stop - whole.start) // count for part in range(count + 1)]
    return [slice(start, end) for start, end in pairwise(bounds) if start < end]


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    parts_each: int = 1  # of a minibatch, which a process takes one after another

    @classmethod
    def current(cls, parts_each: int, is_divisible: bool) -> "ProcessGroup":
        if not is_divisible or tensor_group() is None:
            return cls(parts_each=parts_each)
        return cls(distributed.get_rank(), distributed.get_world_size(), parts_each)

    @property
    def num_parts(self) -> int:
        return self.size * self.parts_each

    def own_rows(self, num_rows: int) -> list[slice]:
        """This process's parts of a minibatch. If that has few rows, there may be none."""
        own = slice(self.rank * num_rows // self.size, (self.rank + 1) * num_rows // self.size)
        return even_slices(own, self.parts_each)

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each by its sum over the processes, in one exchange."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(joined, group=tensor_group())
            for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors])):
                tensor.copy_(total.view_as(tensor))

    def gathered(self, rows: Tensor) -> Tensor:
        """[N, D], with an N of its own in each process -> all of their rows."""
        if self.size == 1:
            return rows
        counts = torch.zeros(self.size, dtype=torch.int64)
        counts[self.rank] = len(rows)
        distributed.all_reduce(counts, group=tensor_group())
        padded = torch.nn.functional.pad(rows, (0, 0, 0, int(counts.max()) - len(rows)))
        of_ranks = [torch.empty_like(padded) for _ in range(self.size)]
        distributed.all_gather(of_ranks, padded, group=tensor_group())
        return torch.cat([some[:count] for some, count in zip(of_ranks, counts.tolist())])
