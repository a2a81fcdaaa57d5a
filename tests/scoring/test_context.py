"""Running text: training on it, and scoring a sentence after those before it."""

import json
import math

import numpy as np
import pytest
from support import kaldi_scores, numbers, refusal
from support import rnnlm as run

import rnnlm
from rnnlm.scoring.wrappers.cached import Cache

FIRST, SECOND, THIRD = "and jesus went up", "and he said unto them", "and jesus said"
CONTEXT = "--context", "true"


@pytest.fixture(scope="module", params=["words", "chars"])
def running(request, small_text, small_xconfig, tmp_path_factory):
    directory = tmp_path_factory.mktemp("context") / "exp"
    rnnlm.prepare(small_text, directory, xconfig=small_xconfig, context=True, units=request.param)
    rnnlm.train(directory, num_epochs=1, minibatch_size=1024)
    return directory


def scores(model, text, *options):
    return numbers(run("score", *options, model, "-", input=text))


def test_the_state_goes_on_as_between_the_turns_of_a_dialogue(running):
    in_context = scores(running, f"{FIRST}\n{SECOND}\n{THIRD}\n", *CONTEXT, "--cache-weight", 0)
    np.testing.assert_allclose(in_context, scores(running, f"{FIRST} </s> {SECOND} </s> {THIRD}\n"), atol=1e-3)
    assert not np.allclose(in_context, scores(running, f"{FIRST}\n{SECOND}\n{THIRD}\n"), atol=1e-3)


@pytest.mark.parametrize("running", ["words"], indirect=True)
def test_kaldi_still_scores_the_model(kaldi, running, tmp_path):
    (text := tmp_path / "text").write_text(f"{FIRST}\n{SECOND}\n")
    ours = numbers(run("score", "--normalize", "false", running, text))
    np.testing.assert_allclose(ours, kaldi_scores(running, text), atol=1e-3)


@pytest.mark.parametrize("running", ["words"], indirect=True)
def test_ngrams_are_not_counted_across_sentences(running, trained_original):
    ours, plain = (run("export-arpa", "--distil", "false", model, "-") for model in (running, trained_original))
    assert ours == plain


def test_a_model_of_single_sentences_gets_only_the_cache(trained_original):
    text = f"{FIRST}\n{THIRD}\n"
    alone = scores(trained_original, text)
    np.testing.assert_allclose(scores(trained_original, text, *CONTEXT, "--cache-weight", 0), alone, atol=1e-4)
    _, jesus, said, _ = (scores(trained_original, text, *CONTEXT) - alone)[-4:]
    assert jesus > 0 > said


def test_the_commands_and_the_api_agree_and_a_blank_line_ends_a_document(running, tmp_path):
    run("export", running, tmp_path / "slim")
    lm = rnnlm.load(tmp_path / "slim")
    first, context = lm.score_in_context(FIRST)
    second, _ = lm.score_in_context(SECOND, context)
    assert first == pytest.approx(lm.score(FIRST), abs=1e-3)
    assert lm.score_in_context(SECOND, context)[0] == second

    text = f"{FIRST}\n{SECOND}\n\n{THIRD}\n"
    lines = run("score", "--json", *CONTEXT, running, "-", input=text).splitlines()
    totals = [json.loads(line)["total"] for line in lines]
    assert totals == pytest.approx([first, second, lm.score(""), lm.score(THIRD)], abs=1e-3)
    figures = json.loads(run("perplexity", "--json", *CONTEXT, running, "-", input=text))
    assert (figures["sentences"], figures["words"]) == (3, 15)
    assert figures["log_prob"] == pytest.approx(first + second + lm.score(THIRD), abs=1e-3)


def test_the_cache_worked_by_hand():
    cache = Cache.empty(2).extended(["a", "b"], np.array([[3, 0], [0, 1]], np.float32))
    counts = cache.counts(["a", "b", "c"], np.array([[2, 0]] * 3, np.float32))
    of_a, of_b = 1 / 1.02, math.exp(-7) / 1.01
    expected = np.array([0.1 + 0.5 * of_a, 0.2 + 0.5 * of_b, 0.7]) / (1 + 0.5 * (of_a + of_b))
    np.testing.assert_allclose(np.exp(counts.mixed(np.log([0.1, 0.2, 0.7]), 0.5)), expected, rtol=1e-5)


def test_stretches_keep_their_order_and_stay_inside_a_document(small_xconfig, tmp_path):
    documents = [[f"d{document} s{sentence}" for sentence in range(40)] for document in range(20)]
    (text := tmp_path / "text.txt").write_text("\n\n".join(map("\n".join, documents)) + "\n")
    rnnlm.prepare(text, work := tmp_path / "exp", xconfig=small_xconfig, context=True)
    words = (work / "config/words.txt").read_text().split()[::2]

    def stretches(pattern):
        lines = [line.split()[1:] for path in work.glob(pattern) for line in path.read_text().splitlines()]
        return [" ".join(words[int(index)] for index in line).split(" </s> ") for line in lines]

    train, dev = stretches("text/[0-9]*.txt"), stretches("text/dev.txt")
    assert sorted(one for stretch in train + dev for one in stretch) == sorted(one for all in documents for one in all)
    assert [len(stretch) for stretch in dev] == [10] * 4 and max(map(len, train)) == 32
    for stretch in train + dev:
        assert any(" ".join(stretch) in " ".join(document) for document in documents)


UTTERANCES = {"c": FIRST, "a": SECOND, "other": THIRD, "b": THIRD}


def model_scores(model, tmp_path, order, *options, recording=lambda key: {}):
    """Of each utterance's best hypothesis, which comes second in its list."""
    hypotheses = {
        key: [{"text": "zebra " * 9, "score": -900}, {"text": UTTERANCES[key], "score": -1}] for key in UTTERANCES
    }
    lists = "".join(json.dumps({"id": key, "hypotheses": hypotheses[key], **recording(key)}) + "\n" for key in order)
    options = "--normalize", "true", "--output-nbest", "-", *CONTEXT, *options
    records = map(json.loads, run("rescore-nbest", *options, model, "-", tmp_path / "best", input=lists).splitlines())
    return {record["id"]: record["hypotheses"][0]["model_scores"][0] for record in records}


def test_hypotheses_follow_the_recognisers_choices_in_their_own_recording(running, tmp_path):
    lm, context = rnnlm.load(running, spell_unknown=True), None
    expected = {"other": lm.score(THIRD)}
    for key in "cab":
        expected[key], context = lm.score_in_context(UTTERANCES[key], context)
    expected = pytest.approx(expected, abs=1e-3)

    (segments := tmp_path / "segments").write_text("a r 9.5 10\nb r 10 12\nc r 0 1\nother s 3 4\n")
    assert model_scores(running, tmp_path, sorted(UTTERANCES), "--segments", segments) == expected
    (speakers := tmp_path / "utt2spk").write_text("a r\nb r\nc r\nother s\n")
    assert model_scores(running, tmp_path, UTTERANCES, "--utt2spk", speakers) == expected
    assert model_scores(running, tmp_path, UTTERANCES, recording=lambda key: {"recording": len(key)}) == expected

    rescorer = rnnlm.Rescorer(running, context=True, normalize=True)
    rankings = rescorer.rescore_batch([[(UTTERANCES[key], 0)] for key in "cab"])
    of_api = {key: ranking[0].model_scores[0] for key, ranking in zip("cab", rankings)}
    assert of_api | {"other": lm.score(THIRD)} == expected


@pytest.mark.parametrize(
    ("options", "table", "remedy"),
    [
        ("--context true", "", "add --segments or --utt2spk"),
        ("--segments table", "u r 0 1", "add --context true"),
        ("--context true --segments table", "u speaker", "use --utt2spk"),
        ("--context true --utt2spk table", "u r 0 1", "use --segments"),
        ("--context true --utt2spk table", "v speaker", "it lacks 'u'"),
    ],
)
def test_recordings_that_cannot_be_told_are_refused(trained_original, tmp_path, monkeypatch, options, table, remedy):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table").write_text(f"{table}\n")
    assert remedy in refusal("rescore-nbest", *options.split(), trained_original, "-", "-", input="u -1 and\n")
