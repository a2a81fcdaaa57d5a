"""With no options, rescoring helps each kind of recogniser, and a model of the wrong text does no harm."""

import json
import random

import kaldialign
import pytest
from support import invoke, refusal, rnnlm

from rnnlm import Rescorer

SLOTS = [
    ["OK", "so", "and", "OK"],
    ["do you have", "have you had", "is there"],
    ["any", "some"],
    ["chest pain", "back pain", "a dry cough", "a high fever", "a grey rash"],
    ["at night", "in the morning", "after a meal", "when you walk"],
]
MISHEARD = {"pain": "pane", "cough": "golf", "night": "knight", "meal": "mill", "walk": "work", "fever": "favour"}


def sentence(chance):
    return " ".join(map(chance.choice, SLOTS))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("clinic"), random.Random(0)
    (folder / "text").write_text("".join(f"{sentence(chance).lower()}\n" for _ in range(600)))
    rnnlm("prepare", "--preset", "tiny", folder / "text", folder / "model")
    rnnlm("train", folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def speech():
    """References, and lists as Whisper's are: ranked by the mean, with rivals that stop early and have higher sums."""
    chance, references, lists = random.Random(1), [], []
    for _ in range(120):
        words = sentence(chance).split()
        misheard = [MISHEARD.get(word, word) for word in words]
        means = [(words, chance.gauss(-0.3, 0.03)), (misheard, chance.gauss(-0.33, 0.03)), (words[:-3], -0.38)]
        means += [(words[:3], -0.45)]
        references.append(" ".join(words))
        lists.append(
            [(" ".join(text) + ".", mean, len(text) + 2) for text, mean in sorted(means, key=lambda one: -one[1])]
        )
    return references, lists


SCORES = {
    "sums and tokens": lambda rank, mean, tokens: {"score": mean * tokens, "tokens": tokens},
    "sums and the tokens' ids": lambda rank, mean, tokens: {"score": mean * tokens, "tokens": [7] * tokens},
    "avg_logprob": lambda rank, mean, tokens: {"avg_logprob": mean},
    "means": lambda rank, mean, tokens: {"score": mean},
    "ranks": lambda rank, mean, tokens: {"score": -rank},
    "ranks from 1": lambda rank, mean, tokens: {"score": rank + 1},
}


def as_records(lists, kind):
    return [
        [{"text": text, **SCORES[kind](rank, mean, tokens)} for rank, (text, mean, tokens) in enumerate(hypotheses)]
        for hypotheses in lists
    ]


def errors(references, texts):
    pairs = zip(references, texts, strict=True)
    return sum(kaldialign.edit_distance(one.split(), text.rstrip(".").split())["total"] for one, text in pairs)


def write_lists(path, lists):
    records = ({"id": f"u{n:03}", "recording": f"r{n // 30}", "hypotheses": one} for n, one in enumerate(lists))
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def best(*arguments):
    return [line.partition(" ")[2] for line in rnnlm("rescore-nbest", *arguments, "-").splitlines()]


@pytest.mark.parametrize("kind", SCORES)
def test_every_kind_of_score_gains_and_loses_no_speech(model, speech, golden, tmp_path, kind):
    references, lists = speech
    first_pass, path = [one[0][0] for one in lists], write_lists(tmp_path / "lists", as_records(lists, kind))
    winners = best(model, path)
    assert errors(references, winners) < 0.2 * errors(references, first_pass)
    assert best("--weight", 0, model, path) == first_pass
    assert errors(references, best(golden / "tdnn_lstm/exp", path)) <= errors(references, first_pass)

    rescorer = Rescorer(model)
    assert [rescorer.rescore(one)[0].text for one in as_records(lists, kind)] == winners


def test_a_model_of_the_wrong_text_is_warned_of(golden, speech, tmp_path):
    path = write_lists(tmp_path / "lists", as_records(speech[1], "means"))
    assert "fits this speech poorly" in invoke("rescore-nbest", golden / "tdnn_lstm/exp", path, "-").stderr


def test_a_loop_is_not_kept_as_if_it_were_speech(model):
    said = "so is there any back pain at night"
    assert Rescorer(model).rescore([(said + " at night" * 9, -3), (said, -4)])[0].text == said


def test_other_spellings_and_other_stops_score_alike(model):
    texts = [
        "ok is there any a grey rash",
        "Okay. Is there any. A gray rash?",
        "<|0.00|> OK, is there<|1.2|> any a grey rash",
    ]
    scores = [one.model_scores[0] for one in Rescorer(model).rescore([(text, -9) for text in texts])]
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-4)


def test_references_by_recording_tune_as_those_by_utterance_do(model, speech, tmp_path):
    references, lists = speech
    path = write_lists(tmp_path / "lists", as_records(lists, "sums and tokens"))
    (tmp_path / "pieces").write_text("".join(f"u{n:03} {text}\n" for n, text in enumerate(references)))
    whole = ("Um, " + " ".join(references[start : start + 30]).replace("OK", "okay") for start in range(0, 120, 30))
    (tmp_path / "whole").write_text("".join(f"r{n} {text}\n" for n, text in enumerate(whole)))

    def tuning(name):
        return json.loads(rnnlm("rescore-nbest", "--json", "--ref", tmp_path / name, model, path, tmp_path / "out"))

    figures = tuning("whole")
    assert figures == tuning("pieces")
    first_pass = errors(references, [one[0][0] for one in lists])
    assert figures["wer_before"] == pytest.approx(100 * first_pass / len(" ".join(references).split()))
    assert best("--config", tmp_path / "out.conf", model, path) == best(model, path)


def test_tuning_on_noise_reports_no_gain_and_mostly_keeps_the_defaults(model):
    weights = []
    for chance in map(random.Random, range(8)):
        lists = [[(sentence(chance), chance.gauss(-9, 1)) for _ in range(5)] for _ in range(40)]
        tuning = Rescorer(model).tune(lists, [chance.choice(one)[0] for one in lists])
        assert tuning.gain_interval[0] <= 0
        weights.append((tuning.weights.weight, tuning.weights.letter_penalty))
    assert weights.count((0.5, 0)) > len(weights) / 2, weights


def test_weights_that_were_tuned_before_the_later_terms_keep_their_meaning(golden, tmp_path):
    weights = "weight=0.4\nacwt=1\nunigram_weight=0\nword_penalty=2\nletter_penalty=0\noov_penalty=0\nmodel_shares=1\n"
    (tmp_path / "conf").write_text(f"{weights}normalize=false\nscore_columns=1\ncosts=false\nmean_scores=false\n")
    given = [{"text": "zebra yak gnu", "score": -0.2, "tokens": 9}, {"text": "yak", "score": -0.3, "tokens": 2}]
    for one in Rescorer(golden / "tdnn_lstm/exp", config=tmp_path / "conf").rescore(given):
        expected = given[one.index]["score"] + 0.4 * one.model_scores[0] - 2 * len(one.text.split())
        assert one.total_score == pytest.approx(expected)


def test_lattices_refuse_weights_that_were_tuned_with_context(golden, tmp_path):
    (tmp_path / "conf").write_text("weight=0.4\ncontext=true\n")
    folders = golden / "lattice/lang_fst", golden / "tdnn_lstm/exp", golden / "lattice/decode", tmp_path / "out"
    assert "tuned with context" in refusal("rescore-lattices", "--config", tmp_path / "conf", *folders)
