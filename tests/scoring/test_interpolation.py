import json

import numpy as np
import pytest
from support import refusal
from support import rnnlm as run

import rnnlm

ARPA = """\\data\\
ngram 1=6
ngram 2=2

\\1-grams:
-99\t<s>\t-0.5
-1.0\t</s>
-0.7\tand\t-0.2
-0.9\the
-1.5\txyzzy
-1.2\t<unk>

\\2-grams:
-0.1\t<s> and
-0.3\tand he

\\end\\
"""


def test_the_ngram_and_the_mixture_worked_by_hand(trained_original, tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    # Only the n-gram has "xyzzy", only the model "said", and neither "quux".
    lines = ["and he said", "he and quux xyzzy"]
    figures = json.loads(
        run("perplexity", "--json", "--arpa", tmp_path / "lm.arpa", trained_original, "-", input="\n".join(lines))
    )
    theirs = 10 ** np.array([-0.1, -0.3, -1.0, -0.5 - 0.9, -0.7, -1.0])
    scores = [one for line in lines for one in rnnlm.load(trained_original).word_scores(line)]
    ours = np.exp([one.score for one in scores if one.word not in ("said", "xyzzy", "quux")])
    mixtures = {
        weight: np.exp(-np.log(weight * ours + (1 - weight) * theirs).mean()) for weight in np.linspace(0, 1, 1001)
    }
    assert (figures["words"], figures["common_words"]) == (9, 6)
    assert figures["ngram_perplexity"] == pytest.approx(mixtures[0], rel=1e-5)
    assert figures["common_perplexity"] == pytest.approx(mixtures[1], rel=1e-5)
    assert figures["interpolated_perplexity"] == pytest.approx(min(mixtures.values()), rel=1e-4)
    assert figures["interpolation_weight"] == pytest.approx(min(mixtures, key=mixtures.get), abs=0.01)
    (tmp_path / "lm.arpa").write_text(ARPA[:60])
    assert "lm.arpa" in refusal("perplexity", "--arpa", tmp_path / "lm.arpa", trained_original, "-", input="and\n")
