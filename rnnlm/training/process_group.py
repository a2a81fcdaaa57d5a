"""The processes that share each minibatch of one job. Without torchrun there is only this one."""

from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from rnnlm.launch.torchrun import is_in_team


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    parts_each: int = 1  # of a minibatch, which a process takes one after another

    @classmethod
    def current(cls, parts_each: int) -> "ProcessGroup":
        """A process group that the caller of our API made for purposes of its own is no team."""
        if is_in_team():
            return cls(distributed.get_rank(), distributed.get_world_size(), parts_each)
        return cls(parts_each=parts_each)

    def my_rows(self, num_rows: int) -> list[slice]:
        """Some may be empty."""
        count, first = self.size * self.parts_each, self.rank * self.parts_each
        return [
            slice(part * num_rows // count, (part + 1) * num_rows // count)
            for part in range(first, first + self.parts_each)
        ]

    def add_up(self, tensors: list[Tensor]) -> None:
        """Replace each by its sum over the processes, in one exchange."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(joined)
            for tensor, total in zip(tensors, joined.split([tensor.numel() for tensor in tensors])):
                tensor.copy_(total.view_as(tensor))

    def gathered(self, rows: Tensor) -> Tensor:
        """[N, D], with an N of its own in each process -> all of their rows."""
        if self.size == 1:
            return rows
        counts = torch.zeros(self.size, dtype=torch.int64)
        counts[self.rank] = len(rows)
        distributed.all_reduce(counts)
        padded = torch.nn.functional.pad(rows, (0, 0, 0, int(counts.max()) - len(rows)))
        of_ranks = [torch.empty_like(padded) for _ in range(self.size)]
        distributed.all_gather(of_ranks, padded)
        return torch.cat([some[:count] for some, count in zip(of_ranks, counts.tolist())])
