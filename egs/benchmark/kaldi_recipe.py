"""Kaldi's PTB recipe, run with Kaldi's own programs.

The conda package has no scripts, so `rnnlm prepare` makes the directory. Its files are the ones Kaldi's scripts write.
"""

import math
import shlex
import shutil
from functools import cache
from pathlib import Path

from measuring import RNNLM, SECONDS_OF_STEADY_SPEED, Command, steady_speed, timed
from parts import Benchmark

from rnnlm.cores import usable_cores
from rnnlm.formats.kaldi.matrix import read_matrix, write_matrix
from rnnlm.text.counts import count_words
from rnnlm.text.sentences import read_sentences
from rnnlm.text.vocabulary import vocabulary_by_count
from rnnlm.trainer.final import link_final
from rnnlm.trainer.plan import Segment, make_plan
from rnnlm.workdir.inputs import load_split_counts, load_vocabulary
from rnnlm.workdir.layout import FINAL, ConfigDir, WorkDir

EPOCHS = "40"
WORDS_PER_EPOCH = 929_589
WORDS_PER_ITERATION = 5 * WORDS_PER_EPOCH
PUBLISHED_OBJECTIVES = [-5.29, -5.05, -4.96]  # the recipe's own dev figures, up to its best iteration

_TDNN = "relu-renorm-layer name=tdnn{} dim=400 input=Append(0, IfDefined(-{}))"
_LSTM = "fast-lstmp-layer name=lstm{} cell-dim=400 recurrent-projection-dim=100 non-recurrent-projection-dim=100"
NETWORKS = {
    "TDNN": [_TDNN.format(1, 1), _TDNN.format(2, 1), _TDNN.format(3, 2)],
    "TDNN-LSTM": [_TDNN.format(1, 1), _LSTM.format(1), _TDNN.format(2, 3), _LSTM.format(2), _TDNN.format(3, 3)],
}


def prepare(text: Path, network: str, directory: Path) -> WorkDir:
    shutil.rmtree(directory, ignore_errors=True)
    config, work = ConfigDir(directory / "given"), WorkDir(directory)
    config.path.mkdir(parents=True)
    layers = [
        "input name=input dim=400",
        *NETWORKS[network],
        "output-layer name=output dim=400 include-log-softmax=false",
    ]
    contents = {config.xconfig: layers, config.oov: ["<unk>"], config.data_weights: ["ptb 1 1.0"]}
    contents[config.words] = list(vocabulary_by_count(count_words(text / "ptb.txt")).lines())
    for path, lines in contents.items():
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    timed(
        [*RNNLM, "prepare", "--config-dir", config.path, "--features", "true", text, directory],
        directory / "prepare.log",
    )
    write_matrix(work.embedding(0), read_matrix(work.embedding(0)).round(2))  # as Kaldi's script rounds it
    return work


def _quoted(*paths: Path) -> str:
    return shlex.join(map(str, paths))


def training_command(work: WorkDir, iteration: int) -> Command:
    num_splits, repeats = load_split_counts(work)
    rate = make_plan([Segment(0, {"num_epochs": EPOCHS})], num_splits, repeats)[iteration].rate
    vocabulary = load_vocabulary(work)
    egs = f"rnnlm-get-egs --srand={iteration} --vocab-size={len(vocabulary)} {vocabulary.special.options_line()}"
    return [
        *("rnnlm-train", "--use-gpu=no", "--rnnlm.max-param-change=0.5", "--embedding.max-param-change=0.5"),
        *(f"--embedding.learning-rate={rate / 10}", "--embedding.l2-regularize=0.005"),
        f"--read-sparse-word-features={work.word_feats}",
        f"--read-rnnlm=nnet3-copy --learning-rate={rate} {_quoted(work.network(iteration))} -|",
        *(f"--write-rnnlm={work.network(iteration + 1)}", f"--read-embedding={work.embedding(iteration)}"),
        f"--write-embedding={work.embedding(iteration + 1)}",
        f"ark,bg:cat {_quoted(*[work.splits.split(1)] * repeats)} | {egs} {_quoted(work.sampling_lm)} - ark:- |",
    ]


def _model_arguments(work: WorkDir) -> tuple[list[str], str]:
    embedding = f"rnnlm-get-word-embedding {_quoted(work.word_feats, work.embedding(FINAL))} -|"
    return load_vocabulary(work).special.options_line().split(), embedding


def scoring_command(work: WorkDir, text: Path, num_sentences: int) -> tuple[Command, int]:
    """For the first sentences of a text; and how many words they have."""
    ids, keyed = load_vocabulary(work).ids, work.path / "keyed.int"
    sentences = list(read_sentences(text))[:num_sentences]
    lines = (f"s{number} {' '.join(str(ids[word]) for word in words)}\n" for number, words in enumerate(sentences))
    keyed.write_text("".join(lines), encoding="utf-8")
    symbols, embedding = _model_arguments(work)
    command = ["rnnlm-sentence-probs", *symbols, "--normalize-probs=true", work.network(FINAL), embedding, keyed]
    return command, sum(len(words) + 1 for words in sentences)


def rescoring_command(
    work: WorkDir, lang: Path, decode: Path, out: Path, weight: float, order: int, beam: float
) -> Command:
    """As `lmrescore_pruned.sh` runs it, on all the folder's lattices."""
    symbols, embedding = _model_arguments(work)
    out.mkdir(parents=True, exist_ok=True)
    return [
        *("lattice-lmrescore-kaldi-rnnlm-pruned", *symbols, f"--lm-scale={weight}", "--acoustic-scale=0.1"),
        *(f"--max-ngram-order={order}", f"--lattice-compose-beam={beam}"),
        *(lang / "G.fst", embedding, work.network(FINAL)),
        f"ark:gunzip -c {_quoted(*sorted(decode.glob('lat.*.gz')))} |",
        f"ark,t:| gzip -c > {_quoted(out / 'lat.1.gz')}",
    ]


def use_model(work: WorkDir, iteration: int) -> Path:
    link_final(work, iteration)
    return work.path


@cache
def directory(benchmark: Benchmark, network: str) -> WorkDir:
    return prepare(benchmark.data / "text", network, benchmark.out / f"kaldi_{network}")


def speed(benchmark: Benchmark, network: str, threads: int) -> float:
    work = directory(benchmark, network)
    log = work.path / "speed.log"
    return steady_speed(training_command(work, 0), log, log, SECONDS_OF_STEADY_SPEED, threads)[0]


def published_curve(words_per_second: float) -> list[list[float]]:
    """The seconds and dev perplexity of each iteration up to the recipe's best, at this speed."""
    seconds = WORDS_PER_ITERATION / words_per_second
    return [[number * seconds, math.exp(-value)] for number, value in enumerate(PUBLISHED_OBJECTIVES, 1)]


@cache
def best_threads(benchmark: Benchmark, network: str) -> int:
    counts = sorted({2**power for power in range(usable_cores().bit_length())} | {usable_cores()})
    return max(counts, key=lambda threads: speed(benchmark, network, threads))
