"""Keeps Python's cycle collector from walking torch and MLflow, a million objects that never die."""

import atexit
import gc


def collect_rarely() -> None:
    """For a process that is about to import them. A library's caller keeps its own collector."""
    gc.set_threshold(100_000)  # by default it runs after every 700 new objects
    atexit.register(gc.freeze)  # and several times more on the way out


def collect_briefly() -> None:
    """For a server that has started. Each collection stops its requests, so it must have little to walk."""
    gc.freeze()
    gc.set_threshold(2000)
