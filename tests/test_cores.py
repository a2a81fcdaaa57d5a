import threading

import joblib
import pytest
from threadpoolctl import threadpool_limits

from rnnlm import cores
from rnnlm.threads import side_by_side


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has 64 cores. Takes the process's list of cgroups, and their files."""
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(cores, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_least_quota", cores._least_quota.__wrapped__)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def version_1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": 50000}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"own": "0::/a/b", "a/b/cpu.max": "max 100000", "c/cpu.max": "100000 100000"}, 64),
        ({"own": "0::/a/b:c", "a/b:c/cpu.max": "250000 100000"}, 3),
        ({"own": "0::/a/b", "a/b/cpu.max": "800000 100000", "a/cpu.max": "50000 100000"}, 1),
        ({"own": "0::/", "cpu.max": "9000000 100000"}, 64),
        ({"own": "3:cpuset:/c\n2:cpu,cpuacct:/a\n0::/"} | version_1("a", 200000) | version_1("c", 50000), 4),
        ({"own": "2:cpu:/a"} | version_1("a", -1), 64),
        ({"own": "2:cpu:/docker/hidden"} | version_1(".", 100000), 2),
    ],
)
def test_the_least_quota_above_the_process_counts(machine, files, expected):
    machine(files)
    assert cores.usable_cores() == expected


@pytest.mark.parametrize(("quota", "uses_threads"), [(100000, False), (200000, True)])
def test_numpys_work_keeps_to_the_quota(machine, quota, uses_threads):
    machine({"own": "0::/", "cpu.max": f"{quota} 100000"})
    with threadpool_limits(4, user_api="blas"):
        assert (side_by_side(threading.get_ident) != [threading.get_ident()]) == uses_threads
