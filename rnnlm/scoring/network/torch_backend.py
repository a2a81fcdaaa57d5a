"""The `Backend` of a GPU. Arrays come and go as NumPy's; only the weights stay on the device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.kaldi.nnet3 import Nnet
from rnnlm.model.device import scoring_settings
from rnnlm.model.nnet3.network import Network

_SCORES_AT_ONCE = 1 << 26


class TorchBackend:
    def __init__(self, nnet: Nnet, vectors: Floats, device: torch.device) -> None:
        self._device = device
        with scoring_settings(device):
            self._network = Network(nnet, device)
            self._vectors = self._on_device(vectors)

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with scoring_settings(self._device), torch.inference_mode(), torch.autocast(self._device.type, enabled=False):
            yield

    def _on_device(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)

    def map(self, function: Callable[[Ints], int], groups: Sequence[Ints]) -> Iterator[int]:
        return map(function, groups)

    def initial_state(self, rows: int) -> Floats:
        with self._computing():
            return self._network.initial_state(rows).cpu().numpy()

    def advance(self, ids: Ints, state: Floats) -> tuple[Floats, Floats]:
        with self._computing():
            outputs, following = self._network.advance(self._vectors[self._on_device(ids)], self._on_device(state))
            return outputs.cpu().numpy(), following.cpu().numpy()

    def step(self, index: int, state: Floats) -> tuple[Floats, Floats]:
        outputs, following = self.advance(np.array([[index]]), state)
        return outputs[0, 0], following

    def all_scores(self, outputs: Floats) -> Floats:
        with self._computing():
            return (self._on_device(outputs) @ self._vectors.T).cpu().numpy()

    def _blocks(self, outputs: Floats) -> Iterator[Tensor]:
        """[N, D] -> the [N, k] scores of some words at a time."""
        on_device = self._on_device(outputs)
        words_at_once = max(1, _SCORES_AT_ONCE // max(1, len(outputs)))
        for vectors in self._vectors[1:].split(words_at_once):
            yield on_device @ vectors.T

    def normalizers(self, outputs: Floats, bounded: bool) -> tuple[Floats, Floats]:
        with self._computing():
            sums, bounded_sums = torch.zeros(2, len(outputs), dtype=torch.float64, device=self._device)
            for scores in self._blocks(outputs):
                terms = scores.exp()  # not exp2, which CUDA would have to compile at run time
                sums += terms.sum(1)
                if bounded:
                    bounded_sums += torch.where(scores > 0, 1 + scores, terms).sum(1)
            return sums.cpu().numpy(), bounded_sums.cpu().numpy()

    def count_above(self, outputs: Floats, thresholds: Floats) -> Floats:
        with self._computing():
            limits = self._on_device(thresholds)[:, None]
            counts = [(scores > limits).sum(1) for scores in self._blocks(outputs)]
            return torch.stack(counts).sum(0).double().cpu().numpy()
