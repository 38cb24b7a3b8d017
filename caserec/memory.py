"""How caserec's own processes manage memory. A library's caller keeps its own settings."""

import atexit
import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_memory() -> None:
    """For a process that is about to import torch and MLflow, a million objects that never die."""
    gc.set_threshold(100_000)  # by default the cycle collector runs after every 700 new objects
    atexit.register(gc.freeze)  # and several times more on the way out
    if sys.platform == "linux":
        # By default freed blocks go back to the system, and the next batch pays a page fault for every 4 kB.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)


def collect_briefly() -> None:
    """For a server that has started. Each collection stops its requests, so it must have little to walk."""
    gc.freeze()
    gc.set_threshold(2000)
