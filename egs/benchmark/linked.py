"""Kaldi's PTB recipe after `rnnlm link`: its own networks by its own method, against Kaldi's steady speed."""

import shutil

import kaldi_recipe as kaldi
from measuring import spread, timed, training_precision
from parts import Benchmark
from tables import Figures, cells, markdown, with_range

# The calls that the recipe makes, with its arguments. The conda package of Kaldi has no recipes.
_START = 'set -e\ncd "$(dirname "$0")"\ndir=exp/rnnlm\n'
_PREPARING = """\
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
"""
_TRAINING = "rnnlm/train_rnnlm.sh --use-gpu false --num-epochs {epochs} --cmd run.pl $dir\n"


def run_recipe(benchmark: Benchmark, network: str, epochs: str, *link_options: str) -> Figures:
    """The seconds of its preparing and of its training, and the dev perplexity."""
    recipe = benchmark.out / "linked"
    shutil.rmtree(recipe, ignore_errors=True)
    (recipe / "data/text").mkdir(parents=True)
    for name in ("ptb.txt", "dev.txt"):
        shutil.copyfile(benchmark.data / "text" / name, recipe / "data/text" / name)
    benchmark.rnnlm("link", *link_options, recipe)
    figures, script = {}, recipe / "run.sh"
    for name, calls in (("preparing", _PREPARING), ("training", _TRAINING)):
        script.write_text(_START + calls.format(layers="\n".join(kaldi.NETWORKS[network]), epochs=epochs), "utf-8")
        figures[name] = timed(["bash", script], benchmark.log).seconds
    return figures | {"dev": benchmark.perplexity(recipe / "exp/rnnlm", benchmark.data / "text/dev.txt")["perplexity"]}


def measure(benchmark: Benchmark) -> Figures:
    rows = []
    for network in kaldi.NETWORKS:
        threads = kaldi.best_threads(benchmark, network)
        speeds, ours = [kaldi.speed(benchmark, network, threads)], []
        for _ in range(benchmark.runs):
            ours.append(kaldi.WORDS_PER_EPOCH / run_recipe(benchmark, network, "1")["training"])
            speeds.append(kaldi.speed(benchmark, network, threads))
        figures = {"ours": spread(ours), "kaldi": spread(speeds)}
        rows.append({"network": network, "precision": training_precision()} | figures)
    return {"rows": rows}


def table(figures: Figures) -> str:
    rows = [
        [
            *cells(one, network="", precision=""),
            with_range(one["ours"]),
            with_range(one["kaldi"]),
            f"{one['ours']['median'] / one['kaldi']['median']:.1f}",
        ]
        for one in figures["rows"]
    ]
    return markdown("network | our precision | our words/s | Kaldi's words/s | times faster", rows)
