"""A smoke test of an installation: a tiny model, trained on made-up text through the chosen launcher and device."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings
from rnnlm.options.training import RUNNING, environment_settings, options_of
from rnnlm.preparation.run import prepare
from rnnlm.report.machine import describe_machine
from rnnlm.text.synthetic import write_zipfian_text
from rnnlm.trainer.run import train
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import read_metrics

_WORDS, _VOCABULARY = 40_000, 300
_PERPLEXITY_TO_BEAT = 50  # word frequencies alone give about 110 on this text, and a sound installation about 20
_TRAINING = {"num_epochs": "1", "stop_stage": "1", "dropout": "0", "recurrent_dropout": "0"}


def check(given: Settings, parent: Path | None) -> Iterator[str]:
    """The folder is left for a look at its logs if the check fails."""
    yield from (f"{name}: {text}" for name, text in describe_machine().items())
    from_environment = {name: text for name, text in environment_settings().items() if name in options_of(RUNNING)}
    running = {"max_retries": "0"} | from_environment | given
    # A cluster's machines share the current folder more often than they share /tmp.
    parent = parent or (Path() if running.get("cmd") else None)
    folder = Path(tempfile.mkdtemp(prefix="rnnlm-check-", dir=parent))
    work = WorkDir(folder / "exp")
    write_zipfian_text(folder / "text.txt", _WORDS, _VOCABULARY)
    try:
        prepare(folder / "text.txt", work, {"preset": "tiny", "words_per_split": str(_WORDS)})
        with redirect_stdout(io.StringIO()):
            train(work, running | _TRAINING, "rnnlm check")
    except BaseException:
        if not any(work.logs.glob("*.log")):
            shutil.rmtree(folder)
        raise
    first, last = read_metrics(work).values()
    yield f"jobs: {running.get('cmd') or 'local'}"
    yield f"device: {last.trained_on}"
    speed = (last.words - first.words) / (last.seconds - first.seconds)
    yield f"speed: {speed:,.0f} words/s on synthetic text, over an iteration with the start of its jobs"
    if not (last.dev_perplexity and last.dev_perplexity < _PERPLEXITY_TO_BEAT):
        raise RnnlmError(f"{work.logs}: the model did not learn; see these logs, and try --use-gpu false.")
    shutil.rmtree(folder)
    yield f"The model learnt, to a perplexity of {last.dev_perplexity:.0f}. All is well."
