"""The peer of the part `units`: `python units_peer.py DIR SECONDS OUT.onnx`, which prints its figures as JSON.

It is a plain PyTorch LSTM, trained on a prepared directory's ids by the method of icefall's `rnn_lm`: tied weights, a
full softmax, shuffled batches of whole sentences of like length, and Adam at a constant rate on the clipped, summed
loss. icefall's 3 layers of 2,048 and batches of 400 sentences are for GPUs. Here both are scaled down, so that a few
minutes on 2 cores give thousands of steps.
"""

import json
import random
import sys
import time
from pathlib import Path

import torch
from plain_lstm import PlainLstm, dev_batches, training_batches
from torch import Tensor, nn

from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import WorkDir

_WIDTH = 256
_NUM_LAYERS = 2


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
    model = PlainLstm(len(load_vocabulary(work)), _WIDTH, _NUM_LAYERS)
    epochs = _train(model, training_batches(work), seconds)
    perplexity = model.perplexity(dev_batches(work))
    _export(model, onnx_path)
    print(json.dumps({"seconds": seconds, "epochs": epochs, "dev": perplexity}))


if __name__ == "__main__":
    main(WorkDir(Path(sys.argv[1])), float(sys.argv[2]), Path(sys.argv[3]))
