"""Exact scores of whole sentences, each from a fresh state, in bounded memory."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints
from rnnlm.egs.batching import like_length_groups
from rnnlm.formats.symbols import SpecialIds
from rnnlm.model.embedding import Embedding
from rnnlm.model.network import Network
from rnnlm.model.storage import Model
from rnnlm.text.splits import Split

_POSITIONS_AT_ONCE = 2048
_WORDS_AT_ONCE = 1024  # so that a block of scores stays in the cache between its product and its sum


@dataclass(frozen=True)
class Scores:
    """One value for each of `Split.targets`. The last two are zero unless normalising was asked for."""

    raw: Floats
    log_normalizers: Floats  # ln Z
    bounded_normalizers: Floats  # Z with exp(z) continued as 1 + z above 0, for Kaldi's logs


class Scorer:
    def __init__(self, model: Model, special: SpecialIds, device: torch.device) -> None:
        self._network = Network(model.nnet, device)
        self._vectors = Embedding(model.table, model.features, device).all_vectors()
        self._special = special

    @torch.inference_mode()
    def score(self, text: Split, normalize: bool) -> Scores:
        scores = np.zeros((3, len(text.targets)), np.float32)
        inputs, lengths = text.inputs(self._special.bos), text.lengths
        for group in like_length_groups(lengths, np.argsort(-lengths, kind="stable"), _POSITIONS_AT_ONCE):
            state, longest = self._network.initial_state(len(group)), lengths[group[0]]
            for start in range(0, longest, _POSITIONS_AT_ONCE):
                positions = np.arange(start, min(longest, start + _POSITIONS_AT_ONCE))[:, None]
                is_word = positions < lengths[group]
                at = text.offsets[group] + positions * is_word
                outputs, state = self._network.advance(self._embedded(inputs[at]), state)
                outputs, at = outputs[torch.as_tensor(is_word)], at[is_word]
                scores[0, at] = (outputs * self._embedded(text.targets[at])).sum(1).cpu().numpy()
                if normalize:
                    scores[1:, at] = self._normalizers(outputs).cpu().numpy()
        return Scores(*scores)

    def _embedded(self, words: Ints) -> Tensor:
        return self._vectors[torch.as_tensor(words)]

    def _normalizers(self, outputs: Tensor) -> Tensor:
        """[N, D] -> [2, N]. Like Kaldi's, the sums take in every id but 0."""
        log_sum, bounded_sum = outputs.new_full((len(outputs),), -torch.inf), outputs.new_zeros(len(outputs))
        for vectors in self._vectors[1:].split(_WORDS_AT_ONCE):
            scores = outputs @ vectors.T
            top = scores.amax(1)
            rows = (top > 0).nonzero()[:, 0]
            bounded = (scores[rows].clamp_max(0).exp() + scores[rows].relu()).sum(1)
            block = scores.sub_(top[:, None]).exp_().sum(1).log_().add_(top)
            log_sum = torch.logaddexp(log_sum, block)
            bounded_sum += block.exp().index_copy_(0, rows, bounded)
        return torch.stack([log_sum, bounded_sum])
