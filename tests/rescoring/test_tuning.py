import json
import re
import subprocess
from dataclasses import asdict

import numpy as np
import pytest
from support import ROOT, invoke, refusal, rnnlm, shell

from rnnlm import Rescorer, RnnlmError
from rnnlm.rescoring.nbest.minimum_risk import MinimumRisk


def fitted(scores, errors, may_be_negative):
    risk = MinimumRisk(scores, errors, np.arange(0, len(errors) + 1, 10), np.array(may_be_negative))
    return risk.minimize(risk.softened(np.ones(len(may_be_negative)))).weights


@pytest.mark.parametrize("units", [(1, 1, 1, 1, 1), (1000, 0.01, 1, 50, 1)])
def test_the_weights_that_made_the_errors_are_found_in_any_units(units):
    random = np.random.default_rng(0)
    scores = random.normal(size=(10_000, 5))
    scores[:, 4] = np.repeat(random.normal(size=1000), 10)  # the same for a whole list
    errors = np.round(10 - scores @ [1, 0.4, -0.5, -0.3, 0] + random.normal(0, 0.5, 10_000)).astype(int)
    weights = fitted(scores * units, errors, [False, False, True, False, True]) * units
    assert weights / weights[0] == pytest.approx([1, 0.4, -0.5, 0, 0], abs=0.08)
    assert weights[3] == weights[4] == 0


def test_hypotheses_padded_with_a_huge_cost_change_nothing():
    random = np.random.default_rng(0)
    scores = random.normal(size=(5000, 2))
    errors = np.round(10 - scores @ [1, 0.4] + random.normal(0, 0.5, 5000)).astype(int)
    scores[9::10, 0] = -1e9
    weights = fitted(scores, errors, [False, False])
    assert weights[1] / weights[0] == pytest.approx(0.4, abs=0.08)


@pytest.fixture(scope="module")
def dev_set(golden):
    """Each verse competes with copies that have two words swapped or one left out, at noisy scores on a large scale."""
    random = np.random.default_rng(0)
    verses = [line.split()[:8] for line in (golden / "tdnn_lstm/text/dev.txt").read_text().splitlines()]
    lists = []
    for words in verses:
        hypotheses = [(" ".join(words), random.normal(-100, 20))]
        for at in random.integers(len(words) - 1, size=3):
            swapped = [*words[:at], words[at + 1], words[at], *words[at + 2 :]]
            hypotheses.append((" ".join(swapped), random.normal(-110, 20)))
            hypotheses.append((" ".join(words[:at] + words[at + 1 :]), random.normal(-110, 20)))
        lists.append(hypotheses)
    return lists, [" ".join(words) for words in verses]


@pytest.fixture
def files(dev_set, tmp_path):
    lists, references = dev_set
    records = [
        {"id": f"u{number}", "hypotheses": [{"text": f"{text.capitalize()}.", "score": score} for text, score in given]}
        for number, given in enumerate(lists)
    ]
    (tmp_path / "lists").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    (tmp_path / "ref").write_text("".join(f"u{number} {text.upper()}\n" for number, text in enumerate(references)))
    return tmp_path


def first_fields(text):
    return sorted(line.split()[0] for line in text.splitlines())


def figures_of(report):
    return tuple(map(float, re.search(r"before (\S+), after (\S+), oracle (\S+)\.\n", report).groups()))


def test_tuned_weights_are_reported_saved_and_give_the_same_again(golden, trained_original, files):
    models = golden / "tdnn_lstm/exp", trained_original
    tuning = ["--ref", files / "ref", "--ngram", golden / "lattice/lm.arpa"]
    report = rnnlm("rescore-nbest", *tuning, *models, files / "lists", files / "tuned")

    def wer_with(*options):
        rnnlm("rescore-nbest", *options, *models, files / "lists", files / "again")
        output = rnnlm("wer", "--json", "--normalize", "true", files / "ref", files / "again")
        return round(json.loads(output)["systems"][0]["wer"], 2)

    before, after, oracle = figures_of(report)
    assert before == wer_with("--weight", 0) and oracle == 0
    assert wer_with(*tuning[2:]) > after >= wer_with("--config", files / "tuned.conf")
    assert (files / "again").read_text() == (files / "tuned").read_text()
    wer_with(*tuning[2:], *report.splitlines()[-1].rpartition(": ")[2].split())
    assert (files / "again").read_text() == (files / "tuned").read_text()
    low, high = map(float, re.search(r"interval (\S+) to (\S+)\.\n", report).groups())
    assert 0 < low < before - after < high
    assert "is for 2 models" in refusal(
        "rescore-nbest", "--config", files / "tuned.conf", models[0], files / "lists", "-"
    )


def test_shares_an_ngram_weight_and_terms_that_are_turned_off_stay(golden, trained_original, files):
    given = ["--ngram-weight", "0.42", "--model-shares", "0.25,0.75"]
    options = ["--ref", files / "ref", "--ngram", golden / "lattice/lm.arpa", *given]
    options += ["--unigram-weight", 0, "--letter-penalty", 0]
    result = invoke("rescore-nbest", *options, golden / "tdnn_lstm/exp", trained_original, files / "lists", "-")
    assert result.stderr.endswith(f"{' '.join(given)}\n")
    assert "--unigram-weight 0 " in result.stderr and "--letter-penalty 0 " in result.stderr
    assert result.exit_code == 0 and first_fields(result.stdout) == first_fields((files / "ref").read_text())


def test_two_utterances_keep_the_defaults(golden, tmp_path):
    lists = "u1 -10 -5 said god and\nu1 -11 -6 and god said\nu2 -1 -1\nu2 -99 -1 zebras\nu3 -1 -1 amen\n"
    (tmp_path / "lists").write_text(lists)
    (tmp_path / "ref").write_text("u1 and god said\nu2 amen\nu4 a\nu5 b\n")
    command = ["rescore-nbest", "--ref", tmp_path / "ref", golden / "tdnn_lstm/exp", tmp_path / "lists"]
    result = invoke(*command, tmp_path / "out")
    assert figures_of(result.stdout) == (75, 25, 25) and "--weight 0.5 --acwt 0.1 " in result.stdout
    assert "tuned on only 4 words" in result.stderr
    assert "hypothesis: 2 utterances, such as 'u4'" in result.stderr and "reference: 1 utterance" in result.stderr

    rnnlm(*command, tmp_path / "out")
    (tmp_path / "out.conf").write_text("mine\n")
    assert "--output-config" in refusal(*command, tmp_path / "out")
    assert (tmp_path / "out.conf").read_text() == "mine\n"


def test_the_api_tunes_and_ranks_as_the_command_does(golden, dev_set, files):
    model, (lists, references) = golden / "tdnn_lstm/exp", dev_set
    report = json.loads(rnnlm("rescore-nbest", "--json", "--ref", files / "ref", model, files / "lists", files / "out"))
    winners = [line.partition(" ")[2].lower().rstrip(".") for line in (files / "out").read_text().splitlines()]

    rescorer = Rescorer(model)
    tuning = rescorer.tune(lists, references)
    assert report == json.loads(json.dumps({**asdict(tuning), "config": str(files / "out.conf")}))
    for one in (rescorer, Rescorer(model, config=files / "out.conf")):
        assert [ranking[0].text for ranking in one.rescore_batch(lists)] == winners


def test_the_recipe_goes_from_text_to_a_better_test_set(golden, files):
    text = golden / "tdnn_lstm/text/dev.txt"
    recipe = f"RNNLM_NUM_EPOCHS=2 {ROOT}/egs/nbest/run.sh --preset tiny --dir 'my exp' --test-ref ref"
    output = shell(f"{recipe} {text} lists ref lists", cwd=files)
    before, after, _ = figures_of(output)
    assert float(re.search(r"%WER (\S+)", output)[1]) <= after < before

    without_context = (files / "my exp/test.jsonl").read_text()
    shell("sed 's/ .*/ chapter/' ref > 'utt 2 spk'", cwd=files)
    context = "--stage 5 --context true --dev-utt2spk 'utt 2 spk' --test-utt2spk 'utt 2 spk'"
    output = shell(f"{recipe} {context} {text} lists ref lists", cwd=files)
    assert float(re.search(r"%WER (\S+)", output)[1]) < before
    assert (files / "my exp/test.jsonl").read_text() != without_context


def test_the_recipe_refuses_half_of_the_options_for_context_before_it_trains(files):
    command = [ROOT / "egs/nbest/run.sh", "--dir", "exp", "--dev-utt2spk", "ref", "ref", "lists", "ref", "lists"]
    result = subprocess.run(command, cwd=files, capture_output=True, text=True)
    assert result.returncode == 2 and "give all three" in result.stderr and not (files / "exp").exists()


def test_the_api_warns_once_of_lists_that_do_not_suit(golden, caplog):
    rescorer = Rescorer(golden / "tdnn_lstm/exp")
    for _ in range(2):
        rescorer.rescore([("zwei drei " * 20, 0.6), ("vier " * 20, 0.3)])
    assert caplog.text.count("look like probabilities") == caplog.text.count("outside the vocabulary") == 1
    with pytest.raises(RnnlmError, match="look like costs"):
        rescorer.rescore([("and", 10), ("god", 12)])


def test_the_api_takes_pairs_triples_and_dicts(golden):
    model = golden / "tdnn_lstm/exp"
    rescorer = Rescorer(model, weight=0)
    ranking = rescorer.rescore([("A.", np.float32(-2)), {"text": "B", "score": -1}])
    assert [(one.text, one.index, one.total_score) for one in ranking] == [("B", 1, -1), ("A.", 0, -2)]
    assert rescorer.rescore([]) == rescorer.rescore_batch([]) == []
    assert Rescorer(model, weight=0, score_columns=2).rescore([("a", -10, -3)])[0].total_score == -4
    with pytest.raises(RnnlmError, match=r"not \(text, score\)"):
        rescorer.rescore(["a b"])
    with pytest.raises(RnnlmError, match="did you mean 'weight'"):
        Rescorer(model, wieght=1)
