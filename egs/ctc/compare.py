"""Decode emissions with pyctcdecode: greedily, with an n-gram, with our model, and with the two mixed.

Each language model's weights are tuned on dev by the same search, and then used on test.
"""

import json
import logging
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import click
import kaldialign
import kenlm
from emissions import read_emissions
from pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel

import rnnlm
from rnnlm.arrays import Floats
from rnnlm.cli.common import PATH, Command
from rnnlm.cores import usable_cores
from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.nbest import NbestList
from rnnlm.formats.symbols import is_ordinary
from rnnlm.rescoring.word_errors.comparing import normalized
from rnnlm.rescoring.word_errors.recordings import find_recordings
from rnnlm.rescoring.word_errors.references import match_references, read_references

Weights = dict[str, float]
_STEPS = {"alpha": 0.15, "beta": 1.0, "unk_score_offset": 3.0}  # the last is KenLM's price for an unknown word
_words = normalized("", None)  # as `rnnlm wer --normalize true` compares them
_log = logging.getLogger("rnnlm.ctc")


@dataclass(frozen=True)
class DataSet:
    labels: list[str]
    utterances: list[str]
    log_probs: list[Floats]  # each [frames, labels]
    references: list[list[str]]
    pieces: list[list[int]]  # for each reference, the numbers of its utterances


@dataclass(frozen=True)
class Decoded:
    texts: list[str]
    wer: float
    seconds: float  # of processor time, in all


@dataclass(frozen=True)
class Result:
    weights: Weights
    dev_wer: float
    test_wer: float
    untuned_test_wer: float
    test_seconds: float


def read_data_set(emissions_path: Path, text: Path) -> DataSet:
    emissions, references = read_emissions(emissions_path), read_references(text)
    utterances, segments = list(emissions.log_probs), text.with_name("segments")
    lists = [NbestList(utterance, []) for utterance in utterances]
    recordings = find_recordings(lists, segments, None) if segments.exists() else None
    pieces = match_references(str(emissions_path), utterances, recordings, references, "left out")
    words = [_words(references[key] or "") for key in pieces]
    if not any(words):
        raise RnnlmError(f"{text}: there are no words in it; write each line as an utterance id, then its words.")
    return DataSet(emissions.labels, utterances, list(emissions.log_probs.values()), words, list(pieces.values()))


def _decode_one(decode: Callable[[Floats], str], log_probs: Floats) -> tuple[str, float]:
    start = time.process_time()
    return decode(log_probs), time.process_time() - start


def decode_all(decode: Callable[[Floats], str], data: DataSet, jobs: int) -> Decoded:
    # Only a forked process finds the language model, which pyctcdecode keeps outside its decoder.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        texts, seconds = zip(*pool.map(partial(_decode_one, decode), data.log_probs))
    heard = [_words(" ".join(texts[number] for number in numbers)) for numbers in data.pieces]
    counts = kaldialign.batch_error_rate(data.references, heard)
    return Decoded(list(texts), 100 * counts["err_rate"], sum(seconds))


def tune(wer_with: Callable[[Weights], float], start: Weights) -> tuple[Weights, float]:
    """Move one weight a step at a time, for as long as any such move lowers the WER. Also gives that WER."""
    best, lowest, tried = start, wer_with(start), [start]
    has_moved = True
    while has_moved:
        has_moved = False
        for name in start:
            for step in (_STEPS[name], -_STEPS[name]):
                candidate = best | {name: round(best[name] + step, 2)}
                if candidate in tried:
                    continue
                tried.append(candidate)
                wer = wer_with(candidate)
                if wer < lowest:
                    best, lowest, has_moved = candidate, wer, True
                    break
    return best, lowest


@dataclass(frozen=True)
class Experiment:
    dev: DataSet
    test: DataSet
    beam: int
    jobs: int

    def greedy(self) -> tuple[Result, list[str]]:
        decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(self.dev.labels))
        decode = partial(decoder.decode, beam_width=1, token_min_logp=0)  # which leaves each frame's best label
        dev, test = decode_all(decode, self.dev, self.jobs), decode_all(decode, self.test, self.jobs)
        return Result({}, dev.wer, test.wer, test.wer, test.seconds), test.texts

    def with_model(self, language_model: object, labels: list[str]) -> tuple[Result, list[str]]:
        decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), language_model)

        def decoded(data: DataSet, weights: Weights) -> Decoded:
            decoder.reset_params(**weights)
            return decode_all(partial(decoder.decode, beam_width=self.beam), data, self.jobs)

        def dev_wer(weights: Weights) -> float:
            wer = decoded(self.dev, weights).wer
            _log.info("  dev WER %.2f with %s", wer, _weights_text(weights))
            return wer

        defaults = {name: getattr(language_model, name) for name in _STEPS if hasattr(language_model, name)}
        tuned, lowest = tune(dev_wer, defaults)
        test = decoded(self.test, tuned)
        untuned = test if tuned == defaults else decoded(self.test, defaults)
        return Result(tuned, lowest, test.wer, untuned.wer, test.seconds), test.texts


def _in_case_of(words: list[str], labels: list[str]) -> list[str]:
    """KenLM needs labels in the letter case of its words. Our plug-in sees to that itself."""
    change = str.upper if sum(map(str.isupper, words)) > len(words) / 2 else str.lower
    return [label if label.startswith(("<", "[")) else change(label) for label in labels]


def _weights_text(weights: Weights) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in weights.items())


def table(results: dict[str, Result]) -> str:
    lines = [f"{'':12} {'dev WER':>8} {'test WER':>9} {'untuned':>8} {'seconds':>8}  weights"]
    for name, one in results.items():
        figures = f"{one.dev_wer:8.2f} {one.test_wer:9.2f} {one.untuned_test_wer:8.2f} {one.test_seconds:8.1f}"
        lines.append(f"{name:12} {figures}  {_weights_text(one.weights)}".rstrip())
    return "\n".join(lines)


@click.command(cls=Command)
@click.option("--beam", type=click.IntRange(1), default=100, show_default=True)
@click.option("--jobs", type=click.IntRange(1), default=usable_cores, help="By default one for each core.")
@click.option("--dev", type=(PATH, PATH), required=True, metavar="EMISSIONS TEXT")
@click.option("--test", type=(PATH, PATH), required=True, metavar="EMISSIONS TEXT")
@click.option("--distilled", type=PATH, help="One more ARPA file to try.")
@click.argument("model", type=PATH)
@click.argument("arpa", type=PATH)
@click.argument("out", type=PATH)
def main(
    beam: int,
    jobs: int,
    dev: tuple[Path, Path],
    test: tuple[Path, Path],
    distilled: Path | None,
    model: Path,
    arpa: Path,
    out: Path,
) -> None:
    """Print a table of WERs. Write it, with the tuned weights and the test set's transcripts, into the folder OUT."""
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)  # It remarks on every label such as <s>.
    experiment = Experiment(read_data_set(*dev), read_data_set(*test), beam, jobs)
    labels = experiment.dev.labels
    if experiment.test.labels != labels:
        raise RnnlmError(f"{test[0]}: another CTC model made it than {dev[0]}; make both again.")
    mixed = rnnlm.load(model, ngram=arpa)
    ngram = kenlm.Model(str(arpa))
    words = [word for word in mixed.words if is_ordinary(word) and word in ngram]
    language_models = {
        "n-gram": (LanguageModel(ngram, words), _in_case_of(words, labels)),
        "ours": (rnnlm.decoders.for_pyctcdecode(rnnlm.load(model)), labels),
        "ours+n-gram": (rnnlm.decoders.for_pyctcdecode(mixed), labels),
    }
    if distilled:
        language_models["distilled"] = (LanguageModel(kenlm.Model(str(distilled)), words), _in_case_of(words, labels))
    outcomes = {"greedy": experiment.greedy()}
    for name, (language_model, its_labels) in language_models.items():
        _log.info("Tuning: %s", name)
        outcomes[name] = experiment.with_model(language_model, its_labels)

    results = {name: result for name, (result, _) in outcomes.items()}
    for name, (_, texts) in outcomes.items():
        write_lines(out / f"test.{name}.txt", map(" ".join, zip(experiment.test.utterances, texts)))
    write_lines(out / "results.json", [json.dumps({name: asdict(one) for name, one in results.items()}, indent=1)])
    click.echo(table(results))


if __name__ == "__main__":
    main()
