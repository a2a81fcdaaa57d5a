import random

import pytest

from rnnlm.options.text import PLAIN_TEXT
from rnnlm.text.held_out import hold_out


def divided(tmp_path, lines, is_running_text=False):
    (tmp_path / "text.txt").write_text("".join(f"{line}\n" for line in lines))
    (folder := tmp_path / "held_out").mkdir()
    hold_out(tmp_path / "text.txt", PLAIN_TEXT, folder, is_running_text)
    train, dev = (
        [line for line in (folder / name).read_text().splitlines() if line] for name in ("text.txt", "dev.txt")
    )
    assert sorted(train + dev) == sorted(lines)
    return train, dev


def long_sentences(count, blank=" ", letters="abcdefgh"):
    chance = random.Random(0)
    return [blank.join(chance.choices(letters, k=16)) for _ in range(count)]


@pytest.mark.parametrize("is_running_text", [False, True])
@pytest.mark.parametrize("copies", [2, 10])
@pytest.mark.parametrize("sentences", [long_sentences(403), long_sentences(403, "", "我们今天去北京")])
def test_a_copied_text_has_no_long_sentence_on_both_sides(tmp_path, sentences, copies, is_running_text):
    train, dev = divided(tmp_path, sentences * copies, is_running_text)
    assert not set(train) & set(dev) and len(dev) == 20 * copies


def test_what_people_really_repeat_is_trained_on(tmp_path):
    lines, prompt = long_sentences(400), "thank you for calling how may i help you today"
    lines[19] = lines[39] = "turn off the lights"  # both where dev is taken from
    lines[59:59] = [prompt] * 30
    train, dev = divided(tmp_path, lines)
    assert "turn off the lights" in train and prompt in train and prompt not in dev


def test_one_sentence_again_and_again_is_still_divided(tmp_path):
    train, dev = divided(tmp_path, long_sentences(1) * 5)
    assert (len(train), len(dev)) == (4, 1)
