"""Rewrite `docs/options.md` from the options' declarations. A test fails while the page is out of date."""

from itertools import groupby
from pathlib import Path

from rnnlm.cli.common import default_text
from rnnlm.options.declaration import declared_options
from rnnlm.options.preparing import PrepareOptions
from rnnlm.options.rescoring import LatticeOptions, NbestOptions
from rnnlm.options.training import TrainOptions

PAGE = Path(__file__).resolve().parent.parent / "docs" / "options.md"
COMMANDS = {
    "prepare": PrepareOptions,
    "train": TrainOptions,
    "rescore-lattices": LatticeOptions,
    "rescore-nbest": NbestOptions,
}
INTRODUCTION = """\
# Options

In a name, `-` and `_` are the same. [Stages and files](stages.md#where-options-come-from) says where `train` looks for
its options. A preset overrides many of these defaults; see `DIR/config/train.conf`.
`perplexity`, `score`, `report` and `weigh` take the options for reading the text too, and `check` those for where
jobs run. `utils/write_options_page.py` writes this page.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for command, options_class in COMMANDS.items():
        lines += [f"## rnnlm {command}\n", "| option | default | meaning |", "| --- | --- | --- |"]
        options = list(declared_options(options_class).values())
        groups = [option.group for option in options]
        for group, members in groupby(sorted(options, key=lambda one: groups.index(one.group)), lambda one: one.group):
            lines.append(f"| **{group}** | | |")
            for option in members:
                cells = [f"`{option.usage}`", default_text(option), option.help.replace("<", "&lt;")]
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
