"""What context gains on real speech, with chapters as recordings."""

from parts import Benchmark
from speech_folds import chapter_table, dev_set, speech_file, two_fold
from tables import Figures, cells, markdown

_CONTEXT = "--context", "true"


def measure(benchmark: Benchmark) -> Figures:
    if not benchmark.speech:
        return {}
    dev, text = dev_set(benchmark), speech_file(benchmark, "text/novels_2m.txt.xz")
    plain = benchmark.trained(text, "speech_quick").path
    running = benchmark.trained(text, "speech_context", *_CONTEXT).path
    in_context = *_CONTEXT, "--utt2spk", chapter_table(dev)
    return {
        "`quick`, each utterance alone": two_fold(benchmark, "alone", [plain], dev=dev),
        "`quick`, with the cache": two_fold(benchmark, "cache", [plain], *in_context, dev=dev),
        "`quick --context true`, with its state and the cache": two_fold(
            benchmark, "context", [running], *in_context, dev=dev
        ),
    }


def table(figures: Figures) -> str:
    rows = [[name, *cells(row, wer=".2f", rescoring_seconds=".1f")] for name, row in figures.items()]
    return markdown("rescored by | WER | rescoring, s", rows)
