"""A smoke test of an installation: a tiny model, trained on made-up text through the chosen launcher and device."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.options.declaration import Settings
from rnnlm.options.training import RUNNING, environment_settings, options_of
from rnnlm.preparation.run import prepare
from rnnlm.text.synthetic import write_zipfian_text
from rnnlm.trainer.run import train
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.records import read_metrics

_WORDS, _VOCABULARY = 40_000, 300
_PERPLEXITY_TO_BEAT = 50  # word frequencies alone give about 110 on this text, and a sound installation about 20
_TRAINING = {"num_epochs": "1", "stop_stage": "1", "dropout": "0", "recurrent_dropout": "0"}


@dataclass(frozen=True)
class CheckResult:
    cmd: str  # empty for local jobs
    device: str
    words_per_second: float
    perplexity: float


def check_installation(given: Settings, parent: Path | None) -> CheckResult:
    """It works in a new folder under `parent`, which is left for a look at its logs if the check fails."""
    settings = {"max_retries": "0"} | environment_settings() | given
    running = {name: text for name, text in settings.items() if name in options_of(RUNNING)}
    cmd = running.get("cmd", "")
    if cmd and parent is None:
        parent = Path()  # A cluster's machines share the current folder more often than they share /tmp.
    folder = Path(tempfile.mkdtemp(prefix="rnnlm-check-", dir=parent))
    text, work = folder / "text.txt", WorkDir(folder / "exp")
    write_zipfian_text(text, _WORDS, _VOCABULARY)
    try:
        prepare(text, work, {"preset": "tiny", "words_per_split": str(_WORDS)})
        train(work, running | _TRAINING, listener=lambda event: None)
    except BaseException:
        if not work.log_files():
            shutil.rmtree(folder)
        raise
    first, last = read_metrics(work).values()
    if last.dev_perplexity is None or last.dev_perplexity >= _PERPLEXITY_TO_BEAT:
        raise RnnlmError(
            f"{work.logs}: the model did not learn on {last.trained_on}; see these logs, and try --use-gpu false."
        )
    shutil.rmtree(folder)
    speed = (last.words - first.words) / (last.seconds - first.seconds)
    return CheckResult(cmd, last.trained_on, speed, last.dev_perplexity)
