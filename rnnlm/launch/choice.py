"""From `--cmd` to a launcher."""

import shlex
import shutil

from rnnlm.errors import RnnlmError, quoted
from rnnlm.launch.command import LOCAL_RUNNER, CommandLauncher
from rnnlm.launch.job import Launcher
from rnnlm.launch.local import LocalLauncher
from rnnlm.launch.slurm import SlurmLauncher


def choose_launcher(cmd: str, has_parallel_jobs: bool = False) -> Launcher:
    words = cmd.split()
    if not words:
        return LocalLauncher(has_parallel_jobs)
    runner = words[0]
    if runner == "slurm":
        try:
            return SlurmLauncher(shlex.split(cmd)[1:])
        except ValueError:
            raise RnnlmError("--cmd has a quote that is never closed; close it.") from None
    if shutil.which(runner):
        return CommandLauncher(words)
    if runner == LOCAL_RUNNER:  # we can do its work without it
        return LocalLauncher(has_parallel_jobs)
    raise RnnlmError(f"--cmd names {quoted(runner)}, which is not on PATH; source path.sh, or give its path.")
