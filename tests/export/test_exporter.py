"""An export is put in place only if its files score as they should."""

import math
from dataclasses import dataclass
from pathlib import Path

import pytest

from rnnlm import RnnlmError
from rnnlm.export.exporter import export


@dataclass
class OneFile:
    destination: Path
    difference: float
    tolerance = 1e-4

    def write(self, folder):
        (folder / "model").write_text("new")

    def score_difference(self, folder):
        return self.difference

    def install(self, folder):
        (folder / "model").replace(self.destination)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_that_score_right_replace_the_old_ones(tmp_path):
    (tmp_path / "model").write_text("old")
    assert export(OneFile(tmp_path / "model", 1e-5), tmp_path) == 1e-5
    assert contents(tmp_path) == {"model": "new"}


@pytest.mark.parametrize("difference", [1e-3, math.nan])
def test_files_that_score_wrong_change_nothing(tmp_path, difference):
    (tmp_path / "model").write_text("old")
    with pytest.raises(RnnlmError, match="nothing was changed"):
        export(OneFile(tmp_path / "model", difference), tmp_path)
    assert contents(tmp_path) == {"model": "old"}
