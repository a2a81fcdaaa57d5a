"""Running jobs with Slurm's `sbatch`. It needs no accounting database."""

import math
import os
import shlex
import shutil
import subprocess
import time
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.encoding import KEEP_BAD_BYTES
from rnnlm.formats.kaldi.job_log import log_tail
from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.orphans import if_we_die
from rnnlm.launch.sbatch_options import SbatchOptions, resource_names

_SUCCESS_LINE = "# Ended (code 0)"
_FAILURES = ("BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "TIMEOUT")
_ENDS = {"COMPLETED": End.SUCCEEDED, "PREEMPTED": End.PREEMPTED} | dict.fromkeys(_FAILURES, End.FAILED)
_LEAST_SECONDS_BETWEEN_QUERIES = 1.0
_MOST_SECONDS_BETWEEN_QUERIES = 30.0
_SECONDS_BEFORE_SUBMITTING_AGAIN = 5, 30
# Slurm's words for a controller that is busy or restarting.
_PASSING_TROUBLES = ("timed out", "unable to contact", "temporarily")
_NO_SUCH_JOB = "invalid job id"


@dataclass
class _Submission:
    number: str
    cluster: str | None  # sbatch names it only if it was told to choose one
    state: str = "PENDING"


def _environment() -> dict[str, str]:
    """Without the variables by which users filter what Slurm's commands show and cancel."""
    return {name: text for name, text in os.environ.items() if not name.startswith(("SQUEUE_", "SINFO_", "SCANCEL_"))}


def _call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=script, capture_output=True, encoding="utf-8", errors=KEEP_BAD_BYTES, env=_environment()
    )


def _on(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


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


def _submit(arguments: list[str], script: str) -> _Submission:
    result = _call("sbatch", *arguments, script=script)
    for seconds in _SECONDS_BEFORE_SUBMITTING_AGAIN:
        if result.returncode and any(words in result.stderr.lower() for words in _PASSING_TROUBLES):
            time.sleep(seconds)
            result = _call("sbatch", *arguments, script=script)
    if result.returncode or not result.stdout.strip():
        reason = " ".join(result.stderr.split()) or "it gave no job id"
        raise RnnlmError(f"sbatch refused a job ({reason}); correct the options in --cmd.")
    number, _, cluster = result.stdout.split()[-1].partition(";")
    return _Submission(number, cluster or None)


def _update_states(submissions: list[_Submission], cluster: str | None) -> None:
    """If Slurm does not answer, the states stay as they were."""
    numbers = ",".join(submission.number for submission in submissions)
    result = _call(
        "squeue", "--noheader", "--all", "--states=all", f"--jobs={numbers}", "--format=%i %T", *_on(cluster)
    )
    if result.returncode and _NO_SUCH_JOB not in result.stderr.lower():
        return
    states = {}
    for line in result.stdout.splitlines():
        number, _, state = line.partition(" ")
        states[number] = state
    for submission in submissions:
        # Slurm forgets a job some minutes after its end. Whether it left a result is checked in any case.
        submission.state = states.get(submission.number, "COMPLETED")


class SlurmLauncher(Launcher):
    is_queue = True

    def __init__(self, sbatch_options: list[str]) -> None:
        if not shutil.which("sbatch"):
            raise RnnlmError(
                "--cmd slurm needs sbatch, which is not on PATH; run on one of the cluster's submit hosts."
            )
        self._options = SbatchOptions.parse(sbatch_options)
        self._name = f"rnnlm-{uuid.uuid4().hex[:8]}"  # of all this run's jobs
        self._submissions: dict[Job, _Submission] = {}
        self._submitted_at = self._queried_at = -math.inf
        self._clusters: set[str | None] = set()
        self._cleanup = ExitStack()
        self._cancel_at_the_end(cluster=None)

    def may_have_gpus(self) -> bool:
        if self._options.names_gpus:
            return True
        listing = _call("sinfo", "--noheader", "--all", "--format=%P %G", *_on(self._options.clusters)).stdout
        for line in listing.splitlines():
            partition, _, resources = line.partition(" ")
            if self._is_ours(partition) and "gpu" in resource_names(resources):
                return True
        return False

    def start(self, job: Job, must_be_apart: bool) -> None:
        # Of two settings the later holds, so the user's override the resources but not what we rely on.
        resources = ["--nodes=1", "--ntasks=1", f"--cpus-per-task={job.threads}"]
        given = self._options.with_a_gpu() if job.gpu else self._options.words
        fixed = ["--parsable", "--no-requeue", "--output=/dev/null", f"--job-name={self._name}"]
        self._submissions[job] = _submit([*resources, *given, *fixed], _script(job))
        self._submitted_at = time.monotonic()
        self._cancel_at_the_end(self._submissions[job].cluster)

    def poll(self, job: Job) -> End | None:
        # The log tells of success sooner than Slurm may be asked.
        if log_tail(job.log, lines=1).startswith(_SUCCESS_LINE):
            del self._submissions[job]
            return End.SUCCEEDED
        self._query_if_due()
        submission = self._submissions[job]
        if submission.state not in _ENDS:
            return None
        del self._submissions[job]
        if _ENDS[submission.state] is not End.SUCCEEDED:
            job.note(f"Slurm job {submission.number} ended as {submission.state}")
        return _ENDS[submission.state]

    def stop(self, job: Job) -> None:
        if job in self._submissions:
            submission = self._submissions.pop(job)
            _call("scancel", *_on(submission.cluster), submission.number)

    def close(self) -> None:
        self._cleanup.close()

    def _is_ours(self, partition: str) -> bool:
        """`sinfo` marks the default partition with a star."""
        if self._options.partitions:
            return partition.removesuffix("*") in self._options.partitions
        return partition.endswith("*")

    def _cancel_at_the_end(self, cluster: str | None) -> None:
        """On closing, or if this process is killed. By name, to find also a job that sbatch took without saying so."""
        if cluster not in self._clusters:
            self._clusters.add(cluster)
            arguments = [f"--name={self._name}", *_on(cluster)]
            self._cleanup.enter_context(if_we_die('scancel "$@"', *arguments, environment=_environment()))
            self._cleanup.callback(_call, "scancel", *arguments)

    def _query_if_due(self) -> None:
        """One call serves all the jobs of a cluster, and calls grow rare as the jobs grow old."""
        age = time.monotonic() - self._submitted_at
        pause = min(_MOST_SECONDS_BETWEEN_QUERIES, max(_LEAST_SECONDS_BETWEEN_QUERIES, age / 10))
        if time.monotonic() < self._queried_at + pause:
            return
        for cluster in {submission.cluster for submission in self._submissions.values()}:
            _update_states([one for one in self._submissions.values() if one.cluster == cluster], cluster)
        self._queried_at = time.monotonic()
