"""Running jobs with Slurm's `sbatch`. It needs no accounting database."""

import argparse
import math
import shlex
import shutil
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress

from rnnlm.errors import RnnlmError
from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.orphans import if_we_die

_SUCCESS = "# Ended (code 0)"
_FAILURES = ("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")
_ENDS = {"COMPLETED": End.SUCCEEDED, "PREEMPTED": End.PREEMPTED} | dict.fromkeys(_FAILURES, End.FAILED)
_SECONDS_BETWEEN_QUERIES = 1.0, 30.0  # at first, and at most
_SECONDS_BEFORE_SUBMITTING_AGAIN = 5, 30
# Slurm's words for a controller that is busy or restarting.
_PASSING_TROUBLES = ("timed out", "unable to contact", "temporarily")


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=script, capture_output=True, encoding="utf-8", errors="surrogateescape")


def _script(job: Job) -> str:
    """The script opens the log itself, because `--output` gives `%` and `\\` meanings."""
    return f"""#!/bin/sh
exec >{shlex.quote(str(job.log.absolute()))} 2>&1
echo "# Slurm job $SLURM_JOB_ID on $(uname -n)"
echo "# Started at $(date)"
{shlex.join(job.command)}
code=$?
echo "# Ended (code $code) at $(date)"
exit $code
"""


class SlurmLauncher(Launcher):
    is_queue = True

    def __init__(self, sbatch_options: list[str]) -> None:
        if not shutil.which("sbatch"):
            raise RnnlmError(
                "--cmd slurm needs sbatch, which is not on PATH; run on one of the cluster's submit hosts."
            )
        self._options = sbatch_options
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("-p", "--partition", nargs="?")
        parser.add_argument("--gres", "-G", "--gpus", "--gpus-per-node", "--gpus-per-task", nargs="?")
        self._given = parser.parse_known_args(sbatch_options)[0]
        self._names_gpus = bool(self._given.gres)
        self._name = f"rnnlm-{uuid.uuid4().hex[:8]}"  # by which all of this run's jobs are found and cancelled
        self._ids: dict[Job, str] = {}
        self._states: dict[str, str] = {}
        self._submitted_at = self._queried_at = -math.inf
        self._guard = ExitStack()
        self._guard.enter_context(if_we_die('scancel --name="$1"', self._name))

    def may_have_gpus(self) -> bool:
        named = self._given.partition
        for line in _call("sinfo", "--noheader", "--format=%P %G").stdout.splitlines():
            partition, _, resources = line.partition(" ")
            is_ours = partition.rstrip("*") in named.split(",") if named else partition.endswith("*")
            if is_ours and "gpu" in resources:
                return True
        return self._names_gpus

    def start(self, job: Job, must_be_apart: bool) -> None:
        # Of two settings the later holds, so the user's override the resources but not what we rely on.
        command = ["sbatch", "--nodes=1", "--ntasks=1", f"--cpus-per-task={job.threads}"]
        command += [*["--gres=gpu:1"] * (job.gpu and not self._names_gpus), *self._options]
        command += ["--parsable", "--no-requeue", "--output=/dev/null", f"--job-name={self._name}"]
        for seconds in (*_SECONDS_BEFORE_SUBMITTING_AGAIN, 0):
            result = _call(*command, script=_script(job))
            if not result.returncode or not any(words in result.stderr.lower() for words in _PASSING_TROUBLES):
                break
            time.sleep(seconds)
        if result.returncode or not result.stdout.strip():
            reason = " ".join(result.stderr.split()) or "it gave no job id"
            raise RnnlmError(f"sbatch refused a job ({reason}); correct the options in --cmd.")
        self._ids[job] = result.stdout.split()[-1].partition(";")[0]
        self._states[self._ids[job]] = "PENDING"
        self._submitted_at = time.monotonic()

    def _query(self) -> None:
        """One call serves all jobs, and calls grow rare as the jobs grow old."""
        least, most = _SECONDS_BETWEEN_QUERIES
        now = time.monotonic()
        if now > self._queried_at + min(most, max(least, (now - self._submitted_at) / 10)):
            result = _call("squeue", "--noheader", "--states=all", f"--name={self._name}", "--format=%i %T")
            self._queried_at = time.monotonic()
            if not result.returncode:
                self._states = dict(line.partition(" ")[::2] for line in result.stdout.splitlines())

    def poll(self, job: Job) -> End | None:
        # The log tells of success sooner than Slurm may be asked.
        with suppress(OSError), job.log.open("rb") as log:
            log.seek(max(0, job.log.stat().st_size - 200))
            if _SUCCESS.encode() in log.read():
                del self._ids[job]
                return End.SUCCEEDED
        self._query()
        # Slurm forgets a job some minutes after its end. Whether it left a result is checked in any case.
        state = self._states.get(self._ids[job], "COMPLETED")
        if end := _ENDS.get(state):
            number = self._ids.pop(job)
            if end is not End.SUCCEEDED:
                with suppress(OSError), job.log.open("a", encoding="utf-8") as file:
                    file.write(f"# Slurm job {number} ended as {state}\n")
        return end

    def stop(self, job: Job) -> None:
        if job in self._ids:
            _call("scancel", self._ids.pop(job))

    def close(self) -> None:
        _call("scancel", f"--name={self._name}")  # also any that sbatch took without saying so
        self._guard.close()
