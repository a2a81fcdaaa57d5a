"""A pretrained model as a rescorer, alone and beside ours. Tuning is two-fold, as in the panel."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import torch
import transformers
from panel_speech import SETS, Trials, kenlm_arpa, trained_model
from parts import Benchmark
from tables import Figures, markdown

from rnnlm.arrays import Floats
from rnnlm.model.device import half_type
from rnnlm.options.rescoring import NbestOptions
from rnnlm.rescoring.nbest.rescore import tune_on_texts
from rnnlm.rescoring.nbest.scored_lists import ScoredLists
from rnnlm.rescoring.weights import weights_of
from rnnlm.scoring.opening import open_models
from rnnlm.scoring.word_model import Request, Sentences, WordModel, WordScores, Wrapper

NAME = "HuggingFaceTB/SmolLM2-135M"
_TIMED_HYPOTHESES, _BATCH_SIZE = 1000, 32


class _Remembering(Wrapper):
    """So that the slow model scores a set only once, whatever it is combined with, and is not run again next time."""

    def __init__(self, model: WordModel, folder: Path) -> None:
        super().__init__(model)
        self._folder = folder

    def _kept(self, compute: Callable[..., Any], *arguments: object) -> Any:
        path = self._folder / f"{joblib.hash(repr(arguments))}.joblib"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            joblib.dump(compute(*arguments), path)
        return joblib.load(path)

    def score(self, sentences: Sentences, request: Request) -> WordScores:
        return self._kept(self.model.score, sentences, request)

    def unigram(self, words: list[str]) -> Floats:
        return self._kept(self.model.unigram, words)


def _error_rates(trials: Trials, models: list[WordModel], in_context: bool = False) -> Figures:
    nbests, references = trials.hypotheses.lists, {key: " ".join(words) for key, words in trials.references.items()}
    recordings: dict[str, list[int]] = {}
    pieces: dict[str, list[int]] = {}
    for number, nbest in enumerate(nbests):
        recordings.setdefault(trials.recording(nbest), []).append(number)
        pieces.setdefault(trials.key(nbest), []).append(number)
    hypotheses = replace(trials.hypotheses, recordings=list(recordings.values()) if in_context else None)
    lists, start = ScoredLists(hypotheses, models, False), weights_of(NbestOptions(), len(models), False)
    untuned = lists.winners(start)
    tuned = untuned.copy()
    for tuned_on, held_out in (halves := trials.halves(), halves[::-1]):
        own = {key: numbers for key, numbers in pieces.items() if numbers[0] in tuned_on}
        tuned[held_out] = lists.winners(tune_on_texts(lists, references, own, start, ()).weights)[held_out]
    return {
        name: trials.wer({nbest.utterance: lists.texts[row] for nbest, row in zip(nbests, rows)})
        for name, rows in (("untuned", untuned), ("tuned", tuned))
    }


def _seconds_of_plain_scoring(texts: list[str]) -> float:
    """In batches of texts of like length, and with the same type of number as ours."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        NAME, dtype=half_type(torch.device("cpu")) or torch.float32
    )
    tokenizer.pad_token, started = tokenizer.eos_token, time.process_time()
    texts = sorted((f"{tokenizer.bos_token}{text.capitalize()}." for text in texts), key=len)
    with torch.inference_mode():
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = tokenizer(texts[start : start + _BATCH_SIZE], padding=True, return_tensors="pt")
            log_probs = model(**batch, use_cache=False).logits[:, :-1].float().log_softmax(-1)
            (log_probs.gather(2, batch.input_ids[:, 1:, None])[..., 0] * batch.attention_mask[:, 1:]).sum(1).tolist()
    return time.process_time() - started


def _speed_ratio(model: WordModel, trials: Trials) -> float:
    texts = [one.text for nbest in trials.hypotheses.lists for one in nbest.hypotheses][:_TIMED_HYPOTHESES]
    started = time.process_time()
    model.score([text.split() for text in texts], Request(are_rivals=True))
    seconds = time.process_time() - started
    return _seconds_of_plain_scoring(texts) / seconds


def measure(benchmark: Benchmark) -> Figures:
    if benchmark.speech is None:
        return {}
    figures = {}
    for name in ("clinic", "`dev_other`"):
        trials, path = Trials(benchmark, SETS[name]), trained_model(benchmark, SETS[name].text)
        ours, kenlm, pretrained = open_models(
            [path, kenlm_arpa(benchmark, path), Path(f"hf:{NAME}")], NbestOptions()
        ).each()
        speed, pretrained = _speed_ratio(pretrained, trials), _Remembering(pretrained, benchmark.out / "pretrained")
        ways: dict[str, list[WordModel]] = {
            "KenLM's 4-gram": [kenlm],
            "`quick`": [ours],
            "SmolLM2": [pretrained],
            "`quick` and SmolLM2": [ours, pretrained],
        }
        rates = {way: _error_rates(trials, models) for way, models in ways.items()}
        print(name, speed, rates, flush=True)
        rates["SmolLM2, with `--context true`"] = _error_rates(trials, [pretrained], in_context=True)
        figures[name] = {"first_pass": trials.first_pass(), "rates": rates, "speed": speed}
        print(figures[name], flush=True)
    return figures


def table(figures: Figures) -> str:
    sets = list(figures.values())
    rows = [["the first pass", *(f"{one['first_pass']:.2f}" for one in sets for _ in range(2))]]
    for way in sets[0]["rates"]:
        rows.append([way, *(f"{one['rates'][way][key]:.2f}" for one in sets for key in ("untuned", "tuned"))])
    speeds = " and ".join(f"{one['speed']:.1f}" for one in sets)
    header = " | ".join(["WER", *(f"{name} | tuned" for name in figures)])
    return f"{markdown(header, rows)}\n\nThe lists are scored {speeds} times as fast as in plain batches."
