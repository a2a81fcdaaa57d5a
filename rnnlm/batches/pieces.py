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
    stride = chunk_length - SPLIT_CONTEXT
    lengths = split.lengths[sentences]
    full, remainder = np.divmod(np.maximum(lengths - SPLIT_CONTEXT, stride), stride)
    counts = full + (remainder > 0)
    firsts = offsets_of(counts)[:-1]
    sizes = np.full(counts.sum(), stride)
    sizes[(firsts + rng.integers(full))[remainder > 0]] = remainder[remainder > 0]
    sizes[firsts] = np.minimum(sizes[firsts] + SPLIT_CONTEXT, lengths)
    sentence = np.repeat(sentences, counts)
    ends = np.cumsum(sizes)
    end = split.offsets[sentence] + ends - np.repeat((ends - sizes)[firsts], counts)
    return Pieces(sentence, np.maximum(end - sizes - SPLIT_CONTEXT, split.offsets[sentence]), end - sizes, end)


def lay_out(
    split: Split, pieces: Pieces, rows: Ints, starts: Ints, shape: tuple[int, int], special: SpecialIds
) -> Minibatch:
    """Put each piece into its row, from its start position on."""
    lengths = pieces.lengths
    source = concatenated_ranges(pieces.context, lengths)
    at = concatenated_ranges(starts, lengths), np.repeat(rows, lengths)
    batch = Minibatch(np.full(shape, special.bos), np.full(shape, special.eos), np.zeros(shape, np.float32))
    batch.targets[at] = split.targets[source]
    batch.inputs[at] = split.targets[source - 1]
    batch.inputs[starts, rows] = np.where(pieces.context == split.offsets[pieces.sentence], special.bos, special.brk)
    is_predicted = source >= np.repeat(pieces.begin, lengths)
    batch.weights[at] = np.repeat(split.weights[pieces.sentence], lengths) * is_predicted
    return batch
