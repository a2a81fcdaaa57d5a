"""How training and scoring grow with the vocabulary."""

import shutil

from measuring import RNNLM, spread, steady_speed, timed
from parts import Benchmark
from tables import Figures, cells, markdown, with_range

from rnnlm.text.synthetic import write_symbols, write_zipfian_text
from rnnlm.workdir.layout import WorkDir

_VOCABULARIES, _TRAINING_WORDS, _DEV_WORDS = (10_000, 1_000_000), 400_000, 2000
_XCONFIG = """\
input name=input dim=128
dim-range-component name=vector dim=127
renorm-component name=word
plain-lstm-layer name=lstm cell-dim=128
renorm-component name=context
affine-layer name=prediction input=Append(0, word) dim=127 param-stddev=0.036 bias-stddev=0
output name=output input=Append(prediction, Const(1, 1))
"""


def measure(benchmark: Benchmark) -> Figures:
    text, words, xconfig = benchmark.out / "synthetic", benchmark.out / "synthetic_words.txt", benchmark.out / "xconfig"
    xconfig.write_text(_XCONFIG, encoding="utf-8")
    options = ["--vocab", words, "--xconfig", xconfig, "--features", "false", "--words-per-split", 2 * _TRAINING_WORDS]
    train = [*RNNLM, "train", "--use-gpu", "false", "--stage", 0, "--num-epochs"]
    runs: dict[WorkDir, Figures] = {}
    for size in _VOCABULARIES:
        write_symbols(words, size)
        write_zipfian_text(text / "train.txt", _TRAINING_WORDS, size)
        write_zipfian_text(text / "dev.txt", _DEV_WORDS, size, seed=1)
        work, _ = benchmark.prepare(f"vocabulary_{size}", *options, text)
        training = timed([*train, 1, work.path], benchmark.log)
        scoring = timed([*RNNLM, "perplexity", work.path, text / "dev.txt"], benchmark.log)
        runs[work] = {"vocabulary": size, "training_megabytes": training.megabytes}
        runs[work] |= {"perplexity_megabytes": scoring.megabytes, "perplexity_seconds": scoring.seconds}
    speeds: dict[WorkDir, list[float]] = {work: [] for work in runs}
    for work in [*runs] * benchmark.runs:  # in turn, so that a slow spell of the machine falls on both
        speeds[work].append(steady_speed([*train, 2, work.path], benchmark.log, work.train_log(0, 1), 4)[0])
    for work in runs:
        shutil.rmtree(work.path)
    return {"runs": [figures | {"speed": spread(speeds[work])} for work, figures in runs.items()]}


def table(figures: Figures) -> str:
    rows = [
        [
            f"{one['vocabulary']:,}",
            with_range(one["speed"]),
            f"{figures['runs'][0]['speed']['median'] / one['speed']['median']:.2f}",
            *cells(one, training_megabytes=",.0f", perplexity_seconds=".1f", perplexity_megabytes=",.0f"),
        ]
        for one in figures["runs"]
    ]
    return markdown("vocabulary | `train`, words/s | cost of a step | peak MB | `perplexity`, seconds | peak MB", rows)
