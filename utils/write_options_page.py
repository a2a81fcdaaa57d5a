"""Rewrite `docs/options.md` from the commands themselves. A test fails while the page is out of date."""

import inspect
from collections import defaultdict
from pathlib import Path

import click

from rnnlm.cli.main import COMMANDS_BY_JOB, main

PAGE = Path(__file__).resolve().parent.parent / "docs" / "options.md"
INTRODUCTION = """\
# Commands and options

This is what `rnnlm COMMAND --help-all` prints; `utils/write_options_page.py` writes it. In a name, `-` and `_` are
the same. DIR is a working directory. MODEL is a working directory (Kaldi's too), a slim model or a Vosk model.
"""

HelpRow = tuple[str, str]  # an option as it is typed, and its meaning


def _link(name: str) -> str:
    return f"[`{name}`](#rnnlm-{name})"


def _escaped(text: str) -> str:
    return text.replace("<", "&lt;")


def _table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _contents() -> list[str]:
    rows = [_table_row(job, ", ".join(map(_link, commands))) for job, commands in COMMANDS_BY_JOB.items()]
    return [_table_row("job", "commands"), _table_row("---", "---"), *rows, ""]


def _options(name: str, context: click.Context, first_command: dict[HelpRow, str]) -> list[str]:
    """A table of the command's options. Those that `first_command` gives to an earlier command are only named."""
    groups: dict[str, list[HelpRow]] = defaultdict(list)
    shared: dict[str, list[str]] = defaultdict(list)
    for parameter in context.command.params:
        row = parameter.get_help_record(context)
        if not isinstance(parameter, click.Option) or row is None or parameter.name == "help_all":
            continue
        if first_command.setdefault(row, name) == name:
            groups[getattr(parameter, "group", "Options")].append(row)
        else:
            shared[first_command[row]].append(f"`{parameter.opts[0]}`")

    lines = []
    for group, rows in groups.items():
        lines += [_table_row(group, ""), _table_row("---", "---")]
        lines += [_table_row(f"`{usage}`", _escaped(meaning)) for usage, meaning in rows]
        lines.append("")
    if shared:
        lines += [f"- As in {_link(other)}: {', '.join(flags)}" for other, flags in shared.items()]
        lines.append("")
    return lines


def page() -> str:
    lines = [INTRODUCTION, *_contents()]
    first_command: dict[HelpRow, str] = {}
    for name, command in main.commands.items():
        context = click.Context(command)
        usage = " ".join(["rnnlm", name, *command.collect_usage_pieces(context)])
        description = inspect.cleandoc(command.help or "").replace("\b\n", "")
        example = (command.epilog or "").removeprefix("Example: ")
        lines += [f"## rnnlm {name}\n", f"    {usage}\n", f"{_escaped(description)}\n", f"Example: `{example}`\n"]
        lines += _options(name, context, first_command)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
