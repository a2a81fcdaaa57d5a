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
from rnnlm.text.splits import Split

_POSITIONS_AT_ONCE = 2048
_SENTENCES_AT_ONCE = 4096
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
    """For a word at a time it offers contexts: rows of the network's output, ln Z or 0, and the network's state."""

    def __init__(self, model: Model, special: SpecialIds, device: torch.device) -> None:
        self._network = Network(model.nnet, device)
        self._vectors = Embedding(model.table, model.features, device).all_vectors()
        self._special = special
        self._dim = self._vectors.shape[1]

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

    @torch.inference_mode()
    def start(self, normalize: bool) -> Tensor:
        """One context, at the start of a sentence."""
        return self.after([], normalize)

    @torch.inference_mode()
    def after(self, words: list[int], normalize: bool = False) -> Tensor:
        inputs = self._embedded(np.array([self._special.bos, *words])[:, None])
        return self._contexts(*self._network.advance(inputs, self._network.initial_state(1)), normalize)

    @torch.inference_mode()
    def advance(self, contexts: Tensor, words: Ints, normalize: bool) -> Tensor:
        """[N] contexts, each followed by its word."""
        if not len(words):
            return contexts
        return self._contexts(
            *self._network.advance(self._embedded(words[None]), contexts[:, self._dim + 1 :]), normalize
        )

    def _contexts(self, outputs: Tensor, state: Tensor, normalize: bool) -> Tensor:
        contexts = torch.cat([outputs[-1], state.new_zeros(len(state), 1), state], 1)
        return self.normalized(contexts) if normalize else contexts

    @torch.inference_mode()
    def normalized(self, contexts: Tensor) -> Tensor:
        contexts = contexts.clone()
        for some in contexts.split(_POSITIONS_AT_ONCE):
            some[:, self._dim] = self._normalizers(some[:, : self._dim])[0]
        return contexts

    @torch.inference_mode()
    def next_scores(self, contexts: Tensor, rows: Ints, words: Ints) -> Floats:
        """The score of each word after the context in its row."""
        scores = []
        for start in range(0, len(rows), _POSITIONS_AT_ONCE):
            some = slice(start, start + _POSITIONS_AT_ONCE)
            heads = contexts[:, : self._dim + 1][torch.as_tensor(rows[some])]
            scores.append(((heads[:, :-1] * self._embedded(words[some])).sum(1) - heads[:, -1]).cpu().numpy())
        return np.concatenate([np.zeros(0), *scores])

    @torch.inference_mode()
    def distributions(self, contexts: Tensor) -> Floats:
        """[N, V] normalised scores of every next word."""
        scores = contexts[:, : self._dim] @ self._vectors.T
        scores[:, 0] = -torch.inf
        return scores.log_softmax(1).cpu().numpy()

    def totals_sharing_prefixes(self, sentences: list[list[int]], normalize: bool) -> Floats:
        """Each sentence's score. The network reads a beginning that neighbours have in common only once."""
        totals = np.zeros(len(sentences))
        for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
            text = Split.of(sentences[first : first + _SENTENCES_AT_ONCE], self._special.eos)
            active, lengths = np.arange(len(text)), text.lengths
            contexts, rows = self.start(normalize), np.zeros(len(text), np.int64)
            for position in range(lengths.max()):
                words = text.targets[text.offsets[active] + position]
                totals[first + active] += self.next_scores(contexts, rows, words)
                goes_on = lengths[active] > position + 1
                prefixes, rows = np.unique((rows * len(self._vectors) + words)[goes_on], return_inverse=True)
                parents, words = np.divmod(prefixes, len(self._vectors))
                active, contexts = active[goes_on], self.advance(contexts[torch.as_tensor(parents)], words, normalize)
        return totals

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
