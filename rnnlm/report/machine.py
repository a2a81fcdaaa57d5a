"""The versions and the hardware that a figure was measured with."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import joblib

from rnnlm.version import __version__


def processor() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text(encoding="utf-8")) if info.exists() else None
    return f"{name[1] if name else platform.machine()}, {joblib.cpu_count()} cores"


def describe_machine() -> dict[str, str]:
    versions = [f"rnnlm-kit {__version__}", *(f"{name} {version(name)}" for name in ("torch", "numpy"))]
    return {
        "versions": ", ".join([*versions, f"Python {platform.python_version()}"]),
        "hardware": f"{processor()}, {platform.system()}",
    }
