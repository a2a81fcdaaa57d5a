"""What other choices than the default do to the WER of `dev_other`, with untuned weights."""

import lzma

from panel_speech import SETS, Trials, kenlm_arguments, trained_model
from parts import Benchmark
from tables import Figures, markdown

_CONTEXT = "--context", "true"


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    trials, quick = Trials(benchmark, SETS["`dev_other`"]), trained_model(benchmark, "novels")
    parts = [benchmark.speech_file(f"text/novels_{name}.txt.xz") for name in ("2m", "rest")]
    all_text = benchmark.out / "novels.txt"
    all_text.write_bytes(b"".join(lzma.decompress(part.read_bytes()) for part in parts))
    tiny = benchmark.trained(parts[0], "novels_tiny", "--preset", "tiny").path
    of_units = benchmark.trained(parts[0], "novels_bpe", "--units", "bpe").path
    in_context = benchmark.trained(parts[0], "novels_context", *_CONTEXT).path
    of_all_text = benchmark.trained(all_text, "novels_all").path
    return {
        "the default": trials.untuned(quick),
        "`--preset tiny`": trials.untuned(tiny),
        "`--units bpe`": trials.untuned(of_units),
        "`--context true`, with chapters as recordings": trials.untuned(
            *_CONTEXT, "--utt2spk", trials.recordings(), in_context
        ),
        "the default, on 12.6 million words": trials.untuned(of_all_text),
        "KenLM's 4-gram of those words": trials.untuned(*kenlm_arguments(benchmark, of_all_text)),
    }


def table(figures: Figures) -> str:
    return markdown("model | WER", [[name, f"{wer:.2f}"] for name, wer in figures.items()])
