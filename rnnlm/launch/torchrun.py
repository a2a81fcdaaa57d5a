"""Under torchrun: process 0 is the trainer, and the others join it in each job that can be shared."""

import functools
import importlib
import io
import json
import os
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed

from rnnlm.errors import RnnlmError
from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.local import run_logged
from rnnlm.launch.memory import keep_freed_memory
from rnnlm.launch.orphans import exit_with_parent
from rnnlm.launch.remote import wait_for_files

_MESSAGE_BYTES = 1 << 15


def rank() -> int | None:
    """None unless this is one of several processes that torchrun started."""
    is_one_of_several = "MASTER_ADDR" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1
    return int(os.environ["RANK"]) if is_one_of_several and "RANK" in os.environ else None


def is_in_team() -> bool:
    return _join.cache_info().currsize > 0


@functools.cache
def _join() -> "distributed.ProcessGroup":
    """Returns the group for messages, which waits for as long as the trainer takes between jobs."""
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend)
    if "TORCHELASTIC_RUN_ID" in os.environ:
        exit_with_parent(os.getppid())
    return distributed.new_group(backend="gloo", timeout=timedelta(days=7))


def _broadcast(group: "distributed.ProcessGroup", message: list[str]) -> list[str]:
    data = torch.frombuffer(bytearray(json.dumps(message).encode().ljust(_MESSAGE_BYTES)), dtype=torch.uint8)
    distributed.broadcast(data, 0, group)
    return json.loads(data.numpy().tobytes())


class TorchrunLauncher(Launcher):
    # After a failure the processes are out of step. torchrun's --max-restarts starts them all again.
    can_retry = False

    def __init__(self) -> None:
        self._messages = _join()
        self._end: End | None = End.SUCCEEDED
        self.processes_per_job = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))

    def capacity(self, threads: int) -> int:
        return 1

    def start(self, job: Job, must_be_apart: bool) -> None:
        self._end = None
        if job.is_divisible:
            _broadcast(self._messages, [job.module, str(job.task.absolute())])
        self._end = run_logged(job)

    def poll(self, job: Job) -> End | None:
        return self._end

    def stop(self, job: Job) -> None:
        """The job is this process's own work, so it has stopped."""

    def close(self) -> None:
        if self._end is End.SUCCEEDED:
            _broadcast(self._messages, [])
            distributed.destroy_process_group()


def follow() -> None:
    """The whole life of every process but the first."""
    keep_freed_memory()
    messages = _join()
    try:
        while message := _broadcast(messages, []):
            task, log = Path(message[1]), io.StringIO()
            wait_for_files(task.parent, task.exists)
            if importlib.import_module(message[0]).run(task, log, is_remote=True):
                raise RnnlmError(log.getvalue().splitlines()[-1].removeprefix("Error: "))
    except RuntimeError as error:
        raise RnnlmError(
            f"process {distributed.get_rank()} stopped ({error}); see the messages of process 0."
        ) from None
    distributed.destroy_process_group()
