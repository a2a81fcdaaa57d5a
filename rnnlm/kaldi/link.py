"""Pointing a recipe's `rnnlm` link at our scripts, and back."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import write_lines, write_link

_LINK = "rnnlm"
_SCRIPTS = ".rnnlm-kit"
_ORIGINAL = ".rnnlm-original"  # beside the link, so that a relative one still leads where it did
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUTF8")
_CALL = '-P -m rnnlm.cli.kaldi_scripts "$0"'
_TAKES_PRESET = "prepare_rnnlm_dir.sh"  # The trainer finds the preset in the directory.
# Recipes also say `python3 rnnlm/NAME.py`. To sh the first line is a call of `true`, and the line after it never
# returns. To Python that line is inside a string, and the last line hands the script to sh.
_BEFORE_SHELL_LINE = "\"true\" r''''"
_AFTER_SHELL_LINE = "'''"
_PYTHON_LINE = 'import os, sys; os.execv("/bin/sh", ["sh"] + sys.argv)'
# Any script that `link` has ever written, whichever Python it names. The first release had other quoting lines.
_SHELL_LINE = rf'export RECIPE_.* {re.escape(_CALL)}( --preset \w+)? "\$@"\n'
_OUR_SCRIPT = re.compile(rf"#!/bin/sh\n({_SHELL_LINE}|.*\n{_SHELL_LINE}.*\n{re.escape(_PYTHON_LINE)}\n)".encode())
_log = logging.getLogger(__name__)


def recipe_environment() -> dict[str, str]:
    """From inside one of the scripts: the environment as the recipe had it, for calling the recipe's own programs."""
    environment = dict(os.environ)
    for variable in _PYTHON_VARIABLES:
        # A script saves each of these before it sets its own. One that the recipe had not set is saved as empty.
        of_recipe = environment.pop(f"RECIPE_{variable}", environment.get(variable))
        if of_recipe:
            environment[variable] = of_recipe
        else:
            environment.pop(variable, None)
    return environment


def _script_lines(name: str, preset: str | None) -> list[str]:
    """They name this Python, with the search path that it has now, whatever the recipe's `path.sh` does."""
    folders = [part for part in os.environ.get("PYTHONPATH", "").split(os.pathsep) if part]
    search_path = os.pathsep.join(str(Path(folder).absolute()) for folder in folders)
    saved = " ".join(f'RECIPE_{variable}="${variable}"' for variable in _PYTHON_VARIABLES)
    settings = f"export {saved} PYTHONUTF8=1 PYTHONPATH={shlex.quote(search_path)}; unset PYTHONHOME"
    call = f"{_CALL} --preset {preset}" if preset and name == _TAKES_PRESET else _CALL
    shell_line = f'{settings}; exec {shlex.quote(sys.executable)} {call} "$@"'
    if name.endswith(".py"):
        return ["#!/bin/sh", _BEFORE_SHELL_LINE, shell_line, _AFTER_SHELL_LINE, _PYTHON_LINE]
    return ["#!/bin/sh", shell_line]


def _link_to_original(name: str) -> str:
    return f"../{_ORIGINAL}/{name}"


def _is_users(path: Path) -> bool:
    """Whether an entry of our folder of scripts is one that the user has put there, or edited, since `link`."""
    if path.is_symlink():
        return path.readlink() != Path(_link_to_original(path.name))
    if path.is_file():
        return not _OUR_SCRIPT.fullmatch(path.read_bytes())
    return path.exists()


def _is_linked(recipe: Path) -> bool:
    return (recipe / _LINK).is_symlink() and (recipe / _LINK).readlink() == Path(_SCRIPTS)


def link(recipe: Path, names: Iterable[str], preset: str | None = None) -> None:
    """Any script of Kaldi's that we do not replace stays reachable."""
    current, scripts, original = recipe / _LINK, recipe / _SCRIPTS, recipe / _ORIGINAL
    if not recipe.is_dir():
        raise RnnlmError(f"{recipe}: there is no such folder; give the recipe's, the one that holds run.sh.")
    if (current / "__init__.py").exists():
        raise RnnlmError(f"{current}: this is a Python package, not Kaldi's scripts; give the folder of a recipe.")
    replaces = os.path.lexists(current) and not _is_linked(recipe)
    if replaces and os.path.lexists(original):
        raise RnnlmError(f"{original}: an earlier link left this, and {current} is not ours; remove one of the two.")

    ours = sorted(names)
    for name in ours:
        if _is_users(scripts / name):
            raise RnnlmError(f"{scripts / name}: it is not as rnnlm link wrote it; move it away, and link again.")

    scripts.mkdir(exist_ok=True)
    for name in ours:
        write_lines(scripts / name, _script_lines(name, preset))
        (scripts / name).chmod(0o755)
    kaldis = current if replaces else original
    for path in kaldis.glob("*"):
        if not os.path.lexists(scripts / path.name):
            write_link(scripts / path.name, _link_to_original(path.name))
    if replaces:
        current.rename(original)
    write_link(current, _SCRIPTS)


def unlink(recipe: Path) -> None:
    current, scripts, original = recipe / _LINK, recipe / _SCRIPTS, recipe / _ORIGINAL
    if not _is_linked(recipe):
        raise RnnlmError(f"{current}: rnnlm link did not make this, so there is nothing to undo.")
    current.unlink()
    if os.path.lexists(original):
        original.rename(current)
    for path in scripts.glob("*"):
        if not _is_users(path):
            path.unlink()
    kept = sorted(path.name for path in scripts.glob("*"))
    if kept:
        _log.warning("%s: what you added or edited there is kept: %s.", scripts, ", ".join(kept))
    elif scripts.exists():
        scripts.rmdir()
