"""An export is put in place only if its files score as they should."""

import math
from dataclasses import dataclass

import pytest

from rnnlm import RnnlmError
from rnnlm.export.exporter import write_checked


@dataclass
class OneFile:
    difference: float
    tolerance = 1e-4

    def write(self, folder):
        (folder / "model").write_text("new")

    def score_difference(self, folder):
        return self.difference


def test_only_files_that_score_right_pass(tmp_path):
    assert write_checked(OneFile(1e-5), tmp_path) == 1e-5 and (tmp_path / "model").read_text() == "new"
    for difference in (1e-3, math.nan):
        with pytest.raises(RnnlmError, match="nothing was changed"):
            write_checked(OneFile(difference), tmp_path)
