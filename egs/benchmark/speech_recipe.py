"""`dev_other`, with `egs/nbest/run.sh` at its defaults.

The recipe runs whole with one half of the speakers as its dev set and the other as its test set, and that run is timed.
Then it tunes and rescores again with the halves swapped, and both ways round with context.
"""

import shutil
import sys
from pathlib import Path

from measuring import timed
from parts import Benchmark
from speech_folds import DevSet, chapter_table, comparison, comparison_table, dev_set, judged, kenlm_rows, plain_text
from tables import Figures

_RECIPE = Path(__file__).resolve().parents[1] / "nbest" / "run.sh"
_FOLDER = "speech_recipe"
_TUNING_STAGE = 5


def _both_ways_round(
    benchmark: Benchmark, dev: DevSet, name: str, text: Path, first_stage: int, *options: object
) -> tuple[Figures, float]:
    """The held-out figures, and the seconds of the first of the two runs."""
    folder = benchmark.out / _FOLDER
    recipe = ["env", f"RNNLM_PYTHON={sys.executable}", "RNNLM_USE_GPU=false", _RECIPE, "--dir", folder, *options]
    outputs, seconds = [], []
    for stage, (tuned_on, held_out) in ((first_stage, dev.halves), (_TUNING_STAGE, dev.halves[::-1])):
        command = [*recipe, "--stage", stage, text, tuned_on.nbest, tuned_on.references, held_out.nbest]
        seconds.append(timed(command, benchmark.log).seconds)
        outputs.append((folder / "test.txt").replace(held_out.nbest.with_suffix(f".{name}.txt")))
    return judged(benchmark, dev, name, outputs), seconds[0]


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    dev, text = dev_set(benchmark), plain_text(benchmark, "novels_2m", ["novels_2m"])
    shutil.rmtree(benchmark.out / _FOLDER, ignore_errors=True)
    by_default, seconds = _both_ways_round(benchmark, dev, "recipe", text, 0)
    chapters = chapter_table(dev)
    context = "--context", "true", "--dev-utt2spk", chapters, "--test-utt2spk", chapters
    in_context, _ = _both_ways_round(benchmark, dev, "recipe_context", text, _TUNING_STAGE, *context)
    _, rows = kenlm_rows(benchmark, text, benchmark.out / _FOLDER / "forward", dev)
    rows["the recipe, from text to result"] = by_default | {"training_seconds": seconds}
    rows["the same models with `--context true`, chapter by chapter"] = in_context
    return comparison(benchmark, dev, rows)


def table(figures: Figures) -> str:
    return comparison_table(figures)
