"""Running jobs through Kaldi's `$cmd`: `run.pl`, `queue.pl`, `slurm.pl` or anything that takes their arguments."""

import os
import re
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rnnlm.errors import RnnlmError, quoted
from rnnlm.launch.job import Job, Launcher
from rnnlm.launch.local import LocalLauncher

_LOCAL_RUNNER = "run.pl"
_UNSAFE = re.compile(rb"[^\w./+-]")


def choose_launcher(cmd: str) -> Launcher:
    words = cmd.split()
    if words and shutil.which(words[0]):
        return CommandLauncher(words)
    if words and words[0] != _LOCAL_RUNNER:
        raise RnnlmError(f"--cmd names {quoted(words[0])}, which is not on PATH; source path.sh, or give its path.")
    return LocalLauncher()


def _as_one_word(argument: str) -> str:
    """Runners join arguments into a bash command and quote only those with blanks, badly. This form has no blanks."""
    raw = os.fsencode(argument)
    escaped = _UNSAFE.sub(lambda match: rb"\x%02x" % match[0][0], raw).decode()
    return f"$'{escaped}'" if _UNSAFE.search(raw) else argument


@contextmanager
def _plainly_named(log: Path) -> Iterator[str]:
    """Runners put the log's name into shell commands unquoted, so an awkward folder is reached through a link."""
    if not _UNSAFE.search(os.fsencode(log)) and not str(log).startswith("-"):
        yield str(log)
        return
    link = Path(f".rnnlm-log-{uuid.uuid4().hex[:8]}")
    link.symlink_to(log.parent.absolute())
    try:
        yield str(link / log.name)
    finally:
        link.unlink()


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


class CommandLauncher:
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self.is_queue = Path(words[0]).name != _LOCAL_RUNNER

    def run(self, jobs: list[Job]) -> list[bool]:
        with ExitStack() as stack:
            processes = []
            for job in jobs:
                resources = [*(["--gpu", "1"] if job.gpu else []), "--num-threads", str(job.threads)]
                log = stack.enter_context(_plainly_named(job.log))
                arguments = [*self._words, *resources, log, *map(_as_one_word, job.command)]
                processes.append(subprocess.Popen(arguments, stdin=subprocess.DEVNULL, process_group=0))
                stack.callback(_stop, processes[-1])
            return [process.wait() == 0 for process in processes]
