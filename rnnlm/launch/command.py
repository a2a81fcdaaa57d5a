"""Running jobs through Kaldi's `$cmd`: `run.pl`, `queue.pl`, `slurm.pl` or anything that takes their arguments."""

import os
import re
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.orphans import if_we_die

LOCAL_RUNNER = "run.pl"
_UNSAFE = re.compile(rb"[^\w./+-]")
_SECONDS_TO_STOP = 5


def _as_one_word(argument: str) -> str:
    """Runners join arguments into a bash command and quote only those with blanks, badly. This form has no blanks."""
    raw = os.fsencode(argument)
    if not _UNSAFE.search(raw):
        return argument
    escaped = _UNSAFE.sub(lambda match: rb"\x%02x" % ord(match[0]), raw).decode()
    return f"$'{escaped}'"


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
    """The runner gets a moment to withdraw its job. Then whatever is left of its process group is killed."""
    if process.poll() is None:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_SECONDS_TO_STOP)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class CommandLauncher(Launcher):
    def __init__(self, words: list[str]) -> None:
        self._words = words
        self._running: dict[Job, tuple[subprocess.Popen[bytes], ExitStack]] = {}
        self.is_queue = Path(words[0]).name != LOCAL_RUNNER

    def start(self, job: Job, must_be_apart: bool) -> None:
        resources = ["--gpu", "1"] if job.gpu else []
        resources += ["--num-threads", str(job.threads)]
        with ExitStack() as stack:
            log = stack.enter_context(_plainly_named(job.log))
            arguments = [*self._words, *resources, log, *map(_as_one_word, job.command)]
            process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, process_group=0)
            stack.enter_context(if_we_die('rm -f -- "$1"; kill -s TERM -- "-$2"', str(job.lease), str(process.pid)))
            stack.callback(_stop, process)
            self._running[job] = process, stack.pop_all()

    def poll(self, job: Job) -> End | None:
        process, _ = self._running[job]
        code = process.poll()
        if code is None:
            return None
        self.stop(job)
        return End.FAILED if code else End.SUCCEEDED

    def stop(self, job: Job) -> None:
        if job in self._running:
            _, cleanup = self._running.pop(job)
            cleanup.close()
