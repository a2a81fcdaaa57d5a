"""The versions and the hardware that a figure was measured with."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from rnnlm.cores import usable_cores
from rnnlm.version import __version__


def _processor_name() -> str:
    cpu_info = Path("/proc/cpuinfo")  # only Linux has it, and `platform` gives no model name there
    if cpu_info.exists():
        match = re.search(r"model name\s*: (.*)", cpu_info.read_text(encoding="utf-8"))
        if match:
            return match[1]
    return platform.machine()


def processor() -> str:
    return f"{_processor_name()}, {usable_cores()} cores"


def describe_machine() -> dict[str, str]:
    libraries = f"torch {version('torch')}, numpy {version('numpy')}"
    return {
        "versions": f"rnnlm-kit {__version__}, {libraries}, Python {platform.python_version()}",
        "hardware": f"{processor()}, {platform.system()}",
    }
