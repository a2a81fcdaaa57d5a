"""Exact scores, of whole sentences or a word at a time, in bounded memory."""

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
_SENTENCES_AT_ONCE = 4096
_WORDS_AT_ONCE = 1024  # so that a block of scores stays in the cache between its product and its sum


@dataclass(frozen=True)
class Scores:
    """One value for each of `Split.targets`. The last two are zero unless normalising was asked for."""

    raw: Floats
    log_normalizers: Floats  # ln Z
    bounded_normalizers: Floats  # Z with exp(z) continued as 1 + z above 0, for Kaldi's logs


class Scorer:
    """For a word at a time it offers contexts: rows of the network's output, ln Z or 0, and the network's state."""

    def __init__(self, model: Model, special: SpecialIds, device: torch.device) -> None:
        self._network = Network(model.nnet, device)
        self._vectors = Embedding(model.table, model.features, device).all_vectors()
        self._special = special
        self._dim = self._vectors.shape[1]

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
