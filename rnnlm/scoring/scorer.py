"""Exact scores, of whole sentences or a word at a time, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rnnlm.arrays import Floats, Ints
from rnnlm.batches.batching import like_length_groups
from rnnlm.formats.symbols import SpecialIds
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import Model
from rnnlm.scoring.stepper import States
from rnnlm.text.splits import Split

_POSITIONS_AT_ONCE = 2048
_SAFE_LOG_NORMALIZER = 60  # beyond this a sum of float32 exponentials may have overflowed or lost its terms
_WORDS_AT_ONCE = 512  # so that a block of scores stays in the cache between its product and its sum
_LONGEST_SHARED_PREFIX = 64


@dataclass(frozen=True)
class Scores:
    """One value for each of `Split.targets`. Those that were not asked for are zero."""

    raw: Floats
    log_normalizers: Floats  # ln Z
    bounded_normalizers: Floats  # Z with exp(z) continued as 1 + z above 0, for Kaldi's logs
    ranks: Floats  # how many words score higher than the target

    @property
    def normalized(self) -> Floats:
        return self.raw - self.log_normalizers


def _first_with_same_history(text: Split) -> Ints:
    """For each position, the first whose sentence begins in the same way up to there."""
    firsts, lengths = np.arange(len(text.targets)), text.lengths
    active, keys = np.arange(len(text)), np.zeros(len(text), np.int64)
    for position in range(_LONGEST_SHARED_PREFIX):
        _, first, history, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        at = text.offsets[active] + position
        firsts[at] = at[first[history]]
        goes_on = (counts[history] > 1) & (lengths[active] > position + 1)
        if not goes_on.any():
            break
        active, keys = active[goes_on], (history << 32 | text.targets[at])[goes_on]
    return firsts


class Scorer:
    def __init__(self, model: Model, special: SpecialIds, device: torch.device) -> None:
        self._network = Network(model.nnet, device)
        self._vectors = Embedding(model.table, model.features, device).all_vectors()
        self._special = special

    @torch.inference_mode()
    def score(
        self,
        text: Split,
        normalize: bool,
        bounded: bool = False,
        ranks: bool = False,
        on_progress: Callable[[int], None] = lambda words: None,
    ) -> Scores:
        scores, done = np.zeros((4, len(text.targets)), np.float32), 0
        # Z costs far more than the network, and is the same wherever the history is.
        firsts = _first_with_same_history(text) if normalize else np.zeros(len(text.targets), np.int64)
        for at, outputs in self._outputs(text):
            raw = (outputs * self._embedded(text.targets[at])).sum(1)
            scores[0, at] = raw.cpu().numpy()
            if normalize:
                is_first = firsts[at] == at
                scores[1:3, at[is_first]] = self._normalizers(outputs[torch.as_tensor(is_first)], bounded).cpu().numpy()
            if ranks:
                scores[3, at] = self._ranks(outputs, raw).cpu().numpy()
            on_progress(done := done + len(at))
        return Scores(scores[0], scores[1, firsts], scores[2, firsts], scores[3])

    def _outputs(self, text: Split) -> Iterator[tuple[Ints, Tensor]]:
        """Some [N] positions at a time, and the network's [N, D] outputs there."""
        inputs, lengths = text.inputs(self._special.bos), text.lengths
        for group in like_length_groups(lengths, np.argsort(-lengths, kind="stable"), _POSITIONS_AT_ONCE):
            state, longest = self._network.initial_state(len(group)), lengths[group[0]]
            for start in range(0, longest, _POSITIONS_AT_ONCE):
                positions = np.arange(start, min(longest, start + _POSITIONS_AT_ONCE))[:, None]
                is_word = positions < lengths[group]
                at = text.offsets[group] + positions * is_word
                outputs, state = self._network.advance(self._embedded(inputs[at]), state)
                yield at[is_word], outputs[torch.as_tensor(is_word)]

    def _embedded(self, words: Ints) -> Tensor:
        return self._vectors[torch.as_tensor(words)]

    def _blocks(self, outputs: Tensor) -> Iterator[Tensor]:
        """[N, D] -> the [N, K] scores of some words at a time. Like Kaldi's sums, they take in every id but 0."""
        # A few rows can take many words in the same room.
        size = _WORDS_AT_ONCE * max(1, _POSITIONS_AT_ONCE // max(1, len(outputs))) * (64 if outputs.is_cuda else 1)
        room = outputs.new_empty(len(outputs) * min(size, len(self._vectors)))
        for vectors in self._vectors[1:].split(size):
            yield torch.mm(outputs, vectors.T, out=room[: len(outputs) * len(vectors)].view(-1, len(vectors)))

    def _ranks(self, outputs: Tensor, raw: Tensor) -> Tensor:
        threshold = (raw + 1e-4)[:, None]  # so that rounding cannot rank the target above itself
        return torch.stack([scores.gt_(threshold).sum(1) for scores in self._blocks(outputs)]).sum(0)

    def _normalizers(self, outputs: Tensor, bounded: bool = False) -> Tensor:
        """[N, D] -> [2, N]: ln Z, and the bounded Z if it is asked for."""
        sums = outputs.new_zeros(2, len(outputs), dtype=torch.float64)
        # In bits, because exp2 takes half the time of exp. Scores are near 0, so they need no shifting.
        for bits in self._blocks(outputs / math.log(2)):
            sums[0] += (of_block := bits.exp2_().sum(1))
            if bounded:  # which differs only where some term is over 1
                terms = bits[rows := (of_block > 1).nonzero()[:, 0]]
                sums[1] += of_block.index_copy_(0, rows, (terms.clamp_max(1) + terms.clamp_min(1).log()).sum(1))
        sums[0].log_()
        if len(far := (sums[0].abs() > _SAFE_LOG_NORMALIZER).nonzero()[:, 0]):
            of_blocks = [scores.logsumexp(1) for scores in self._blocks(outputs[far])]
            sums[0, far] = torch.stack(of_blocks).logsumexp(0).double()
        return sums.float()


class NetworkStepper:
    """Over the model's own ids. A state is the network's output [D], its ln Z or 0, and the network's state [S]."""

    def __init__(self, scorer: Scorer, normalize: bool) -> None:
        self._scorer, self._normalize = scorer, normalize
        self.end_id = scorer._special.eos

    def start(self) -> States:
        return self._read(np.array([self._scorer._special.bos]), self._scorer._network.initial_state(1))

    def advance(self, states: States, ids: Ints) -> States:
        if not len(ids):
            return states
        return self._read(ids, self._on_device(states.arrays[2]))

    def _on_device(self, array: Floats) -> Tensor:
        return torch.tensor(array, device=self._scorer._network.device)

    @torch.inference_mode()
    def _read(self, ids: Ints, state: Tensor) -> States:
        outputs, state = self._scorer._network.advance(self._scorer._embedded(ids[None]), state)
        states = States((outputs[0].cpu().numpy(), np.zeros(len(ids), np.float32), state.cpu().numpy()))
        return self.normalized(states) if self._normalize else states

    @torch.inference_mode()
    def normalized(self, states: States) -> States:
        """The same states, after which scores are normalised."""
        outputs, _, recurrent = states.arrays
        logs = [self._scorer._normalizers(some)[0] for some in self._on_device(outputs).split(_POSITIONS_AT_ONCE)]
        return States((outputs, torch.cat(logs).cpu().numpy(), recurrent))

    @torch.inference_mode()
    def scores(self, states: States, rows: Ints, ids: Ints) -> Floats:
        outputs, log_normalizers, _ = states.arrays
        raw = np.zeros(len(rows))
        for start in range(0, len(rows), _POSITIONS_AT_ONCE):
            some = slice(start, start + _POSITIONS_AT_ONCE)
            raw[some] = (self._on_device(outputs[rows[some]]) * self._scorer._embedded(ids[some])).sum(1).cpu().numpy()
        return raw - log_normalizers[rows]

    @torch.inference_mode()
    def distributions(self, states: States) -> Floats:
        """[N, V] normalised scores of every next id."""
        scores = self._on_device(states.arrays[0]) @ self._scorer._vectors.T
        scores[:, 0] = -torch.inf
        return scores.log_softmax(1).cpu().numpy()

    def outputs(self, states: States) -> tuple[Floats, Floats]:
        """The network's [N, D] outputs, and what scores after them are lowered by: their [N] ln Z, or zeros."""
        return states.arrays[0], states.arrays[1]
