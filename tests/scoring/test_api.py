import importlib
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import invoke, kaldi_scores, metrics, models, numbers
from support import rnnlm as run

import rnnlm


@pytest.fixture(scope="module")
def lm(golden):
    return rnnlm.load(str(golden / "tdnn_lstm/exp"))


@pytest.fixture(scope="module")
def sentences(golden):
    return (golden / "tdnn_lstm/sentences.txt").read_text().splitlines()


@pytest.mark.parametrize(("normalize", "name"), [(True, "norm.txt"), (False, "raw.txt")])
def test_every_way_of_scoring_gives_kaldis_numbers(golden, lm, sentences, normalize, name):
    expected = list(map(numbers, (golden / "tdnn_lstm/expected" / name).read_text().splitlines()))
    totals = pytest.approx([scores.sum() for scores in expected], abs=1e-3)
    assert lm.score_batch(iter(sentences), normalize=normalize) == totals
    assert [lm.score(sentence.split(), normalize=normalize) for sentence in sentences] == totals
    assert [one.score for one in lm.word_scores(sentences[0], normalize=normalize)] == pytest.approx(
        expected[0], abs=1e-4
    )
    states = dict.fromkeys(range(len(sentences)), lm.start())
    for position in range(max(map(len, expected))):
        rows = [row for row in states if position < len(expected[row])]
        words = [[*sentences[row].split(), "</s>"][position] for row in rows]
        scores, following = lm.step([states[row] for row in rows], words, normalize=normalize)
        assert scores == pytest.approx([expected[row][position] for row in rows], abs=1e-4)
        states = dict(zip(rows, following))


def test_a_state_never_changes(lm):
    _, (state,) = lm.step([lm.start()], ["and"])
    first = lm.step([state], ["god"])[0]
    lm.step([state, state], ["the", "zebra"])
    assert lm.step([state], ["god"])[0] == first and lm.step([], []) == ([], [])


def test_threads_can_share_a_model(trained, sentences):
    lm = rnnlm.load(trained)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lm.score, sentences * 4)) == [lm.score(sentence) for sentence in sentences] * 4


def test_unknown_words_are_flagged(lm):
    flags = [(one.word, one.is_unknown) for one in lm.word_scores("<s> and zebra </s>")]
    assert flags == [("and", False), ("zebra", True), ("</s>", False)]
    assert [word in lm for word in ("and", "<unk>", "zebra", "<s>", 7)] == [True, True, False, False, False]


def test_perplexity_is_the_commands(golden, lm):
    printed = run("perplexity", golden / "tdnn_lstm/exp", golden / "tdnn_lstm/sentences.txt")
    with (golden / "tdnn_lstm/sentences.txt").open() as lines:
        assert f"perplexity {lm.perplexity(lines):.2f} " in printed
    with pytest.raises(TypeError):
        lm.perplexity("one string")
    with pytest.raises(rnnlm.RnnlmError):
        lm.perplexity([""])


def test_perplexity_warns_once_of_unknown_words_and_does_not_overflow(golden, caplog):
    lm = rnnlm.load(golden / "tdnn_lstm/exp", spell_unknown=True)
    assert lm.perplexity(["und gott sprach"] * 20) == lm.perplexity(["UND GOTT SPRACH"] * 20)
    assert caplog.text.count("outside the vocabulary") == 1
    assert lm.perplexity(["zq" * 400]) == math.inf


def test_a_short_file_is_warned_of_before_its_scores(golden, tmp_path):
    (tmp_path / "text").write_text("und gott sprach\n" * 20)
    assert invoke("score", golden / "tdnn_lstm/exp", tmp_path / "text").output.startswith("Warning:")


def test_suggestions_are_the_likeliest_words(golden, lm):
    words = [word for word in (golden / "tdnn_lstm/config/words.txt").read_text().split()[::2] if word[0] not in "<#"]
    scores = {word: lm.word_scores(f"and the {word}")[2].score for word in words} | {
        "</s>": lm.word_scores("and the")[2].score
    }
    expected = sorted(scores.items(), key=lambda item: -item[1])
    assert [one[:2] for one in lm.suggest("and the", 5)] == [
        (word, pytest.approx(score, abs=1e-4)) for word, score in expected[:5]
    ]
    assert {one.word for one in lm.suggest(n=10_000)} == scores.keys()


def test_generated_words_come_with_the_models_probabilities(golden, lm):
    arguments = ["generate", "--n", 2000, "--max-words", 2, golden / "tdnn_lstm/exp"]
    lines = run(*arguments).splitlines()
    assert len(lines) == 2000 and lines == run(*arguments).splitlines() != run(*arguments, "--seed", 1).splitlines()
    seconds = Counter(line.split()[1] for line in lines if line.startswith("and "))
    probabilities = {one.word: math.exp(one.score) for one in lm.suggest("and", 10_000) if one.word != "</s>"}
    for word in list(probabilities)[:3]:
        assert seconds[word] / seconds.total() == pytest.approx(
            probabilities[word] / sum(probabilities.values()), abs=0.04
        )


def test_training_from_python_is_the_commands(prepared, trained):
    rnnlm.train(prepared, stop_stage=3, cleanup=False)
    importlib.import_module("rnnlm.train")  # which takes the function's name
    rnnlm.train(str(prepared))
    assert models(prepared) == models(trained)
    with pytest.raises(rnnlm.RnnlmError, match="did you mean 'num_epochs'"):
        rnnlm.train(prepared, num_epoch=1)


def test_a_backward_model_takes_text_as_it_is_written(kaldi, small_text, small_xconfig, tmp_path):
    directory = tmp_path / "exp"
    rnnlm.prepare(small_text, directory, xconfig=small_xconfig, reverse=True)
    rnnlm.train(directory, num_epochs=1, minibatch_size=256)
    lm = rnnlm.load(directory)
    dev = (small_text / "dev.txt").read_text().splitlines()
    assert lm.perplexity(dev) == pytest.approx(min(line["dev_perplexity"] for line in metrics(directory)), rel=1e-5)
    (tmp_path / "reversed").write_text("them unto said he\n")
    as_read = kaldi_scores(directory, tmp_path / "reversed", normalize=True)
    np.testing.assert_allclose(
        [one.score for one in lm.word_scores("he said unto them")], as_read[[3, 2, 1, 0, 4]], atol=1e-4
    )
    assert lm.score("he said unto them") > lm.score("them unto said he")
