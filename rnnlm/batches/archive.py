"""Egs as the archive that Kaldi's `rnnlm-train` reads."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from rnnlm.batches.layouts import Eg
from rnnlm.formats.kaldi.stream import Writer


def _write_eg(writer: Writer, eg: Eg, vocab_size: int) -> None:
    length, rows = eg.minibatch.inputs.shape
    targets = eg.minibatch.targets
    if eg.samples:
        words, inverse_probs = eg.samples.words, eg.samples.inverse_probs
        # With sampling, a target is a position in its group's set.
        by_group = targets.reshape(len(words), -1)
        targets = np.stack([np.searchsorted(sampled, wanted) for sampled, wanted in zip(words, by_group)])
    else:
        words, inverse_probs = np.zeros((1, 0), int), np.zeros((1, 0), np.float32)
    sizes = {
        "VocabSize": vocab_size,
        "NumChunks": rows,
        "ChunkLength": length,
        "SampleGroupSize": length // len(words),
        "NumSamples": words.shape[1],
    }
    writer.token("<RnnlmExample>")
    for name, size in sizes.items():
        writer.token(f"<{name}>")
        writer.integer(size)
    arrays: dict[str, np.ndarray] = {
        "InputWords": eg.minibatch.inputs,
        "OutputWords": targets,
        "OutputWeights": eg.minibatch.weights,
        "SampledWords": words,
        "SampleInvProbs": inverse_probs,
    }
    for name, values in arrays.items():
        writer.token(f"<{name}>")
        if values.dtype.kind == "f":
            writer.vector(values.ravel())
        else:
            writer.integers(values.ravel())
    writer.token("</RnnlmExample>")


def write_egs(file: BinaryIO, egs: Iterable[Eg], vocab_size: int, binary: bool) -> None:
    for number, eg in enumerate(egs):
        file.write(f"minibatch-{number} ".encode())
        _write_eg(Writer(file, binary), eg, vocab_size)
        if not binary:
            file.write(b"\n")
