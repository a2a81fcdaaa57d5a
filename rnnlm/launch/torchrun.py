"""Under torchrun: process 0 is the trainer, and the others join it in each job that can be shared."""

import importlib
import io
import json
import os
import time
import uuid
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed
from torch._C._distributed_c10d import PrefixStore, Store
from torch.distributed.rendezvous import rendezvous

from rnnlm.errors import RnnlmError
from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.local import run_logged
from rnnlm.launch.memory import keep_freed_memory
from rnnlm.launch.orphans import exit_with_parent
from rnnlm.launch.remote import wait_for_files

_MESSAGE_BYTES = 1 << 15
_WAIT_FOR_A_MESSAGE = timedelta(days=7)  # as long as the trainer may take between two jobs


@dataclass(frozen=True)
class _Groups:
    """Two groups of torch's, each of all the processes."""

    messages: "distributed.ProcessGroup"
    tensors: "distributed.ProcessGroup"


_joined: _Groups | None = None


def rank() -> int | None:
    """None unless this is one of several processes that torchrun started."""
    is_one_of_several = "MASTER_ADDR" in os.environ and int(os.environ.get("WORLD_SIZE", "1")) > 1
    return int(os.environ["RANK"]) if is_one_of_several and "RANK" in os.environ else None


def tensor_group() -> "distributed.ProcessGroup | None":
    """The group in which gradients are exchanged. One that a caller of our API made for itself does not count."""
    return _joined.tensors if _joined else None


def _processes_on_this_machine() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _new_prefix(store: Store, rank: int, size: int) -> str:
    """A prefix for keys that all living processes agree on, and that no earlier ones have used.

    torchrun keeps its store across restarts, with the addresses of dead processes in it. Its count of restarts cannot
    serve, since machines count separately. So process 0 proposes a prefix, the others answer whichever proposal they
    see with a name of their own, and process 0 confirms its proposal to those names.
    """
    name = uuid.uuid4().hex
    if rank == 0:
        store.set("rnnlm/proposal", name)
        for other in range(1, size):
            other_name = store.get(f"rnnlm/{name}/{other}").decode()
            store.set(f"rnnlm/confirmed/{other_name}", name)
        return name
    while not store.check([f"rnnlm/confirmed/{name}"]):
        proposal = store.get("rnnlm/proposal").decode()
        store.set(f"rnnlm/{proposal}/{rank}", name)
        time.sleep(0.02)
    return store.get(f"rnnlm/confirmed/{name}").decode()


def _tensor_backend() -> str:
    """NCCL refuses processes that share a GPU. If any do, on any machine, all use gloo."""
    can_use_nccl = distributed.is_nccl_available() and torch.cuda.device_count() >= _processes_on_this_machine()
    agreed = torch.tensor(int(can_use_nccl))
    distributed.all_reduce(agreed, distributed.ReduceOp.MIN)
    return "cpu:gloo,cuda:nccl" if agreed else "gloo"


def _join() -> _Groups:
    global _joined
    if "TORCHELASTIC_RUN_ID" in os.environ:
        exit_with_parent(os.getppid())
    store, rank, size = next(rendezvous("env://"))
    store = PrefixStore(_new_prefix(store, rank, size), store)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=size)
    _joined = _Groups(
        messages=distributed.new_group(backend="gloo", timeout=_WAIT_FOR_A_MESSAGE),
        tensors=distributed.new_group(backend=_tensor_backend()),
    )
    return _joined


def _leave() -> None:
    global _joined
    _joined = None
    distributed.destroy_process_group()


def _broadcast(groups: _Groups, message: list[str] | None = None) -> list[str] | None:
    """Every process gets process 0's message: a job's module and task, or None for the end of the run."""
    data = torch.frombuffer(bytearray(json.dumps(message).encode().ljust(_MESSAGE_BYTES)), dtype=torch.uint8)
    distributed.broadcast(data, 0, groups.messages)
    return json.loads(data.numpy().tobytes())


class TorchrunLauncher(Launcher):
    # After a failure the processes are out of step. torchrun's --max-restarts starts them all again.
    can_retry = False

    def __init__(self) -> None:
        self._groups = _join()
        self._are_in_step = True  # false during a job, and after one that failed
        self.processes_per_job = _processes_on_this_machine()
        self.spans_machines = distributed.get_world_size() > self.processes_per_job

    def capacity(self, threads: int) -> int:
        return 1

    def start(self, job: Job, must_be_apart: bool) -> None:
        self._are_in_step = False
        if job.is_divisible:
            _broadcast(self._groups, [job.module, str(job.task.absolute())])
        self._are_in_step = run_logged(job) is End.SUCCEEDED

    def poll(self, job: Job) -> End | None:
        return End.SUCCEEDED if self._are_in_step else End.FAILED

    def stop(self, job: Job) -> None:
        """The job is this process's own work, so it has stopped."""

    def close(self) -> None:
        if self._are_in_step and _joined:
            _broadcast(self._groups, None)
            _leave()


def follow() -> None:
    """The whole life of every process but the first."""
    keep_freed_memory()
    groups = _join()
    try:
        while message := _broadcast(groups):
            module, task = message
            _take_part(module, Path(task))
    except RuntimeError as error:
        raise RnnlmError(f"process {rank()} stopped ({error}); see the messages of process 0.") from None
    _leave()


def _take_part(module: str, task: Path) -> None:
    """Only process 0 keeps a log. The last line of this one's is its error."""
    wait_for_files(task.parent, task.exists)
    log = io.StringIO()
    code = importlib.import_module(module).run(task, log, is_remote=True)
    if code:
        raise RnnlmError(log.getvalue().splitlines()[-1].removeprefix("Error: "))
