"""Rules for the tree as a whole."""

import ast
import re
import runpy

import pytest
from support import ROOT

# A package imports only from its own row and those above.
ROWS = [
    ["errors", "arrays", "version"],
    ["formats"],
    ["workdir", "launch"],
    ["text"],
    ["egs", "model"],
    ["training", "scoring"],
    ["report", "adapting"],
    ["pipeline", "rescoring"],
    ["kaldi"],
    ["cli"],
    ["train", "__main__", "__init__"],
]


def test_imports_go_one_way():
    rank = {name: number for number, row in enumerate(ROWS) for name in row}
    for path in (ROOT / "rnnlm").rglob("*.py"):
        own = path.relative_to(ROOT / "rnnlm").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("rnnlm."):
                other = node.module.split(".")[1]
                assert other == own or rank[other] < rank[own], f"{path} imports {node.module}"


def test_the_options_page_is_up_to_date():
    writer = runpy.run_path(str(ROOT / "utils/write_options_page.py"))
    assert writer["PAGE"].read_text() == writer["page"](), "run utils/write_options_page.py"


def test_the_api_pages_example_runs(trained, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(example.replace('"exp/rnnlm"', repr(str(trained))), names)
    assert names["total"] == pytest.approx(names["lm"].score("the market fell"), abs=1e-4)
