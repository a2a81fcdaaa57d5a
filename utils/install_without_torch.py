"""Installs this clone into the Python that runs it, with all that scoring needs, and so without torch.

Arguments go to pip: more packages, such as pyctcdecode.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main(arguments: list[str]) -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    packages = [package for package in project["dependencies"] if not package.startswith("torch")]
    pip = [sys.executable, "-m", "pip", "install"]
    editable = ["--editable"] if "--editable" in arguments else []
    others = [argument for argument in arguments if argument not in editable]
    return subprocess.call([*pip, *packages, *others]) or subprocess.call([*pip, "--no-deps", *editable, str(ROOT)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
