"""Pointing a recipe's `rnnlm` link at our scripts, and back."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import write_lines, write_link

_LINK = "rnnlm"
_SCRIPTS = ".rnnlm-kit"
_ORIGINAL = ".rnnlm-original"  # beside the link, so that a relative one still leads where it did
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUTF8")
_DISPATCHER = "rnnlm.cli.kaldi_scripts"


def recipe_environment() -> dict[str, str]:
    """From inside one of the scripts: the environment as the recipe had it, for calling the recipe's own programs."""
    environment = dict(os.environ)
    for variable in _PYTHON_VARIABLES:
        if (text := environment.pop(f"RECIPE_{variable}", None)) is not None:
            environment[variable] = text
    return {name: text for name, text in environment.items() if text or name not in _PYTHON_VARIABLES}


def _script_lines(name: str) -> list[str]:
    """They name this Python, with the search path that it has now, whatever the recipe's `path.sh` does."""
    search_path = os.pathsep.join(
        str(Path(part).absolute()) for part in os.environ.get("PYTHONPATH", "").split(os.pathsep) if part
    )
    kept = " ".join(f'RECIPE_{variable}="${variable}"' for variable in _PYTHON_VARIABLES)
    settings = f"export {kept} PYTHONUTF8=1 PYTHONPATH={shlex.quote(search_path)}; unset PYTHONHOME"
    shell = f'{settings}; exec {shlex.quote(sys.executable)} -P -m {_DISPATCHER} "$0" "$@"'
    if not name.endswith(".py"):
        return ["#!/bin/sh", shell]
    # Valid in both languages, for recipes that say `python3 rnnlm/NAME.py`.
    python = 'import os, sys; os.execv("/bin/sh", ["sh"] + sys.argv)'
    return ["#!/bin/sh", 'r""":"', shell, '"""', python]


def _is_linked(recipe: Path) -> bool:
    return (recipe / _LINK).is_symlink() and (recipe / _LINK).readlink() == Path(_SCRIPTS)


def link(recipe: Path, names: Iterable[str]) -> None:
    """Any script of Kaldi's that we do not replace stays reachable."""
    current, scripts, original = recipe / _LINK, recipe / _SCRIPTS, recipe / _ORIGINAL
    if not recipe.is_dir():
        raise RnnlmError(f"{recipe}: there is no such folder; give the recipe's, the one that holds run.sh.")
    if (current / "__init__.py").exists():
        raise RnnlmError(f"{current}: this is a Python package, not Kaldi's scripts; give the folder of a recipe.")
    replaces = os.path.lexists(current) and not _is_linked(recipe)
    if replaces and os.path.lexists(original):
        raise RnnlmError(f"{original}: an earlier link left this, and {current} is not ours; remove one of the two.")

    scripts.mkdir(exist_ok=True)
    ours = set(names)
    for name in ours:
        write_lines(scripts / name, _script_lines(name))
        (scripts / name).chmod(0o755)
    for path in (current if replaces else original).glob("*"):
        if path.name not in ours:
            write_link(scripts / path.name, f"../{_ORIGINAL}/{path.name}")
    if replaces:
        current.rename(original)
    write_link(current, _SCRIPTS)


def unlink(recipe: Path) -> None:
    current, original = recipe / _LINK, recipe / _ORIGINAL
    if not _is_linked(recipe):
        raise RnnlmError(f"{current}: rnnlm link did not make this, so there is nothing to undo.")
    current.unlink()
    if os.path.lexists(original):
        original.rename(current)
    shutil.rmtree(recipe / _SCRIPTS)
