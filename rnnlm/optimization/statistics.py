"""What a job adds up as it trains."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rnnlm.formats.kaldi.job_log import Objective, progress_line
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.training import BatchMoments
from rnnlm.optimization.batch import Batch
from rnnlm.optimization.records import MIN_WORDS_FOR_PERPLEXITY

_SECONDS_BETWEEN_REPORTS = 1.0
_STEPS_BETWEEN_CHECKS = 64
_TIMES_WORSE_THAN_GUESSING = 10  # a job with such a perplexity has diverged


class ObjectiveTracker:
    """Sums the objective on the device, so that the host waits for the device only to check it or to log it."""

    def __init__(self, num_words: int, device: torch.device, log: Callable[[str], None]) -> None:
        self.words = 0  # so far
        self._num_words = num_words
        self._log = log
        self._steps = 0
        self._weight = 0.0
        self._sums = torch.zeros(3, dtype=torch.float64, device=device)
        self._reported = Objective()
        self._reported_at = time.monotonic()

    def add(self, batch: Batch, sums: Tensor) -> None:
        self._sums += sums
        self._steps += 1
        self._weight += batch.total_weight
        self.words += batch.num_words
        if self.words == self._num_words or time.monotonic() > self._reported_at + _SECONDS_BETWEEN_REPORTS:
            total = self.total()
            self._log(progress_line(self.words, self._num_words, total - self._reported))
            self._reported, self._reported_at = total, time.monotonic()

    def total(self) -> Objective:
        numerator, bounded_denominator, denominator = self._sums.tolist()
        return Objective(self._weight, numerator, bounded_denominator, denominator, self._steps)

    def should_give_up(self) -> bool:
        """It looks every so many steps, not seconds, since all processes of a group must stop at the same step."""
        return self._steps % _STEPS_BETWEEN_CHECKS == 0 and not self._sums.isfinite().all()

    def has_diverged(self, vocab_size: int) -> bool:
        perplexity = self.total().perplexity
        if not np.isfinite(perplexity):
            return True
        return self.words >= MIN_WORDS_FOR_PERPLEXITY and perplexity >= _TIMES_WORSE_THAN_GUESSING * vocab_size


class BatchNormStatistics:
    """In scoring, batch norm uses the mean and variance over the last job."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._sums: dict[str, Tensor] = {}  # [2, dim]: of the values, and of their squares

    def add(self, moments: BatchMoments) -> None:
        for name, parts in moments.items():
            for rows, mean, variance in parts:
                sums = rows * torch.stack([mean, variance + mean**2]).double()
                self._sums[name] = self._sums.get(name, 0) + sums
                self._counts[name] = self._counts.get(name, 0) + rows

    def store(self, network: Network) -> None:
        for name, count in self._counts.items():
            mean, mean_square = (self._sums[name] / count).cpu().numpy()
            fields = network.operations[name].fields
            fields["StatsMean"] = mean.astype(np.float32)
            fields["StatsVar"] = (mean_square - mean**2).astype(np.float32)
            fields["Count"] = float(count)
