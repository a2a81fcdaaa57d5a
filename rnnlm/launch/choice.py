"""From `--cmd` to a launcher."""

import shlex
import shutil

from rnnlm.errors import RnnlmError, quoted
from rnnlm.launch.command import LOCAL_RUNNER, CommandLauncher
from rnnlm.launch.job import Launcher
from rnnlm.launch.local import LocalLauncher
from rnnlm.launch.slurm import SlurmLauncher


def choose_launcher(cmd: str) -> Launcher:
    words = cmd.split()
    if words[:1] == ["slurm"]:
        try:
            return SlurmLauncher(shlex.split(cmd)[1:])
        except ValueError:
            raise RnnlmError("--cmd has a quote that is never closed; close it.") from None
    if words and shutil.which(words[0]):
        return CommandLauncher(words)
    if words and words[0] != LOCAL_RUNNER:
        raise RnnlmError(f"--cmd names {quoted(words[0])}, which is not on PATH; source path.sh, or give its path.")
    return LocalLauncher()
