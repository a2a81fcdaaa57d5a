"""Every way in gives the same scores, and the wrappers work together."""

import json
import math
import os
import pickle
import signal

import numpy as np
import pytest
from support import contents, copy, numbers, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.rescoring.nbest import scored_lists
from rnnlm.scoring.network.numpy_backend import NumpyBackend

SENTENCES = ["and god said", "AND God SAID", "and kowalczyk said unto the lord", "the xqzzkw of Kowalczyk smith"]
HOT = ["kowalczyk", "kowalczyk smith :3", "the lord :-1"]


@pytest.fixture
def model(golden):
    return golden / "tdnn_lstm/exp"


@pytest.fixture
def hot(tmp_path):
    (tmp_path / "hot.txt").write_text("\n".join(HOT))
    return tmp_path / "hot.txt"


def by_steps(lm, words):
    state, total = lm.start(), 0
    for word in [*words, "</s>"]:
        (score,), (following,) = lm.step([state], [word], normalize=False)
        assert lm.next_scores(state, [word], normalize=False)[0] == pytest.approx(score, abs=1e-4)
        assert lm.lexicon([word]).scores(state, normalize=False)[0] == pytest.approx(score, abs=1e-4)
        state, total = following, total + score
    return total


def by_flashlight(lm, words):
    plug_in = rnnlm.decoders.for_flashlight(lm, words)
    state, total = plug_in.start(False), 0
    for index in range(len(words)):
        state, score = plug_in.score(state, index)
        total += score
    return (total + plug_in.finish(state)[1]) * math.log(10)


@pytest.mark.parametrize("extras", [(), ("ngram",), ("hotwords",), ("ngram", "hotwords")])
def test_every_entry_point_agrees(golden, model, hot, tmp_path, extras):
    options = {name: {"ngram": golden / "lattice/lm.arpa", "hotwords": hot}[name] for name in extras}
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    lm = rnnlm.load(model, **options)
    expected = pytest.approx(lm.score_batch(SENTENCES, normalize=False), abs=1e-3)
    assert lm.score(SENTENCES[0]) == lm.score(SENTENCES[1])

    lines = run("score", "--normalize", "false", *flags, model, "-", input="\n".join(SENTENCES)).splitlines()
    assert [numbers(line).sum() for line in lines] == expected
    assert [lm.score_in_context(text, normalize=False)[0] for text in SENTENCES] == expected
    assert [by_steps(lm, text.split()) for text in SENTENCES] == expected
    assert [by_flashlight(lm, text.split()) for text in SENTENCES] == expected
    rankings = rnnlm.Rescorer(model, **options).rescore_batch([(text, -1)] for text in SENTENCES)
    assert [one.model_scores[0] for (one,) in rankings] == expected

    lists = "".join(f"u{number} -1 {text}\n" for number, text in enumerate(SENTENCES))
    output = run("rescore-nbest", *flags, "--output-nbest", "-", model, "-", tmp_path / "best", input=lists)
    assert [json.loads(line)["hypotheses"][0]["model_scores"][0] for line in output.splitlines()] == expected
    figures = json.loads(run("perplexity", "--json", *flags, model, "-", input="\n".join(SENTENCES)))
    assert figures["perplexity"] == pytest.approx(lm.perplexity(SENTENCES))


def test_several_models_mix_word_by_word_in_context_too(golden, model):
    other = golden / "lstm_words/exp"
    each = [[word.score for word in rnnlm.load(path).word_scores("and he said")] for path in (model, other)]
    both = rnnlm.load(model, other)
    first, context = both.score_in_context("and he said")
    assert first == pytest.approx(np.log(np.exp(each).mean(0)).sum(), abs=1e-4)
    assert both.score_in_context("and he said", context)[0] > first


def test_a_hot_word_is_lifted_once_from_its_final_score(model, tmp_path):
    arpa = tmp_path / "lm.arpa"
    arpa.write_text("\\data\\\nngram 1=4\n\n\\1-grams:\n-9 <s>\n-1 </s>\n-1 <unk>\n-4 kowalczyk\n\n\\end\\\n")
    for options in ({}, {"ngram": arpa}):
        assert rnnlm.load(model, hotwords=["kowalczyk"], **options).word_scores("kowalczyk")[0].score == -7 + 2
    alone = rnnlm.load(model, hotwords=["kowalczyk"])
    nested = rnnlm.load(model, hotwords=["kowalczyk", "and kowalczyk", "and kowalczyk said"])
    assert 4 <= nested.score("and kowalczyk said") - alone.score("and kowalczyk said") < 5
    context = alone.score_in_context("and kowalczyk said")[1]
    assert alone.score_in_context("and kowalczyk said", context)[0] < 0


def test_an_odder_hot_word_does_not_win_by_more(model):
    names = ["kowalczyk", "xqzzkwxqzzkw"]
    ranking = rnnlm.Rescorer(model, hotwords=names).rescore([(f"and {name} said", -5) for name in names])
    assert ranking[0].total_score == pytest.approx(ranking[1].total_score, abs=1e-3)


def test_hot_words_of_one_call_stay_in_that_call(model):
    rescorer, hypotheses = rnnlm.Rescorer(model), [("and god said", -5), ("and kowalczyk said", -5.1)]
    assert rescorer.rescore(hypotheses, hotwords=["Kowalczyk :15"])[0].index == 1
    assert rescorer.rescore(hypotheses)[0].index == 0


def test_context_from_call_to_call_and_in_blocks_is_that_of_a_batch(model, monkeypatch):
    lists = [[(text, -1), ("and he said", -2)] for text in SENTENCES]
    rescorer = rnnlm.Rescorer(model, context=True)

    def scores(rankings):
        return [one.model_scores[0] for ranking in rankings for one in ranking]

    expected, context, rankings = pytest.approx(scores(rescorer.rescore_batch(lists)), abs=1e-4), None, []
    for hypotheses in lists:
        ranking, context = rescorer.rescore_in_context(hypotheses, pickle.loads(pickle.dumps(context)))
        rankings.append(ranking)
    assert scores(rankings) == expected != scores(rnnlm.Rescorer(model).rescore_batch(lists))
    monkeypatch.setattr(scored_lists, "_WORDS_AT_ONCE", 10)
    assert scores(rescorer.rescore_batch(lists)) == expected


def test_short_rivals_do_not_pay_for_a_long_one(model, monkeypatch):
    sizes, advance = [], NumpyBackend.advance
    monkeypatch.setattr(NumpyBackend, "advance", lambda self, x, state: sizes.append(x.size) or advance(self, x, state))
    hypotheses = [("and he said", -1)] * 200 + [("amen " * 600, -2)]
    rnnlm.Rescorer(model, context=True, unigram_weight=0, least_trust=1).rescore(hypotheses)
    assert sum(sizes) < 3 * (200 * 4 + 600)


def test_another_models_state_or_context_is_refused_and_unharmed(golden, model):
    ours, other = rnnlm.load(model), rnnlm.load(golden / "lstm_words/exp")
    state = ours.advance(ours.start(), "and")
    with pytest.raises(rnnlm.RnnlmError, match="another model's"):
        other.step([state], ["he"])
    with pytest.raises(rnnlm.RnnlmError, match="another model's"):
        other.score_in_context("amen", ours.score_in_context("amen")[1])
    assert ours.step([state], ["he"])[0] == pytest.approx([ours.word_scores("and he")[1].score], abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_can_step_though_a_thread_was_stepping_at_the_fork(model):
    lm = rnnlm.load(model)
    with lm.models.named[0]._tree._lock:
        if (child := os.fork()) == 0:
            signal.alarm(20)
            os._exit(0 if lm.step([lm.start()], ["and"])[0][0] < 0 else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_rescorer_that_has_read_digits_pickles(model):
    rescorer, hypotheses = rnnlm.Rescorer(model, hotwords=HOT), [("and 12 men said", -1), ("and he said", -2)]
    ranking = rescorer.rescore(hypotheses)
    assert pickle.loads(pickle.dumps(rescorer)).rescore(hypotheses) == ranking


def test_a_word_past_the_limit_is_refused_in_lists_and_hot_words(model):
    word = "1" * 20_000 + "a"
    for call in (lambda: rnnlm.Rescorer(model, hotwords=[word]), lambda: rnnlm.Rescorer(model).rescore([(word, 0)])):
        with pytest.raises(rnnlm.RnnlmError, match="1,000"):
            call()
    with pytest.raises(rnnlm.RnnlmError, match="over 100,000 words"):
        rnnlm.Rescorer(model).tune([[("amen", 0)]], ["amen " * 150_000])


def test_kenlms_binary_file_scores_as_its_arpa_file(golden, model, tmp_path):
    binary, arpa = golden / "kenlm/trie.bin", golden / "lattice/lm.arpa"
    for as_binary, as_arpa in (
        (rnnlm.load(binary), rnnlm.load(arpa)),
        (rnnlm.load(model, ngram=binary), rnnlm.load(model, ngram=arpa)),
    ):
        expected = as_arpa.score_batch(SENTENCES[:2], normalize=False)
        assert pickle.loads(pickle.dumps(as_binary)).score_batch(SENTENCES[:2], normalize=False) == pytest.approx(
            expected
        )
        assert by_steps(as_binary, SENTENCES[0].split()) == pytest.approx(expected[0], abs=1e-4)
    assert rnnlm.Rescorer(binary).rescore([("said god and", -1), ("and god said", -1)])[0].index == 1
    (cut := tmp_path / "cut.bin").write_bytes(binary.read_bytes()[:5000])
    assert "build_binary" in refusal("score", cut, "-", input="amen\n")


def test_exports_hold_no_word_outside_the_vocabulary(golden, small_text, small_xconfig, tmp_path):
    text, vosk = copy(small_text, tmp_path / "text"), copy(golden / "vosk-toy/model", tmp_path / "vosk")
    with (text / "mark.txt").open("a") as file:
        file.write("kowalczyk has 4111222233334444\n")
    run("prepare", "--xconfig", small_xconfig, "--min-count", 2, text, tmp_path / "exp")
    run("train", "--num-epochs", 1, tmp_path / "exp")
    run("export", tmp_path / "exp", tmp_path / "slim")
    run("export-vosk", tmp_path / "exp", vosk)
    stored = b"".join([*contents(tmp_path / "slim").values(), *contents(vosk).values()])
    assert b"kowalczyk" not in stored and b"41112222" not in stored
    assert rnnlm.load(tmp_path / "slim").score("kowalski") == pytest.approx(
        rnnlm.load(tmp_path / "exp").score("kowalski")
    )
