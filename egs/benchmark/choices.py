"""What other choices than the default do to the WER of `dev_other`, with untuned weights."""

from panel_speech import SETS, Trials, trained_model
from parts import Benchmark
from tables import Figures, markdown

_CONTEXT = "--context", "true"


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    trials, quick = Trials(benchmark, SETS["`dev_other`"]), trained_model(benchmark, "novels")
    text = benchmark.speech_file("text/novels_2m.txt.xz")
    tiny = benchmark.trained(text, "novels_tiny", "--preset", "tiny").path
    of_units = benchmark.trained(text, "novels_bpe", "--units", "bpe").path
    in_context = benchmark.trained(text, "novels_context", *_CONTEXT).path
    return {
        "the default": trials.untuned(quick),
        "`--preset tiny`": trials.untuned(tiny),
        "`--units bpe`": trials.untuned(of_units),
        "`--context true`, with chapters as recordings": trials.untuned(
            *_CONTEXT, "--utt2spk", trials.recordings(), in_context
        ),
    }


def table(figures: Figures) -> str:
    return markdown("model | WER", [[name, f"{wer:.2f}"] for name, wer in figures.items()])
