import json
import math

import numpy as np
import pytest
from support import copy, numbers, refusal, rnnlm

from rnnlm.formats.kaldi.matrix import read_matrix, write_matrix
from rnnlm.scoring.network import numpy_backend, scorer


@pytest.mark.parametrize("positions_at_once", [2048, 7])
@pytest.mark.parametrize(("normalize", "expected"), [("true", "norm.txt"), ("false", "raw.txt")])
@pytest.mark.parametrize("name", ["tdnn_lstm", "lstm_words"])
def test_scores_of_kaldis_models_equal_kaldis(golden, name, normalize, expected, positions_at_once, monkeypatch):
    monkeypatch.setattr(scorer, "_POSITIONS_AT_ONCE", positions_at_once)
    monkeypatch.setattr(numpy_backend, "_ROWS_AT_ONCE", 20)
    monkeypatch.setattr(numpy_backend, "_SCORES_AT_ONCE", 3000)
    ours = rnnlm("score", "--normalize", normalize, golden / name / "exp", golden / name / "sentences.txt")
    kaldis = (golden / name / "expected" / expected).read_text()
    assert [len(line.split()) for line in ours.splitlines()] == [len(line.split()) for line in kaldis.splitlines()]
    np.testing.assert_allclose(numbers(ours), numbers(kaldis), atol=1e-4)


def test_perplexity_follows_from_kaldis_scores(golden):
    case = golden / "tdnn_lstm"
    raw, normalized = (
        numbers("\n".join(line for line in (case / "expected" / name).read_text().splitlines() if " " in line.strip()))
        for name in ("raw.txt", "norm.txt")
    )
    figures = json.loads(rnnlm("perplexity", "--json", case / "exp", case / "sentences.txt"))
    assert figures["perplexity"] == pytest.approx(math.exp(-normalized.mean()), rel=1e-5)
    assert figures["log_normalizer_rms"] == pytest.approx(np.sqrt(np.mean((raw - normalized) ** 2)), abs=1e-4)
    assert (figures["words"], figures["sentences"], figures["oovs"]) == (len(raw), 30, 0)


def test_unknown_words_are_mapped_and_counted(golden):
    def figures(text):
        return json.loads(rnnlm("perplexity", "--json", golden / "tdnn_lstm/exp", "-", input=text))

    assert figures("and zebra said\n<s> quux </s>\n") == figures("and <unk> said\n<unk>\n") | {"oovs": 2}


def test_a_score_too_large_for_exp_is_still_normalised(golden, tmp_path):
    directory = copy(golden / "lstm_words/exp", tmp_path / "exp")
    path = directory / "word_embedding.final.mat"
    write_matrix(path, read_matrix(path) * -300)
    assert numbers(rnnlm("score", "--normalize", "false", directory, "-", input="the lord\n")).max() > 100
    assert np.isfinite(numbers(rnnlm("score", directory, "-", input="the lord\n"))).all()


def test_a_stale_word_embedding_does_not_win_over_the_features(golden, tmp_path):
    directory = copy(golden / "tdnn_lstm/exp", tmp_path / "exp")
    write_matrix(directory / "word_embedding.final.mat", np.zeros((500, 24), "f4"))
    assert rnnlm("score", directory, "-", input="and god\n") == rnnlm(
        "score", golden / "tdnn_lstm/exp", "-", input="and god\n"
    )


def test_a_link_that_became_a_file_with_its_targets_name_is_followed(golden, tmp_path):
    directory = copy(golden / "tdnn_lstm/exp", tmp_path / "exp")
    (directory / "final.raw").unlink()
    (directory / "final.raw").write_text("5.raw")
    assert rnnlm("score", directory, "-", input="and god\n") == rnnlm(
        "score", golden / "tdnn_lstm/exp", "-", input="and god\n"
    )


def test_what_cannot_be_scored_is_refused(golden, prepared, tmp_path):
    directory = copy(golden / "lstm_words/exp", tmp_path / "exp")
    assert "absent.txt: cannot be read" in refusal("score", directory, tmp_path / "absent.txt")
    assert "no text in it" in refusal("perplexity", directory, "-", input="\n")
    assert "line 2: <s> is reserved" in refusal("score", directory, "-", input="a\na <s> b\n")
    assert "train a model here first" in refusal("score", prepared, "-", input="a\n")
    (directory / "config/oov.txt").write_text("")
    assert "line 2: 'zebra' is not in the vocabulary" in refusal("perplexity", directory, "-", input="the\nzebra\n")
    with (directory / "config/words.txt").open("a") as words:
        words.write("zebra 400\n")
    assert "need 401 x 16" in refusal("score", directory, "-", input="the\n")
