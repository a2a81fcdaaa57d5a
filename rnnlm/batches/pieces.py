"""Cutting sentences into pieces that fit a minibatch's row, and laying pieces out as a minibatch."""

from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints, concatenated_ranges, offsets_of
from rnnlm.formats.symbols import SpecialIds
from rnnlm.text.splits import Split

SPLIT_CONTEXT = 3  # words read, but not predicted, before a piece that starts inside its sentence


@dataclass(frozen=True)
class Minibatch:
    """[T, B] arrays. Padding has input `<s>`, target `</s>` and weight 0."""

    inputs: Ints
    targets: Ints
    weights: Floats


@dataclass(frozen=True)
class Pieces:
    """Each piece reads `Split.targets[context:end]` and predicts `[begin:end]`."""

    sentence: Ints
    context: Ints
    begin: Ints
    end: Ints

    @property
    def lengths(self) -> Ints:
        return self.end - self.context

    def take(self, chosen: Ints) -> "Pieces":
        return Pieces(self.sentence[chosen], self.context[chosen], self.begin[chosen], self.end[chosen])


def cut_pieces(split: Split, sentences: Ints, chunk_length: int, rng: np.random.Generator) -> Pieces:
    """Kaldi's rule: full pieces, with the remainder at a random place that is not the last."""
    stride = chunk_length - SPLIT_CONTEXT  # the words that a full piece predicts
    lengths = split.lengths[sentences]
    num_full, remainder = np.divmod(np.maximum(lengths - SPLIT_CONTEXT, stride), stride)
    has_remainder = remainder > 0
    num_pieces = np.where(has_remainder, num_full + 1, num_full)
    first_pieces = offsets_of(num_pieces)[:-1]

    sizes = np.full(num_pieces.sum(), stride)
    short_pieces = first_pieces + rng.integers(num_full)
    sizes[short_pieces[has_remainder]] = remainder[has_remainder]
    # A sentence's first piece needs no context, so it predicts those positions too.
    sizes[first_pieces] = np.minimum(sizes[first_pieces] + SPLIT_CONTEXT, lengths)

    sentence = np.repeat(sentences, num_pieces)
    sentence_starts = split.offsets[sentence]
    offsets = offsets_of(sizes)[:-1]
    begin = sentence_starts + offsets - np.repeat(offsets[first_pieces], num_pieces)
    return Pieces(sentence, np.maximum(begin - SPLIT_CONTEXT, sentence_starts), begin, begin + sizes)


def lay_out(
    split: Split, pieces: Pieces, rows: Ints, starts: Ints, shape: tuple[int, int], special: SpecialIds
) -> Minibatch:
    """Put each piece into its row, from its start position on."""
    lengths = pieces.lengths
    source = concatenated_ranges(pieces.context, lengths)
    at = concatenated_ranges(starts, lengths), np.repeat(rows, lengths)  # (position, row) for each of `source`
    batch = Minibatch(np.full(shape, special.bos), np.full(shape, special.eos), np.zeros(shape, np.float32))
    batch.targets[at] = split.targets[source]
    batch.inputs[at] = split.targets[source - 1]
    starts_its_sentence = pieces.context == split.offsets[pieces.sentence]
    batch.inputs[starts, rows] = np.where(starts_its_sentence, special.bos, special.brk)
    is_predicted = source >= np.repeat(pieces.begin, lengths)
    batch.weights[at] = np.where(is_predicted, np.repeat(split.weights[pieces.sentence], lengths), 0)
    return batch
