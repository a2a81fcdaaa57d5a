"""What a decoder asks for, word by word, against the scores of whole sentences."""

import json
import math
import pickle
import subprocess

import numpy as np
import pytest
from kenlm_scorer import KenLmScorer
from support import RNNLM, copy, invoke, numbers, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.scoring.network.numpy_backend import NumpyBackend

CANDIDATES = ["said", "them", "zebra", "</s>", "xqzj"]


@pytest.fixture(scope="module")
def of_pieces(small_text, small_xconfig, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pieces") / "exp"
    rnnlm.prepare(small_text, directory, xconfig=small_xconfig, units="bpe", num_units=120)
    rnnlm.train(directory, num_epochs=1, minibatch_size=1024)
    return directory


def after(lm, text):
    state = lm.start()
    for word in text.split():
        state = lm.advance(state, word)
    return state


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("model", ["trained_original", "of_pieces"])
def test_every_way_to_ask_for_the_next_word_agrees(request, model, arpa, is_mixed, normalize):
    lm = rnnlm.load(request.getfixturevalue(model), ngram=arpa if is_mixed else None, spell_unknown=True)
    expected = [lm.word_scores(f"and he {word}", normalize=normalize)[2].score for word in CANDIDATES]
    expected, state, lexicon = pytest.approx(expected, abs=1e-3), after(lm, "and he"), lm.lexicon(CANDIDATES)
    assert lm.next_scores(state, CANDIDATES, normalize=normalize) == expected
    assert lexicon.scores(state, normalize=normalize) == expected
    assert lm.step([state] * len(CANDIDATES), CANDIDATES, normalize=normalize)[0] == expected
    assert [lm.step([state], [word], normalize=normalize)[0][0] for word in CANDIDATES] == expected
    assert lexicon.advance(state, 0) == after(lm, "and he said")


def test_the_distribution_sums_to_one(trained_original):
    lm = rnnlm.load(trained_original)
    assert np.exp(lm.distribution(after(lm, "and he"))).sum() == pytest.approx(1, abs=0.02)  # <s> has the rest


def test_a_state_is_computed_when_first_used_and_only_once(trained_original, monkeypatch):
    read, step = [], NumpyBackend.step
    monkeypatch.setattr(NumpyBackend, "step", lambda self, index, state: read.append(index) or step(self, index, state))
    lm = rnnlm.load(trained_original)
    first, second = after(lm, "and he"), after(lm, "and he")
    assert first == second != after(lm, "and they") and not read
    lm.step([first], ["said"])
    lm.step([second], ["went"])
    assert len(read) == 3


def test_a_model_can_be_sent_to_another_process(trained_original, arpa):
    lm = rnnlm.load(trained_original, ngram=arpa)
    expected = lm.step([lm.start()], ["and"])[0]
    copy = pickle.loads(pickle.dumps(lm))
    assert copy.step([copy.start()], ["and"])[0] == expected


def test_a_plausible_name_costs_less_than_words_run_together(trained_original):
    def scores(*options):
        return numbers(run("score", *options, trained_original, "-", input="simeon\nuntothemand\n"))[::2]

    as_class, spelt = scores("--spell-unknown", "false"), scores()
    assert as_class[0] == as_class[1] > spelt[0] > spelt[1] + 5
    lm = rnnlm.load(trained_original)
    assert lm.score("and he xqzzkw") < lm.score("and he said")
    assert lm.step([lm.start()], ["xqzzkw"])[0] == pytest.approx(lm.next_scores(lm.start(), ["xqzzkw"]))
    assert lm.perplexity(["and he xqzzkw"]) == lm.perplexity(["and he <unk>"])


def test_the_mixture_is_that_of_kenlms_scores_and_ours(trained_original, arpa, tmp_path):
    sentence = "and he said unto them"
    theirs = 10 ** np.array(KenLmScorer(arpa, sentence.split()).sentence_scores(sentence.split()))
    ours = np.exp(numbers(run("score", trained_original, "-", input=sentence)))
    expected = np.log(0.4 * theirs + 0.6 * ours)
    (tmp_path / "conf").write_text(f"ngram={arpa}\nngram_weight=0.4\n")
    scores = numbers(run("score", "--config", tmp_path / "conf", trained_original, "-", input=sentence))
    np.testing.assert_allclose(scores, expected, atol=1e-4)
    printed = run("perplexity", "--json", "--ngram", arpa, "--ngram-weight", 0.4, trained_original, "-", input=sentence)
    assert json.loads(printed)["perplexity"] == pytest.approx(math.exp(-expected.mean()), rel=1e-4)
    assert rnnlm.load(trained_original, ngram=arpa, ngram_weight=0.4).score(sentence) == pytest.approx(expected.sum())
    assert "add --ngram" in refusal("score", "--ngram-weight", 0.4, trained_original, "-", input=sentence)


def test_models_are_mixed_in_one_direction_and_averaged_over_the_two(trained_original, of_pieces, tmp_path):
    def scores(*models):
        return numbers(run("score", "--spell-unknown", "true", *models, "-", input="and zebra said\n"))

    backward = copy(trained_original, tmp_path / "backward")
    (backward / "config/text.conf").write_text("reverse=true\n")
    forward = np.log((np.exp(scores(trained_original)) + np.exp(scores(of_pieces))) / 2)
    np.testing.assert_allclose(scores(of_pieces, trained_original), forward, atol=1e-4)
    both = (forward + scores(backward)) / 2
    np.testing.assert_allclose(scores(backward, trained_original, of_pieces), both, atol=1e-4)
    arguments = ["--json", "--spell-unknown", "true", trained_original, of_pieces, "-"]
    figures = json.loads(run("perplexity", *arguments, input="and zebra said\n"))
    assert figures["log_prob"] == pytest.approx(forward.sum(), abs=1e-3)


def test_a_model_of_pieces_takes_and_gives_words(of_pieces):
    figures = json.loads(run("perplexity", "--json", of_pieces, "-", input="and zebra said\n"))
    scores = numbers(run("score", of_pieces, "-", input="and zebra said\n"))
    assert len(scores) == figures["words"] == 4 < figures["units"] and figures["oovs"] == 0
    assert figures["perplexity"] == pytest.approx(math.exp(-scores.mean()), rel=1e-4)
    assert figures["unit_perplexity"] == pytest.approx(math.exp(-scores.sum() / figures["units"]), rel=1e-4)
    printed = run("perplexity", of_pieces, "-", input="and zebra said\n")
    assert "per word" in printed and "per unit" in printed
    generated = run("generate", "--max-words", 3, of_pieces)
    assert "▁" not in generated and max(len(line.split()) for line in generated.splitlines()) == 3
    assert rnnlm.load(of_pieces).suggest("and he", 1)[0].word in rnnlm.load(of_pieces).words


def test_score_answers_each_line_as_it_arrives(trained_original):
    command = [*RNNLM, "score", trained_original, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line in ("and", "and he said"):
            print(line, file=process.stdin, flush=True)
            assert len(process.stdout.readline().split()) == len(line.split()) + 1


def test_an_unfinished_run_offers_its_best_model_with_a_note(trained):
    expected = run("score", trained, "-", input="and he\n")
    for path in trained.glob("*final.*"):
        path.unlink()
    result = invoke("score", trained, "-", input="and he\n")
    assert "the best so far" in result.stderr
    np.testing.assert_allclose(numbers(result.stdout), numbers(expected), atol=0.5)
