"""What a user would pick today, on the Penn Treebank: KenLM's 5-gram, and a plain PyTorch LSTM."""

import random
import time

import torch
from measuring import lmplz_command, timed
from parts import Benchmark
from plain_lstm import PlainLstm, dev_batches, num_targets, training_batches
from tables import Figures

from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_lines
from rnnlm.model.device import half_type
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import WorkDir

_WIDTH, _DROPOUT, _EPOCHS = 256, 0.2, 5
_PEAK_RATE, _WEIGHT_DECAY = 0.005, 0.1
_EVALUATIONS_IN_AN_EPOCH = 3


def kenlm_5gram(benchmark: Benchmark) -> Figures:
    import kenlm

    def sentences(name: str) -> list[str]:
        """lmplz keeps `<unk>` for itself, but in this text it is a word like any other."""
        return [line.replace("<unk>", "UNK") for _, line in read_lines(benchmark.data / name)]

    text, arpa = benchmark.out / "ptb_for_kenlm.txt", benchmark.out / "ptb.arpa"
    write_lines(text, sentences("text/ptb.txt"))
    timing = timed(lmplz_command(5, text, arpa), benchmark.log)
    model = kenlm.Model(str(arpa))

    def perplexity(lines: list[str]) -> float:
        return 10 ** -(sum(map(model.score, lines)) / sum(len(line.split()) + 1 for line in lines))

    dev, test = perplexity(sentences("text/dev.txt")), perplexity(sentences("test.txt"))
    return {"dev": dev, "test": test, "curve": [[timing.seconds, dev]]}


def plain_lstm(work: WorkDir) -> Figures:
    """AdamW with warm-up and cosine decay, in bfloat16 where the CPU has it. The time is of its steps alone."""
    random.seed(0)
    torch.manual_seed(0)
    batches, dev = training_batches(work), dev_batches(work)
    model = PlainLstm(len(load_vocabulary(work)), _WIDTH, 1, _DROPOUT)
    torch.nn.init.uniform_(model.embedding.weight, -0.1, 0.1)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _PEAK_RATE, _EPOCHS * len(batches), pct_start=0.05)
    curve, seconds = [], 0.0
    for _ in range(_EPOCHS):
        random.shuffle(batches)
        for part in range(_EVALUATIONS_IN_AN_EPOCH):
            started = time.perf_counter()
            for batch in batches[part::_EVALUATIONS_IN_AN_EPOCH]:
                with torch.autocast("cpu", enabled=half_type(torch.device("cpu")) is not None):
                    loss = model.loss(batch) / num_targets(batch)
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
            seconds += time.perf_counter() - started
            curve.append([seconds, model.perplexity(dev)])
    return {"dev": curve[-1][1], "curve": curve}
