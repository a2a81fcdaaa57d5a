"""Rescoring a real recogniser's 10-best lists, against KenLM's 4-gram, with both trained on `novels_2m`.

Both go through `rnnlm rescore-nbest`, with the same lists, the same price for the spelling of unknown words, and the
same search for weights; `speech_folds` has the method. One row uses the default weights and no references. For another,
the lists are written as JSON lines with capitals and punctuation, and the result is scored by `wer --normalize true`.
"""

import json
import random
from dataclasses import replace
from pathlib import Path

from parts import Benchmark
from speech_folds import (
    DevSet,
    Half,
    comparison,
    comparison_table,
    dev_set,
    judged,
    kenlm_rows,
    plain_text,
    speech_file,
    two_fold,
)
from tables import Figures

from rnnlm.formats.atomic import write_lines
from rnnlm.formats.text_file import read_rows

_SHARE_WITH_COMMA = 0.1
_SHARE_WITH_CAPITAL = 0.05


def _as_prose(words: list[str], chance: random.Random) -> str:
    written = []
    for position, word in enumerate(words):
        if position == 0 or word == "i" or chance.random() < _SHARE_WITH_CAPITAL:
            word = word.capitalize()
        if position == len(words) - 1:
            word += chance.choice("...?!")
        elif chance.random() < _SHARE_WITH_COMMA:
            word += ","
        written.append(word)
    return " ".join(written)


def _with_punctuation(half: Half) -> Half:
    chance = random.Random(0)
    lists: dict[str, list[Figures]] = {}
    for _, (utterance, score, *words) in read_rows(half.nbest):
        lists.setdefault(utterance, []).append({"text": _as_prose(words, chance), "score": float(score)})
    path = half.nbest.with_suffix(".jsonl")
    write_lines(path, (json.dumps({"id": key, "hypotheses": hypotheses}) for key, hypotheses in lists.items()))
    return replace(half, nbest=path)


def _untuned(benchmark: Benchmark, dev: DevSet, model: Path) -> Figures:
    output = dev.folder / "untuned.out"
    timing = benchmark.rnnlm("rescore-nbest", model, speech_file(benchmark, "nbest/dev_other.nbest.gz"), output)
    return judged(benchmark, dev, "untuned", [output]) | {"rescoring_seconds": timing.seconds}


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    dev, text = dev_set(benchmark), speech_file(benchmark, "text/novels_2m.txt.xz")
    quick = benchmark.trained(text, "speech_quick").path
    arpa, rows = kenlm_rows(benchmark, plain_text(benchmark, "novels_2m", ["novels_2m"]), quick, dev)
    for preset in dict.fromkeys([*benchmark.presets, "quick"]):
        name = f"speech_{preset}"
        model = benchmark.trained(text, name, "--preset", preset).path
        rows[f"`{preset}`"] = two_fold(benchmark, preset, [model], dev=dev)
        rows[f"`{preset}`"]["training_seconds"] = benchmark.training_figures(name)["seconds"]

    rows["`quick` with the 4-gram mixed in"] = two_fold(benchmark, "mixed", [quick], "--ngram", arpa, dev=dev)
    rows["the same, and the 4-gram as a second model"] = two_fold(
        benchmark, "both", [quick, arpa], "--ngram", arpa, dev=dev
    )
    rows["`quick`, default weights"] = _untuned(benchmark, dev, quick)
    as_prose = replace(dev, halves=(_with_punctuation(dev.halves[0]), _with_punctuation(dev.halves[1])))
    rows["`quick`, lists with capitals and punctuation"] = two_fold(
        benchmark, "prose", [quick], dev=as_prose, wer_options=["--normalize", "true"]
    )
    return comparison(benchmark, dev, rows)


def table(figures: Figures) -> str:
    return comparison_table(figures)
