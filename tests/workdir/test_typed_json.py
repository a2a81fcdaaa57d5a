import json
import math
from dataclasses import dataclass

import pytest

from rnnlm.workdir.typed_json import from_json, to_json


@dataclass(frozen=True)
class Inner:
    span: tuple[float, float]
    score: float


@dataclass(frozen=True)
class Outer:
    name: int | str
    parts: dict[str, list[Inner]]
    best: Inner | None
    rate: float | None = None


def test_a_record_comes_back_from_json():
    record = Outer("final", {"a": [Inner((0, 0.5), -1.0)]}, Inner((1.0, 2.0), 3.0))
    assert from_json(Outer, json.loads(json.dumps(to_json(record))) | {"added later": 1}) == record


def test_what_is_not_finite_is_written_as_null():
    content = to_json(Outer(1, {}, Inner((0.0, 1.0), math.inf), math.nan))
    assert content == {"name": 1, "parts": {}, "best": {"span": [0.0, 1.0], "score": None}, "rate": None}
    record = from_json(Outer, content)
    assert math.isnan(record.best.score) and record.rate is None


@pytest.mark.parametrize(
    "change",
    [
        {"name": 1.5},
        {"parts": []},
        {"parts": {"a": [{"span": [1, 2]}]}},
        {"best": {"span": [1], "score": 0}},
        {"rate": "x"},
    ],
)
def test_what_does_not_fit_is_refused(change):
    with pytest.raises(ValueError):
        from_json(Outer, {"name": 1, "parts": {}, "best": None} | change)
