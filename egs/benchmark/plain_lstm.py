"""An LSTM language model as it is usually written in PyTorch, with tied weights and a full softmax."""

import math
import random
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_split_counts, load_vocabulary
from rnnlm.workdir.layout import WorkDir

_SENTENCES_IN_A_BATCH = 32
_PADDING = 0  # no unit has this id


class PlainLstm(nn.Module):
    def __init__(self, num_ids: int, width: int, num_layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.embedding = nn.Embedding(num_ids, width)
        self.lstm = nn.LSTM(width, width, num_layers, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, num_ids)
        self.output.weight = self.embedding.weight

    def loss(self, batch: Tensor) -> Tensor:
        """[N, L] ids, from `<s>` to `</s>` and then padding -> their summed negative log-probability."""
        hidden, _ = self.lstm(self.dropout(self.embedding(batch[:, :-1])))
        scores, targets = self.output(self.dropout(hidden)).flatten(0, 1), batch[:, 1:].flatten()
        return nn.functional.cross_entropy(scores, targets, ignore_index=_PADDING, reduction="sum")

    @torch.no_grad()
    def perplexity(self, batches: list[Tensor]) -> float:
        self.eval()
        loss = sum(float(self.loss(batch)) for batch in batches)
        self.train()
        return math.exp(loss / sum(map(num_targets, batches)))


def num_targets(batch: Tensor) -> int:
    return int(batch[:, 1:].count_nonzero())


def _batches(work: WorkDir, paths: list[Path]) -> list[Tensor]:
    """Of whole sentences of like length."""
    vocabulary, sentences = load_vocabulary(work), []
    for path in paths:
        split = read_split(path, vocabulary)
        ids = np.insert(split.targets, split.offsets[:-1], vocabulary.special.bos)
        sentences += torch.from_numpy(ids).split((split.lengths + 1).tolist())
    random.shuffle(sentences)
    sentences.sort(key=len)
    starts = range(0, len(sentences), _SENTENCES_IN_A_BATCH)
    return [pad_sequence(sentences[start : start + _SENTENCES_IN_A_BATCH], True, _PADDING) for start in starts]


def training_batches(work: WorkDir) -> list[Tensor]:
    num_splits, _ = load_split_counts(work)
    return _batches(work, [work.splits.split(number) for number in range(1, num_splits + 1)])


def dev_batches(work: WorkDir) -> list[Tensor]:
    return _batches(work, [work.splits.dev])
