import pytest

from rnnlm.scoring.network.model import Network
from rnnlm.scoring.network.numpy_backend import NumpyBackend
from rnnlm.scoring.network.stepper import NetworkStepper
from rnnlm.scoring.stepper import scores_sharing_prefixes
from rnnlm.text.splits import Split


@pytest.mark.parametrize("normalize", [False, True])
def test_common_prefixes_are_read_once(golden, monkeypatch, normalize):
    model, rows, advance = Network(golden / "tdnn_lstm/exp"), [], NumpyBackend.advance
    sentences = [[5, 6, 7], [5, 6, 8, 9], [], [5], [6, 6], [5, 6, 7]]
    expected = [
        model.scorer.score(Split.of([ids], model.scorer.special.eos), normalize).normalized.sum() for ids in sentences
    ]
    monkeypatch.setattr(
        NumpyBackend, "advance", lambda self, x, state: rows.append(x.shape[1]) or advance(self, x, state)
    )
    totals = [scores.sum() for scores in scores_sharing_prefixes(NetworkStepper(model.scorer, normalize), sentences)]
    assert totals == pytest.approx(expected, abs=1e-4)
    assert rows == [1, 2, 2, 2, 1]
