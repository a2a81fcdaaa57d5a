"""Kaldi's `lmrescore*.sh`, as calls of our own code. The conventions are those of `text_scripts`.

They run here and not through `--cmd`, which is only passed on to the recipe's scoring script.
"""

import math
import os
import subprocess
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.kaldi.link import recipe_environment
from rnnlm.options.declaration import as_settings, parse_settings
from rnnlm.options.rescoring import LatticeOptions, NbestOptions

_SCORING_SCRIPT = Path("local/score.sh")
_UNPRUNED = {"beam": math.inf, "max_arcs": 1_000_000, "backoff": "best-path"}


def _score(skip_scoring: bool, cmd: str, data: Path, lang: Path, decode: Path) -> None:
    if skip_scoring:
        return
    if not os.access(_SCORING_SCRIPT, os.X_OK):
        raise RnnlmError(f"{_SCORING_SCRIPT}: it is missing or not executable; add --skip-scoring true to do without.")
    if subprocess.run([_SCORING_SCRIPT, "--cmd", cmd, data, lang, decode], env=recipe_environment()).returncode:
        raise RnnlmError(f"{_SCORING_SCRIPT}: it failed; the rescored lattices are in {decode}.")


def _rescore(lang: Path, directory: Path, in_decode: Path, out_decode: Path, **options: object) -> None:
    from rnnlm.rescoring.lattices.rescore import rescore_lattices  # late, so that --help needs no NumPy

    settings = as_settings({"reverse": False, "binary": False} | options)
    rescore_lattices(lang, [directory], in_decode, out_decode, parse_settings(LatticeOptions, settings))


def lmrescore(
    reverse: bool,
    lang: Path,
    directory: Path,
    data: Path,
    in_decode: Path,
    out_decode: Path,
    *,
    cmd: str = "run.pl",
    skip_scoring: bool = False,
    old_lm: Path | None = None,
    weight: float = 0.5,
    max_ngram_order: int = 4,
    normalize: bool = False,
) -> None:
    """Rescore lattices without pruning."""
    options = {"weight": weight, "max_ngram_order": max_ngram_order, "normalize": normalize, "reverse": reverse}
    _rescore(lang, directory, in_decode, out_decode, **options, **_UNPRUNED, old_lm=old_lm)
    _score(skip_scoring, cmd, data, lang, out_decode)


def lmrescore_pruned(
    lang: Path,
    directory: Path,
    data: Path,
    in_decode: Path,
    out_decode: Path,
    *,
    cmd: str = "run.pl",
    skip_scoring: bool = False,
    old_lm: Path | None = None,
    weight: float = 0.5,
    max_ngram_order: int = 4,
    normalize: bool = False,
    acwt: float = 0.1,
    lattice_prune_beam: float = 8.0,
    max_arcs: str = "",
) -> None:
    """Rescore lattices with pruning."""
    options = {"weight": weight, "max_ngram_order": max_ngram_order, "normalize": normalize, "acwt": acwt}
    pruning = {"beam": lattice_prune_beam, "max_arcs": max_arcs or None}
    _rescore(lang, directory, in_decode, out_decode, **options, **pruning, old_lm=old_lm)
    _score(skip_scoring, cmd, data, lang, out_decode)


def lmrescore_nbest(
    reverse: bool,
    weight: float,
    lang: Path,
    directory: Path,
    data: Path,
    in_decode: Path,
    out_decode: Path,
    *,
    cmd: str = "run.pl",
    skip_scoring: bool = False,
    old_lm: Path | None = None,
    n: int = 10,
    inv_acwt: float = 10.0,
    use_phi: bool = False,
    keep_ali: bool = True,
    test: bool = False,
    stage: int = 1,
) -> None:
    """Rescore the N best paths of each lattice. It is quick, so every --stage does it all."""
    from rnnlm.kaldi.nbest_tables import rescore_through_tables  # late, so that --help needs no NumPy

    if not inv_acwt > 0:
        raise RnnlmError(f"--inv-acwt cannot be {inv_acwt:g}; give a number above 0.")
    given = {
        "weight": 0 if test else weight,
        "n": n,
        "old_lm": old_lm,
        "acwt": 1 / inv_acwt,
        "reverse": reverse,
        "backoff": "failure" if use_phi else "best-path",
    }
    options = parse_settings(NbestOptions, as_settings(given))
    rescore_through_tables(lang, directory, in_decode, out_decode, options, keep_ali)
    _score(skip_scoring, cmd, data, lang, out_decode)
