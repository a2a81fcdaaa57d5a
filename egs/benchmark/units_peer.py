"""The peer of the part `units`: `python units_peer.py DIR SECONDS OUT.onnx`, which prints its figures as JSON.

It is a plain PyTorch LSTM, trained on a prepared directory's ids by the method of icefall's `rnn_lm`: tied weights, a
full softmax, shuffled batches of whole sentences of like length, and Adam at a constant rate on the clipped, summed
loss. icefall's 3 layers of 2,048 and batches of 400 sentences are for GPUs. Here both are scaled down, so that a few
minutes on 2 cores give thousands of steps.
"""

import json
import math
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_split_counts, load_vocabulary
from rnnlm.workdir.layout import WorkDir

_WIDTH = 256
_NUM_LAYERS = 2
_SENTENCES_IN_A_BATCH = 32
_PADDING = 0  # no unit has this id


class PlainLstm(nn.Module):
    def __init__(self, num_ids: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(num_ids, _WIDTH)
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, _NUM_LAYERS, batch_first=True)
        self.output = nn.Linear(_WIDTH, num_ids)
        self.output.weight = self.embedding.weight

    def loss(self, batch: Tensor) -> Tensor:
        """[N, L] ids, from `<s>` to `</s>` and then padding -> their summed negative log-probability."""
        hidden, _ = self.lstm(self.embedding(batch[:, :-1]))
        scores, targets = self.output(hidden).flatten(0, 1), batch[:, 1:].flatten()
        return nn.functional.cross_entropy(scores, targets, ignore_index=_PADDING, reduction="sum")

    def forward(self, x: Tensor, h0: Tensor, c0: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One streaming step, as sherpa-onnx calls it."""
        hidden, (h, c) = self.lstm(self.embedding(x), (h0, c0))
        return self.output(hidden)[:, 0].log_softmax(-1), h, c


def _batches(paths: list[Path], vocabulary: Vocabulary) -> list[Tensor]:
    sentences = []
    for path in paths:
        split = read_split(path, vocabulary)
        ids = np.insert(split.targets, split.offsets[:-1], vocabulary.special.bos)
        sentences += torch.from_numpy(ids).split((split.lengths + 1).tolist())
    random.shuffle(sentences)
    sentences.sort(key=len)
    starts = range(0, len(sentences), _SENTENCES_IN_A_BATCH)
    return [pad_sequence(sentences[start : start + _SENTENCES_IN_A_BATCH], True, _PADDING) for start in starts]


def _num_targets(batch: Tensor) -> int:
    return int(batch[:, 1:].count_nonzero())


def _train(model: PlainLstm, batches: list[Tensor], seconds: float) -> float:
    """Returns the number of epochs that it had time for."""
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, weight_decay=1e-6)
    end, num_steps = time.perf_counter() + seconds, 0
    while time.perf_counter() < end:
        if num_steps % len(batches) == 0:
            random.shuffle(batches)
        batch = batches[num_steps % len(batches)]
        optimizer.zero_grad()
        model.loss(batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        optimizer.step()
        num_steps += 1
    return num_steps / len(batches)


def _export(model: PlainLstm, path: Path) -> None:
    state_shape = _NUM_LAYERS, 1, _WIDTH
    inputs = torch.ones((1, 1), dtype=torch.int64), torch.zeros(state_shape), torch.zeros(state_shape)
    torch.onnx.export(model, inputs, path, input_names=["x", "h0", "c0"], opset_version=13, dynamo=False)


def main(work: WorkDir, seconds: float, onnx_path: Path) -> None:
    random.seed(0)
    torch.manual_seed(0)
    vocabulary, (num_splits, _) = load_vocabulary(work), load_split_counts(work)
    model = PlainLstm(len(vocabulary))
    batches = _batches([work.splits.split(number) for number in range(1, num_splits + 1)], vocabulary)
    epochs = _train(model, batches, seconds)
    dev = _batches([work.splits.dev], vocabulary)
    with torch.no_grad():
        perplexity = math.exp(sum(float(model.loss(batch)) for batch in dev) / sum(map(_num_targets, dev)))
    _export(model, onnx_path)
    print(json.dumps({"seconds": seconds, "epochs": epochs, "dev": perplexity}))


if __name__ == "__main__":
    main(WorkDir(Path(sys.argv[1])), float(sys.argv[2]), Path(sys.argv[3]))
