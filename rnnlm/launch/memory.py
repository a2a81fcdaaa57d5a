"""The setting of malloc that makes training quick. It cannot be undone, so it is only for processes of our own."""

import ctypes
import platform

# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and every step pays for the page faults again."""
    library, _ = platform.libc_ver()
    if library == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_TOP_PAD, 64 << 20)  # Other threads have heaps of this size, which would be given back when empty.
