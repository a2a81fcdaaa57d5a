"""As the part `speech`, for `egs/nbest/run.sh` at its defaults.

The recipe runs whole with one half of the speakers as its dev set and the other as its test set, and that run is timed.
Then it tunes and rescores again with the halves swapped.
"""

import shutil
import sys
from pathlib import Path

from measuring import timed
from parts import Benchmark
from speech_folds import comparison, comparison_table, dev_set, judged, kenlm_rows, plain_text
from tables import Figures

_RECIPE = Path(__file__).resolve().parents[1] / "nbest" / "run.sh"
_TUNING_STAGE = 5


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    dev, text = dev_set(benchmark), plain_text(benchmark, "novels_2m", ["novels_2m"])
    folder = benchmark.out / "speech_recipe"
    shutil.rmtree(folder, ignore_errors=True)
    recipe = ["env", f"RNNLM_PYTHON={sys.executable}", "RNNLM_USE_GPU=false", _RECIPE, "--dir", folder]
    outputs, seconds = [], []
    for stage, (tuned_on, held_out) in ((0, dev.halves), (_TUNING_STAGE, dev.halves[::-1])):
        command = [*recipe, "--stage", stage, text, tuned_on.nbest, tuned_on.references, held_out.nbest]
        seconds.append(timed(command, benchmark.log).seconds)
        outputs.append((folder / "test.txt").replace(held_out.nbest.with_suffix(".recipe.txt")))
    _, rows = kenlm_rows(benchmark, text, folder / "forward", dev)
    of_recipe = judged(benchmark, dev, "recipe", outputs) | {"training_seconds": seconds[0]}
    return comparison(benchmark, dev, rows | {"the recipe, from text to result": of_recipe})


def table(figures: Figures) -> str:
    return comparison_table(figures)
