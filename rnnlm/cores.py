"""How many cores this process can keep busy. Under a CPU quota that is fewer than it sees."""

import functools
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By the controller's name, which version 2 of cgroups leaves empty: the files with the quota and its period.
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def _quotas() -> Iterator[float]:
    """In cores, of this process's cgroups and all those above them."""
    for line in _OWN_CGROUPS.read_text(encoding="utf-8", errors="surrogateescape").splitlines():
        _, controllers, own = line.split(":", 2)
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for group in PurePosixPath(own), *PurePosixPath(own).parents:
                folder = _CGROUPS / controller / group.relative_to("/")
                with suppress(OSError):  # The group has no such controller, or a container hides it.
                    quota, period = b" ".join((folder / name).read_bytes() for name in _QUOTA_FILES[controller]).split()
                    if quota.isdigit():  # and not "max" or -1
                        yield int(quota) / int(period)


@functools.cache
def _least_quota() -> float:
    return min(_quotas(), default=math.inf) if _OWN_CGROUPS.exists() else math.inf


def within_quota(cores: int) -> int:
    """BLAS knows of no quota. joblib knows of a container's, but not of one that systemd or a queue sets."""
    return math.ceil(min(cores, _least_quota()))


def usable_cores() -> int:
    import joblib  # late, since scoring does not need it

    return within_quota(joblib.cpu_count())
