"""Kaldi's PTB recipe after `rnnlm link --preset quick`, against the same recipe on Kaldi."""

import math
import shutil
import statistics
from pathlib import Path

import kaldi_recipe as kaldi
from measuring import spread, timed
from parts import Benchmark
from tables import Figures, markdown, with_range

# The calls that the recipe makes, with its arguments. The conda package of Kaldi has no recipes.
_RECIPE = """\
set -e
cd "$(dirname "$0")"
dir=exp/rnnlm
mkdir -p $dir/config
rnnlm/validate_text_dir.py data/text
rnnlm/ensure_counts_present.sh data/text
rnnlm/get_vocab.py data/text > $dir/config/words.txt
echo '<unk>' > $dir/config/oov.txt
echo 'ptb 1 1.0' > $dir/config/data_weights.txt
rnnlm/get_unigram_probs.py --vocab-file=$dir/config/words.txt --unk-word='<unk>' \\
  --data-weights-file=$dir/config/data_weights.txt data/text > $dir/config/unigram_probs.txt
rnnlm/choose_features.py --unigram-probs=$dir/config/unigram_probs.txt --use-constant-feature=true \\
  --special-words='<s>,</s>,<brk>,<unk>' $dir/config/words.txt > $dir/config/features.txt
cat > $dir/config/xconfig <<END
input name=input dim=400
{layers}
output-layer name=output dim=400 include-log-softmax=false
END
rnnlm/validate_config_dir.sh data/text $dir/config
rnnlm/prepare_rnnlm_dir.sh data/text $dir/config $dir
rnnlm/train_rnnlm.sh --use-gpu false --num-epochs {epochs} --cmd run.pl $dir
"""


def _linked_recipe(benchmark: Benchmark) -> Path:
    """The script of a new recipe."""
    recipe = benchmark.out / "linked"
    shutil.rmtree(recipe, ignore_errors=True)
    (recipe / "data/text").mkdir(parents=True)
    for name in ("ptb.txt", "dev.txt"):
        shutil.copyfile(benchmark.data / "text" / name, recipe / "data/text" / name)
    script = recipe / "run.sh"
    script.write_text(_RECIPE.format(layers="\n".join(kaldi.NETWORKS["TDNN"]), epochs=kaldi.EPOCHS), "utf-8")
    benchmark.rnnlm("link", "--preset", "quick", recipe)
    return script


def measure_ours(benchmark: Benchmark) -> Figures:
    script = _linked_recipe(benchmark)
    seconds = timed(["bash", script], benchmark.log).seconds
    dev = benchmark.perplexity(script.parent / "exp/rnnlm", benchmark.data / "text/dev.txt")["perplexity"]
    return {"seconds": seconds, "dev": dev}


def measure(benchmark: Benchmark) -> Figures:
    threads, speeds, runs = kaldi.best_threads(benchmark, "TDNN"), [], []
    for _ in range(benchmark.runs):
        speeds.append(kaldi.speed(benchmark, "TDNN", threads))
        runs.append(measure_ours(benchmark))
    words_to_best = len(kaldi.PUBLISHED_OBJECTIVES) * kaldi.WORDS_PER_ITERATION
    return {
        "kaldi_seconds": words_to_best / statistics.median(speeds),
        "seconds": spread([run["seconds"] for run in runs]),
        "dev": runs[-1]["dev"],
    }


def table(figures: Figures) -> str:
    kaldi_seconds, seconds = figures["kaldi_seconds"], figures["seconds"]
    kaldi_dev = math.exp(-kaldi.PUBLISHED_OBJECTIVES[-1])
    ours = [f"{figures['dev']:.1f}", with_range(seconds, ".1f"), f"{kaldi_seconds / seconds['median']:.1f}"]
    rows = [["on Kaldi", f"{kaldi_dev:.1f}", f"{kaldi_seconds:,.0f}", "1"], ["after `link --preset quick`", *ours]]
    return (
        markdown("the PTB recipe | dev | seconds | times sooner", rows)
        + "\n\nOur time is of all the recipe's calls, from counting the words to the report. Kaldi's is of its "
        "training alone, up to its best iteration, at its measured speed; its perplexity is the recipe's published one."
    )
