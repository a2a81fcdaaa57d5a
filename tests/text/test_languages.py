"""From a text to a tuned error rate, in Chinese and in either Unicode form."""

import json
import random
import unicodedata

import pytest
from support import refusal, rnnlm

from rnnlm import Rescorer, load


def trained_on(folder, lines, *options):
    (folder / "text.txt").write_text("".join(f"{line}\n" for line in lines))
    rnnlm("prepare", "--preset", "tiny", *options, folder / "text.txt", folder / "exp")
    rnnlm("train", folder / "exp")
    return folder / "exp"


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    chance, slots = random.Random(0), [["我们", "老师"], ["今天去", "明天去"], ["北京", "学校"], ["开会", "看书"]]
    lines = ["".join(map(chance.choice, slots)) for _ in range(300)]
    return trained_on(tmp_path_factory.mktemp("chinese"), lines, "--units", "chars")


def test_chinese_is_rescored_and_tuned_by_character(chinese, tmp_path):
    (tmp_path / "lists").write_text("u -2 我们今天去背景开会。\nu -2.5 我们今天去北京开会。\nu -2.1 我们今天去\n")
    (tmp_path / "ref").write_text("u 我们 今天 去 北京 开会\n")
    command = "rescore-nbest", "--ref", tmp_path / "ref", chinese, tmp_path / "lists", tmp_path / "best"
    assert "9 characters.\nCER before 22.22, after 0.00, oracle 0.00." in rnnlm(*command)
    assert json.loads(rnnlm("wer", "--json", tmp_path / "ref", tmp_path / "best"))["unit"] == "character"


def test_a_mean_is_over_characters(chinese):
    (only,) = Rescorer(chinese, weight=0, mean_scores=True).rescore([("我们今天去北京开会", -0.5)])
    assert only.total_score == -5


@pytest.mark.parametrize("phrase", ["青禾", "青 禾"])
def test_a_hot_word_is_found_inside_unspaced_text(chinese, tmp_path, phrase):
    (tmp_path / "hot").write_text(f"{phrase} :20\n")
    # The text has neither name, so the model's choice between them is chance. The first pass must outweigh it.
    lists = [("我们今天去清河开会", -2), ("我们今天去青禾开会", -7)]
    assert Rescorer(chinese).rescore(lists)[0].index == 0
    assert Rescorer(chinese, hotwords=tmp_path / "hot").rescore(lists)[0].index == 1


@pytest.mark.parametrize(
    "line", ["Quilhaven, Tarbrook", "Quilhaven,5", '"Quilhaven";5', "青禾、清河", "▁QU IL", "a\tb"]
)
def test_a_line_that_is_not_one_hot_phrase_is_refused(chinese, tmp_path, line):
    (tmp_path / "hot").write_text(f"Elmsby\t3,5\n1,000 Islands;;\n{line}\n")
    assert "line 3" in refusal("rescore-nbest", "--hotwords", tmp_path / "hot", chinese, "-", "-", input="u -1 a\n")


@pytest.mark.parametrize("units", ["words", "chars"])
@pytest.mark.parametrize("forms", [["NFC"], ["NFD"], ["NFC", "NFC", "NFD"]])
def test_either_unicode_form_scores_alike(tmp_path, units, forms):
    sentence = "chuyến phà rời bến"
    model = trained_on(tmp_path, [unicodedata.normalize(form, sentence) for form in forms * 30], "--units", units)
    composed, decomposed = (unicodedata.normalize(form, sentence) for form in ("NFC", "NFD"))
    lm = load(model)
    assert lm.score(composed) == lm.score(decomposed) == lm.score(f"<|vi|>{composed}<|2.48|>")
    assert not any(one.is_unknown for one in lm.word_scores(decomposed))
    first, second = Rescorer(model).rescore([(composed.capitalize() + ".", -5), (decomposed.capitalize() + ".", -5)])
    assert first.total_score == pytest.approx(second.total_score)
