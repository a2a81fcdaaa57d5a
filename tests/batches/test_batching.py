import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnnlm.batches.batching import like_length_minibatches, packed_minibatches
from rnnlm.batches.layouts import KaldiLayout, LikeLengthLayout
from rnnlm.batches.pieces import cut_pieces
from rnnlm.batches.prefetch import prefetched
from rnnlm.batches.stream import EgStream, Shard
from rnnlm.formats.symbols import SpecialIds
from rnnlm.options.training import train_options
from rnnlm.text.splits import Split
from rnnlm.workdir.layout import WorkDir

BOS, EOS, BRK = 1, 2, 3
SPECIAL = SpecialIds(BOS, EOS, BRK)


def numbered_text(lengths):
    """Every word is different, and is 1 more than the word before it."""
    return Split.of([list(range(1000 * row + 10, 1000 * row + 10 + size)) for row, size in enumerate(lengths)], EOS)


@pytest.mark.parametrize("packed", [False, True])
@given(lengths=st.lists(st.integers(0, 70), min_size=1, max_size=30), seed=st.integers(0, 9))
def test_every_word_is_predicted_once_from_its_true_context(packed, lengths, seed):
    text, rng = numbered_text(lengths), np.random.default_rng(seed)
    pieces = cut_pieces(text, rng.permutation(len(text)), 16, rng)
    batches = (
        packed_minibatches(text, pieces, (16, 4), SPECIAL)
        if packed
        else like_length_minibatches(text, pieces, 64, SPECIAL, rng)
    )
    pairs = Counter()
    for batch in batches:
        assert batch.inputs.shape == (16, 4) if packed else batch.inputs.size <= 64 and len(batch.inputs) <= 16
        assert np.isin(batch.inputs[0], (BOS, BRK)).all()
        for time, row in np.argwhere(batch.inputs == BRK):
            assert not batch.weights[time : time + 3, row].any()
        pairs.update(zip(batch.inputs[batch.weights > 0], batch.targets[batch.weights > 0]))
    assert pairs == Counter(zip(text.inputs(BOS), text.targets))


def test_a_long_sentence_is_cut_by_kaldis_rule():
    # 45 targets in chunks of 16: (45 - 3) / 13 is 3, remainder 3, and the remainder never comes last.
    cuts = [cut_pieces(numbered_text([44]), np.array([0]), 16, np.random.default_rng(seed)) for seed in range(30)]
    assert {tuple(cut.end - cut.begin) for cut in cuts} == {(6, 13, 13, 13), (16, 3, 13, 13), (16, 13, 3, 13)}


def test_spare_room_in_a_row_becomes_context():
    text = numbered_text([34])
    pieces = cut_pieces(text, np.array([0]), 16, np.random.default_rng(0))
    (batch,) = packed_minibatches(text, pieces, (16, 3), SPECIAL)
    assert pieces.lengths.min() == 9
    assert np.count_nonzero(batch.targets == EOS) == 1 + 7 * (pieces.lengths[0] == 9)


def targets_of(stream):
    return [word for eg in stream for word in eg.minibatch.targets[eg.minibatch.weights > 0].tolist()]


@pytest.mark.parametrize("layout", [LikeLengthLayout, KaldiLayout])
def test_shards_share_out_a_pass_and_every_pass_is_shuffled_anew(prepared, layout):
    def read(start, end, split=1):
        return EgStream(WorkDir(prepared), train_options({"minibatch_size": "1500"}), Shard(split, start, end), layout)

    whole = targets_of(read(0, 1))
    assert len(whole) == read(0, 1).num_words == len((prepared / "text/1.txt").read_text().split())
    assert sorted(targets_of(read(0, 0.3)) + targets_of(read(0.3, 1))) == sorted(whole)
    assert whole == targets_of(read(0, 1)) != targets_of(read(1, 2))
    assert sorted(targets_of(read(1, 3))) == sorted(whole * 2)
    assert read(0, 1).dropout_seed != read(0, 1, split=2).dropout_seed


def test_fixed_shapes_are_few_and_still_hold_every_word_once(prepared):
    def read(fixed_shapes):
        settings = {"optimizer": "muon", "minibatch_size": "128", "num_samples": "20", "fixed_shapes": fixed_shapes}
        return list(EgStream(WorkDir(prepared), train_options(settings), Shard(1, 0, 2), LikeLengthLayout))

    def shapes(egs):
        return {(eg.minibatch.inputs.shape, eg.samples.words.shape) for eg in egs}

    fixed, free = read("true"), read("false")
    assert shapes(fixed) <= {((length, 128 // length), (1, 40)) for length in range(4, 33, 4)}
    assert len(shapes(free)) > 8
    assert sorted(targets_of(fixed)) == sorted(targets_of(free))


def test_more_targets_than_samples_does_not_abort(prepared):
    egs = list(EgStream(WorkDir(prepared), train_options({"num_samples": "8"}), Shard(1, 0, 1), KaldiLayout))
    for targets, samples in zip(egs[0].minibatch.targets.reshape(16, -1), egs[0].samples.words, strict=True):
        assert set(targets) < set(samples)


def test_prefetching_runs_ahead_in_order_and_passes_errors_on():
    ran_ahead = threading.Event()

    def items():
        yield from range(7)
        ran_ahead.set()
        yield from range(7, 12)
        raise ValueError

    stream = prefetched(items())
    assert next(stream) == 0
    assert ran_ahead.wait(30)
    assert [next(stream) for _ in range(11)] == list(range(1, 12))
    with pytest.raises(ValueError):
        next(stream)
    assert list(prefetched(iter(range(20)))) == list(range(20))
