import itertools
import math
from collections import Counter

import numpy as np
import pytest

from rnnlm.formats.symbols import Vocabulary
from rnnlm.text import spelling
from rnnlm.text.spelling import SpellingModel, count_letters, rare_words


def test_one_word_worked_by_hand():
    # "a" and the end are seen once each. Each longer context is seen once, with the right letter after it.
    probability = (0.2 + 0.8 * 2 / 102) / 2
    for _ in range(3):
        probability = 0.2 + 0.8 * probability
    assert SpellingModel(count_letters(["a"])).log_prob("a") == pytest.approx(2 * math.log(probability))


def test_the_probabilities_of_all_spellings_sum_to_one(monkeypatch):
    monkeypatch.setattr(spelling, "_UNSEEN_LETTERS", 0)
    model = SpellingModel(count_letters(["a", "b", "ab", "ba", "aa", "abb"]))
    spellings = ["".join(letters) for length in range(13) for letters in itertools.product("ab", repeat=length)]
    assert 0.995 < np.exp(list(map(model.log_prob, spellings))).sum() <= 1


def test_a_plausible_name_costs_less_than_words_run_together_or_junk(golden):
    model = SpellingModel(count_letters(set((golden / "lstm_words/text/mark.txt").read_text().split())))
    name, run_together, junk, foreign = map(model.log_prob, ["barnas", "ofthemouth", "qzxkvj", "ωμέγας"])
    assert name > run_together and name > junk > foreign > -math.inf


def test_rare_words_are_those_outside_the_vocabulary_and_then_its_rarer_half():
    vocabulary = Vocabulary(["<eps>", "<s>", "</s>", "<brk>", "the", "cat"])
    assert rare_words(Counter({"the": 9, "cat": 2, "gnu": 1, "</s>": 1}), vocabulary) == ["gnu", "cat"]
    assert SpellingModel(count_letters([])).log_prob("gnu") == pytest.approx(4 * math.log(1 / 100))
