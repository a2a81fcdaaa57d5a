"""Word error rates on real n-best lists, by two-fold cross-validation over the speakers.

The speakers of `dev_other`, in order, go to two halves in turn. `rnnlm rescore-nbest --ref` tunes the weights on one
half, `--config` applies them to the other, and the same is done the other way round. `rnnlm wer` then scores the two
held-out results together, so no utterance is judged with weights that were tuned on its speaker.
"""

import json
import lzma
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measuring import lmplz_command, timed
from parts import Benchmark
from tables import Figures, cells, markdown

from rnnlm.formats.files.atomic import atomic_file, write_lines
from rnnlm.formats.files.text import read_rows
from rnnlm.formats.keyed_text import read_transcripts
from rnnlm.rescoring.word_errors.edit_distance import errors_of_each

KENLM = "KenLM's 4-gram"
KENLM_AS_USUAL = "KenLM's 4-gram, with the usual weights only"
_USUAL_WEIGHTS_ONLY = ("--unigram-weight", 0, "--letter-penalty", 0)


@dataclass(frozen=True)
class Half:
    nbest: Path
    references: Path


@dataclass(frozen=True)
class DevSet:
    folder: Path
    halves: tuple[Half, Half]
    references: Path
    first_pass_wer: float
    oracle_wer: float


def speech_file(benchmark: Benchmark, name: str) -> Path:
    assert benchmark.speech is not None
    return benchmark.speech / name


def _speaker(utterance: str) -> str:
    return utterance.partition("-")[0]


def dev_set(benchmark: Benchmark, name: str = "dev_other") -> DevSet:
    folder, references_path = benchmark.out / "speech" / name, speech_file(benchmark, f"nbest/{name}.ref.gz")
    references = read_transcripts(references_path)
    rows = [fields for _, fields in read_rows(speech_file(benchmark, f"nbest/{name}.nbest.gz"))]
    speakers = sorted({_speaker(utterance) for utterance in references})
    halves = Half(folder / "a.nbest", folder / "a.ref"), Half(folder / "b.nbest", folder / "b.ref")
    for half, own in zip(halves, (set(speakers[::2]), set(speakers[1::2]))):
        write_lines(half.nbest, (" ".join(fields) for fields in rows if _speaker(fields[0]) in own))
        write_lines(half.references, (" ".join([key, *references[key]]) for key in references if _speaker(key) in own))

    best_first: dict[str, list[list[str]]] = {}
    for utterance, _, *words in sorted(rows, key=lambda fields: -float(fields[1])):
        best_first.setdefault(utterance, []).append(words)
    errors = [errors_of_each(words, best_first[utterance]) for utterance, words in references.items()]
    num_words = sum(map(len, references.values()))
    first_pass = 100 * sum(int(one[0]) for one in errors) / num_words
    oracle = 100 * sum(int(one.min()) for one in errors) / num_words
    return DevSet(folder, halves, references_path, first_pass, oracle)


def chapter_table(dev: DevSet) -> Path:
    """A file for `--utt2spk`, in which each chapter is a recording."""
    path = dev.folder / "utt2chapter"
    write_lines(path, (f"{key} {key.rpartition('-')[0]}" for key in read_transcripts(dev.references)))
    return path


def judged(benchmark: Benchmark, dev: DevSet, name: str, outputs: Sequence[Path], *wer_options: object) -> Figures:
    """The WER of the two halves' results together, and the points that they gain on the first pass."""
    joined = dev.folder / f"{name}.txt"
    joined.write_bytes(b"".join(path.read_bytes() for path in outputs))
    (system,) = json.loads(benchmark.rnnlm("wer", "--json", *wer_options, dev.references, joined).output)["systems"]
    return {"wer": system["wer"], "gain": dev.first_pass_wer - system["wer"], "output": str(joined)}


def two_fold(
    benchmark: Benchmark,
    name: str,
    models: Sequence[Path],
    *options: object,
    dev: DevSet | None = None,
    wer_options: Sequence[object] = (),
) -> Figures:
    """`name` is for the result's files, and `options` are those of `rescore-nbest`. A model may be an ARPA file."""
    dev = dev or dev_set(benchmark)
    outputs, weights, seconds = [], [], 0.0
    for number, (tuned_on, held_out) in enumerate([dev.halves, dev.halves[::-1]]):
        config, output = dev.folder / f"{name}.{number}.conf", dev.folder / f"{name}.{number}.txt"
        tuning = ["--ref", tuned_on.references, "--output-config", config]
        report = benchmark.rnnlm("rescore-nbest", "--json", *options, *tuning, *models, tuned_on.nbest, output).output
        weights.append(json.loads(report)["weights"])
        applying = ["--config", config, *options, *models, held_out.nbest, output]
        seconds += benchmark.rnnlm("rescore-nbest", *applying).seconds
        outputs.append(output)
    return judged(benchmark, dev, name, outputs, *wer_options) | {"weights": weights, "rescoring_seconds": seconds}


def two_fold_of_ngram(
    benchmark: Benchmark, name: str, arpa: Path, model: Path, dev: DevSet | None = None, options: Sequence[object] = ()
) -> Figures:
    """An n-gram alone. `model` gets no weight, and only lends its price for the spelling of unknown words."""
    figures = two_fold(benchmark, name, [arpa, model], "--model-shares", "1,0", *options, dev=dev)
    del figures["rescoring_seconds"]  # which has the idle model's time in it
    return figures


def plain_text(benchmark: Benchmark, name: str, parts: Sequence[str]) -> Path:
    path = benchmark.out / "speech" / f"{name}.txt"
    with atomic_file(path) as joined:
        for part in parts:
            with lzma.open(speech_file(benchmark, f"text/{part}.txt.xz")) as text:
                shutil.copyfileobj(text, joined)
    return path


def kenlm_rows(benchmark: Benchmark, text: Path, model: Path, dev: DevSet) -> tuple[Path, dict[str, Figures]]:
    """KenLM's unpruned 4-gram of a plain text, and its figures."""
    arpa = text.with_suffix(".arpa")
    seconds = timed(lmplz_command(4, text, arpa), benchmark.log).seconds
    as_usual = two_fold_of_ngram(benchmark, f"kenlm_usual_{text.stem}", arpa, model, dev, _USUAL_WEIGHTS_ONLY)
    as_ours = two_fold_of_ngram(benchmark, f"kenlm_{text.stem}", arpa, model, dev)
    return arpa, {KENLM_AS_USUAL: as_usual, KENLM: as_ours | {"training_seconds": seconds}}


def comparison(benchmark: Benchmark, dev: DevSet, rows: dict[str, Figures]) -> Figures:
    """Adds to each row how often it beats KenLM's in paired bootstrap samples."""
    for label, row in rows.items():
        if label != KENLM:
            arguments = ["--normalize", "true", dev.references, rows[KENLM]["output"], row["output"]]
            paired = json.loads(benchmark.rnnlm("wer", "--json", *arguments).output)
            row["beats_kenlm"] = paired["probability_of_improvement"]
    return {"first_pass": dev.first_pass_wer, "oracle": dev.oracle_wer, "rows": rows}


def comparison_table(figures: Figures) -> str:
    kenlm_gain = figures["rows"][KENLM]["gain"]
    lines = [["none: the first pass", f"{figures['first_pass']:.2f}", "", "", "", "", ""]]
    for label, row in figures["rows"].items():
        lines.append(
            [
                label,
                f"{row['wer']:.2f}",
                f"{row['gain']:.2f}",
                f"{row['gain'] / kenlm_gain:.2f}" if kenlm_gain > 0 else "",
                *cells(row, beats_kenlm=".1%", training_seconds=",.0f", rescoring_seconds=".1f"),
            ]
        )
    lines.append(["the oracle", f"{figures['oracle']:.2f}", "", "", "", "", ""])
    header = "rescored by | WER | gain | over KenLM's gain | samples that beat KenLM | training, s | rescoring, s"
    return markdown(header, lines)
