"""Helpers that several test files use."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from rnnlm.batches.layouts import Eg
from rnnlm.batches.pieces import Minibatch
from rnnlm.batches.sampler import Samples
from rnnlm.cli.main import main
from rnnlm.formats.kaldi.lattices import read_lattices
from rnnlm.formats.kaldi.stream import Reader

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
RNNLM = [sys.executable, "-m", "rnnlm"]

SMALL_LSTM = """\
input name=input dim=25
dim-range-component name=vector dim=24
renorm-component name=word
plain-lstm-layer name=lstm cell-dim=24
affine-layer name=prediction dim=24 bias-stddev=0
output name=output input=Append(prediction, Const(1, 1))
"""


def invoke(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def rnnlm(*arguments, **options):
    """Run a command in this process, and return its standard output."""
    result = invoke(*arguments, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def messages(*arguments, **options):
    """The standard error of a command that must succeed."""
    result = invoke(*arguments, **options)
    assert result.exit_code == 0, result.output
    return result.stderr


def refusal(*arguments, **options):
    """The one line of error with which a command must fail."""
    result = invoke(*arguments, **options)
    assert result.exit_code != 0, result.output
    errors = [line for line in result.stderr.splitlines() if line.startswith("Error: ")]
    assert errors[-1] == result.stderr.splitlines()[-1]
    return errors[-1]


def shell(command, **options):
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy(source, target):
    return Path(shutil.copytree(source, target, symlinks=True))


def metrics(directory):
    lines = (directory / "metrics.jsonl").read_text().splitlines()
    return [{"dev_unit_perplexity": None} | json.loads(line) for line in lines]


def models(directory):
    """The bytes of every network and embedding, by file name."""
    return {path.name: path.read_bytes() for pattern in ("*.raw", "*.mat") for path in directory.glob(pattern)}


def numbers(text, skip=0):
    """All the numbers of some lines, after the first `skip` fields of each."""
    return np.array([float(field) for line in text.splitlines() for field in line.split()[skip:]])


def kaldi_scores(directory, sentences, normalize=False):
    """`rnnlm-sentence-probs` on a directory's final model, with unknown words mapped."""
    ids = dict(line.split() for line in (directory / "config/words.txt").read_text().splitlines())
    lines = [
        " ".join(ids.get(word) or ids["<unk>"] for word in line.split()) for line in sentences.read_text().splitlines()
    ]
    (directory / "keyed.int").write_text("".join(f"s{number} {line}\n" for number, line in enumerate(lines)))
    embedding = "word_embedding.final.mat"
    if (directory / "word_feats.txt").exists():
        embedding = "'rnnlm-get-word-embedding word_feats.txt feat_embedding.final.mat -|'"
    command = f"rnnlm-sentence-probs $(cat special_symbol_opts.txt) --normalize-probs={str(normalize).lower()}"
    return numbers(shell(f"{command} final.raw {embedding} keyed.int", cwd=directory), skip=1)


def kaldi_iteration(directory, iteration, egs=None):
    """One job of Kaldi's trainer, with its log where Kaldi's script puts it."""
    kind = "feat" if (directory / "word_feats.txt").exists() else "word"
    size = len((directory / "config/words.txt").read_text().splitlines())
    sampling = "--num-samples=300 sampling.lm" if (directory / "sampling.lm").exists() else ""
    symbols = (directory / "special_symbol_opts.txt").read_text().strip()
    egs = egs or f"'ark:head -n 300 text/1.txt | rnnlm-get-egs {symbols} --vocab-size={size} {sampling} - ark:- |'"
    shell(
        f"mkdir -p log; rnnlm-train --use-gpu=no {'--read-sparse-word-features=word_feats.txt' * (kind == 'feat')} "
        "--rnnlm.max-param-change=0.5 --embedding.max-param-change=0.5 --embedding.learning-rate=0.0001 "
        f"'--read-rnnlm=nnet3-copy --learning-rate=0.001 {iteration}.raw -|' --write-rnnlm={iteration + 1}.raw "
        f"--read-embedding={kind}_embedding.{iteration}.mat --write-embedding={kind}_embedding.{iteration + 1}.mat "
        f"{egs} 2>log/train.{iteration}.1.log",
        cwd=directory,
    )


def kaldi_egs(path):
    """The egs of one of Kaldi's text archives."""
    reader, egs = Reader.open(path), []
    while reader.peek_token():
        fields = {}
        for _ in ("key", "<RnnlmExample>"):
            reader.token()
        for read in [reader.integer] * 5 + [reader.integers] * 2 + [reader.vector, reader.integers, reader.vector]:
            name = reader.token()[1:-1]
            fields[name] = read()
        reader.expect("</RnnlmExample>")
        shape, targets, samples = (fields["ChunkLength"], fields["NumChunks"]), fields["OutputWords"], None
        if len(fields["SampledWords"]):
            samples = Samples(
                *(fields[name].reshape(-1, fields["NumSamples"]) for name in ("SampledWords", "SampleInvProbs"))
            )
            targets = np.take_along_axis(samples.words, targets.reshape(len(samples.words), -1), 1)
        egs.append(
            Eg(
                Minibatch(*(part.reshape(shape) for part in (fields["InputWords"], targets, fields["OutputWeights"]))),
                samples,
            )
        )
    return egs


def all_paths(archive):
    """Every path of an archive by brute force: (key, words) -> its graph cost, acoustic cost and alignment."""
    paths = {}
    for lattice in read_lattices(archive):
        arcs = list(lattice.arcs())
        pending = [(lattice.start, (), 0.0, 0.0, b"")]
        for state, words, graph, acoustic, alignment in pending:
            if state == lattice.end and graph + acoustic < sum(paths.get((lattice.key, words), [1e9])[:2]):
                paths[lattice.key, words] = graph, acoustic, alignment
            pending += [
                (target, words + (word,) * bool(word), graph + arc_graph, acoustic + arc_acoustic, alignment + ids)
                for source, target, word, arc_graph, arc_acoustic, ids in arcs
                if source == state
            ]
    return paths


def kaldi_paths(table):
    rows = [line.split("\t") for line in table.read_text().splitlines()]
    return {
        (key, tuple(map(int, words.split()))): (float(graph), float(acoustic)) for key, words, graph, acoustic in rows
    }


def assert_same_costs(ours, expected, tolerance=1e-3):
    assert ours.keys() == expected.keys()
    np.testing.assert_allclose([ours[key][:2] for key in ours], [expected[key][:2] for key in ours], atol=tolerance)


def wait_until(condition, process=None):
    """Returns what the condition gave. The limit only keeps a fault from hanging the tests."""
    deadline = time.monotonic() + 180
    while not (result := condition()):
        assert time.monotonic() < deadline and (process is None or process.poll() is None)
        time.sleep(0.01)
    return result


def processes_naming(path):
    """The ids of the living processes that have the path in their command line."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(entry.parent.name)] * (os.fsencode(path) in entry.read_bytes())
    return found


def text_of(path):
    with suppress(FileNotFoundError):
        return path.read_text()
    return ""


def start(*arguments, **options):
    """A command in a process of its own, whose pipe stays open for as long as any of its children lives."""
    command = [*RNNLM, *map(str, arguments)]
    # Tests that were started in the background would pass on their ignoring of Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_symbols(path, words):
    path.write_text("".join(f"{word} {index}\n" for index, word in enumerate(dict.fromkeys(["<eps>", *words]))))
