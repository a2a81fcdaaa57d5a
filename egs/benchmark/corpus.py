"""How preparing and training grow with the corpus."""

import shutil

from measuring import RNNLM, steady_speed
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.text.synthetic import write_zipfian_text
from rnnlm.workdir.inputs import load_vocabulary

_CORPUS_WORDS, _CORPUS_VOCABULARY = (10_000_000, 100_000_000), 200_000


def measure(benchmark: Benchmark) -> Figures:
    runs, text = [], benchmark.out / "synthetic.txt"
    for num_words in _CORPUS_WORDS:
        write_zipfian_text(text, num_words, _CORPUS_VOCABULARY)
        work, figures = benchmark.prepare("corpus", text)
        command = [*RNNLM, "train", "--use-gpu", "false", work.path]
        speed, megabytes = steady_speed(command, benchmark.log, work.train_log(0, 1), 10)
        runs.append(figures | {"words": num_words, "vocabulary": len(load_vocabulary(work))})
        runs[-1] |= {"words_per_second": speed, "trainer_megabytes": megabytes}
        shutil.rmtree(work.path)
    text.unlink()
    return {"runs": runs}


def table(figures: Figures) -> str:
    rows = [
        [
            *cells(one, words=",", vocabulary=",", seconds=".1f"),
            f"{one['words'] / one['seconds']:,.0f}",
            *cells(one, megabytes=",.0f", words_per_second=",.0f", trainer_megabytes=",.0f"),
        ]
        for one in figures["runs"]
    ]
    return markdown("words | vocabulary | `prepare`, seconds | words/s | peak MB | `train`, words/s | peak MB", rows)
