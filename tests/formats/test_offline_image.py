"""A GPU image with no network has torch and the usual packages, but not all that we depend on."""

import gzip
import os

from support import RNNLM, shell

ABSENT = ("xopen", "regex", "num2words", "babel", "kaldialign", "sentencepiece")


def test_plain_text_is_trained_on_and_scored_without_the_other_packages(small_text, small_xconfig, tmp_path):
    (tmp_path / "absent").mkdir()
    for name in ABSENT:  # On the path, these hide the real ones from the workers too.
        (tmp_path / f"absent/{name}.py").write_text(f"raise ModuleNotFoundError('No module {name}', name={name!r})")
    (tmp_path / "dev.gz").write_bytes(gzip.compress(b"the cat\n"))
    path = os.pathsep.join([str(tmp_path / "absent"), *filter(None, [os.environ.get("PYTHONPATH")])])
    rnnlm = " ".join(RNNLM)
    output = shell(
        f"{rnnlm} prepare --xconfig {small_xconfig} {small_text} exp; {rnnlm} train --num-epochs 1 exp; "
        f"{rnnlm} perplexity exp {small_text}/dev.txt; ! {rnnlm} perplexity exp dev.gz 2>&1",
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert "\nperplexity " in output and "needs the Python package xopen" in output
