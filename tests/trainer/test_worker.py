import json

import pytest
from support import metrics, rnnlm

from rnnlm.scoring.network.scorer import Scorer


@pytest.mark.parametrize(("max_dev_words", "expected"), [(0, 3), (100, 4)])
def test_the_final_model_is_not_scored_again_on_the_same_words(
    prepared, small_text, monkeypatch, max_dev_words, expected
):
    score, normalized = Scorer.score, []

    def counted_score(scorer, text, normalize, **options):
        normalized.append(normalize)
        return score(scorer, text, normalize, **options)

    monkeypatch.setattr(Scorer, "score", counted_score)
    rnnlm("train", "--num-epochs", 0.5, "--max-dev-words", max_dev_words, prepared)
    first, last = (line["dev_perplexity"] for line in metrics(prepared))
    assert last < first and sum(normalized) == expected  # model 0 too
    afresh = json.loads(rnnlm("perplexity", "--json", prepared, small_text / "dev.txt"))["perplexity"]
    assert json.loads((prepared / "final.json").read_text())["dev_perplexity"] == pytest.approx(afresh, rel=1e-5)
