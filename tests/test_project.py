"""Rules for the tree as a whole."""

import re
import runpy

import pytest
from support import ROOT

import rnnlm


def test_the_options_page_is_up_to_date():
    writer = runpy.run_path(str(ROOT / "utils/write_options_page.py"))
    assert writer["PAGE"].read_text() == writer["page"](), "run utils/write_options_page.py"


def test_the_api_pages_example_runs(trained):
    example = "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL))
    names = {}
    exec(example.replace('"exp/rnnlm"', repr(str(trained))), names)
    assert names["total"] == pytest.approx(names["lm"].score("the market fell"), abs=1e-4)


def test_the_api_page_lists_exactly_the_public_names():
    section = (ROOT / "docs/python.md").read_text().partition("## The public names")[2].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(rnnlm.__all__)
