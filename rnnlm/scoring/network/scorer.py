"""Exact scores of whole sentences of ids, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.batches.groups import like_length_groups
from rnnlm.formats.kaldi.job_log import Objective
from rnnlm.formats.symbols import SpecialIds
from rnnlm.model.storage import Model
from rnnlm.scoring.network.backend import choose_backend
from rnnlm.scoring.network.numpy_backend import NumpyBackend
from rnnlm.scoring.perplexity import Evaluation
from rnnlm.text.splits import Split

_POSITIONS_AT_ONCE = 2048
_SAFE_NORMALIZER = math.exp(60)  # above this a float32 sum may have overflowed, and below its inverse lost its terms
_OUTPUTS_AT_ONCE = 512
_FULL_ROWS_AT_ONCE = 32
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
    # Only the sentences that still share their beginning with another are followed. Equal keys mean equal beginnings.
    followed, keys = np.arange(len(text)), np.zeros(len(text), np.int64)
    for position in range(_LONGEST_SHARED_PREFIX):
        _, first, history, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        at = text.offsets[followed] + position
        firsts[at] = at[first[history]]
        goes_on = (counts[history] > 1) & (lengths[followed] > position + 1)
        if not goes_on.any():
            break
        followed = followed[goes_on]
        keys = (history << 32 | text.targets[at])[goes_on]
    return firsts


def _log_sum_exp(scores: Floats) -> Floats:
    """[N, K] -> [N]."""
    highest = scores.max(axis=1)
    with np.errstate(invalid="ignore"):  # a diverged model gives NaN
        return highest + np.log(np.exp(scores - highest[:, None]).sum(axis=1))


class Scorer:
    """A model that is ready to score. It never changes, so threads can share it."""

    def __init__(self, model: Model, special: SpecialIds, use_gpu: bool = False) -> None:
        self.special = special
        self.vectors = model.word_vectors()  # [V, D]
        self.backend = choose_backend(model.nnet, self.vectors, use_gpu)
        self._nnet = model.nnet

    def on_cpu(self) -> "Scorer":
        if isinstance(self.backend, NumpyBackend):
            return self
        return Scorer(Model(self._nnet, self.vectors, None), self.special)

    def score(
        self,
        text: Split,
        normalize: bool,
        bounded: bool = False,
        ranks: bool = False,
        on_progress: Callable[[int], None] = lambda words: None,
    ) -> Scores:
        raw, log_normalizers, bounded_normalizers, counts = np.zeros((4, len(text.targets)), np.float32)
        # Z costs far more than the network, and is the same wherever the history is.
        firsts = _first_with_same_history(text) if normalize else np.arange(len(text.targets))
        inputs, lengths = text.inputs(self.special.bos), text.lengths

        def score_group(group: Ints) -> int:
            for at, outputs in self.outputs(inputs, text.offsets[group], lengths[group]):
                raw[at] = self.raw_scores(outputs, text.targets[at])
                if normalize:
                    is_first = firsts[at] == at
                    new = at[is_first]
                    log_normalizers[new], bounded_normalizers[new] = self._normalizers(outputs[is_first], bounded)
                if ranks:
                    # The margin keeps rounding from ranking the target above itself.
                    counts[at] = self.backend.count_above(outputs, raw[at] + 1e-4)
            return int(lengths[group].sum())

        # With Z, even a short text is worth sharing evenly among threads.
        is_short = (normalize or ranks) and len(text.targets) < 8 * _POSITIONS_AT_ONCE
        positions = _POSITIONS_AT_ONCE // 4 if is_short else _POSITIONS_AT_ONCE
        groups = like_length_groups(lengths, np.argsort(-lengths, kind="stable"), positions)
        for done in accumulate(self.backend.map(score_group, groups)):
            on_progress(done)
        return Scores(raw, log_normalizers[firsts], bounded_normalizers[firsts], counts)

    def outputs(self, inputs: Ints, starts: Ints, lengths: Ints) -> Iterator[tuple[Ints, Floats]]:
        """For some sentences in `inputs`: [N] of their positions at a time, and the network's [N, D] outputs there."""
        state, longest = self.backend.initial_state(len(starts)), lengths.max()
        for first in range(0, longest, _POSITIONS_AT_ONCE):
            positions = np.arange(first, min(longest, first + _POSITIONS_AT_ONCE))[:, None]
            is_word = positions < lengths
            at = starts + np.where(is_word, positions, 0)
            outputs, state = self.backend.advance(inputs[at], state)
            yield at[is_word], outputs[is_word]

    def score_outputs(self, outputs: Floats, targets: Ints, normalize: bool) -> Scores:
        """From the [N, D] outputs before N targets."""
        log_normalizers, zeros = np.zeros((2, len(targets)), np.float32)

        def normalize_rows(rows: Ints) -> int:
            log_normalizers[rows] = self.log_normalizers(outputs[rows])
            return len(rows)

        if normalize:
            blocks = np.array_split(np.arange(len(targets)), math.ceil(len(targets) / _OUTPUTS_AT_ONCE))
            list(self.backend.map(normalize_rows, blocks))
        return Scores(self.raw_scores(outputs, targets), log_normalizers, bounded_normalizers=zeros, ranks=zeros)

    def raw_scores(self, outputs: Floats, ids: Ints) -> Floats:
        """[N, D] and [N] -> [N] the score of each id after its output."""
        return np.einsum("nd,nd->n", outputs, self.vectors.take(ids, axis=0))

    def distributions(self, outputs: Floats) -> Floats:
        """[N, D] -> [N, V] normalised scores of every id."""
        scores = self.backend.all_scores(outputs)
        scores[:, 0] = -np.inf
        scores -= _log_sum_exp(scores)[:, None]
        return scores

    def log_normalizers(self, outputs: Floats) -> Floats:
        """[N, D] -> [N] ln Z."""
        return self._normalizers(outputs, bounded=False)[0]

    def _normalizers(self, outputs: Floats, bounded: bool) -> tuple[Floats, Floats]:
        # A trained model's Z is near 1, so the back end saves the time of shifting the scores before it sums them.
        sums, bounded_sums = self.backend.normalizers(outputs, bounded)
        with np.errstate(divide="ignore"):
            logs = np.log(sums).astype(np.float32)
        unsafe = np.flatnonzero((sums > _SAFE_NORMALIZER) | (sums < 1 / _SAFE_NORMALIZER))
        for start in range(0, len(unsafe), _FULL_ROWS_AT_ONCE):
            rows = unsafe[start : start + _FULL_ROWS_AT_ONCE]
            logs[rows] = _log_sum_exp(self.backend.all_scores(outputs[rows])[:, 1:])
        return logs, bounded_sums


def evaluation_of(text: Split, scores: Scores, oovs: int = 0, words: int | None = None) -> Evaluation:
    """`words` includes every `</s>`. By default each id counts as a word."""
    units = len(text.targets)
    log_normalizers = scores.log_normalizers.astype(np.float64)
    with np.errstate(invalid="ignore"):  # a diverged model is reported by its result
        objective = Objective(
            weight=units,
            numerator=float(scores.raw.sum(dtype=np.float64)),
            bounded_denominator=units - float(scores.bounded_normalizers.sum(dtype=np.float64)),
            denominator=-float(log_normalizers.sum()),
            minibatches=1,
        )
    return Evaluation(
        objective=objective,
        log_prob=objective.numerator + objective.denominator,
        squared_log_normalizers=float(np.square(log_normalizers).sum()),
        words=units if words is None else words,
        sentences=len(text),
        oovs=oovs,
    )
