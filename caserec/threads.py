"""Gives each thread a piece of work of its own. Ranking's operations are too small to be worth splitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_MAX_WORKERS = 4  # they share Python's lock, and each holds a batch of scores
_callers_gone: ContextVar[tuple[Event, ...]] = ContextVar("callers_gone", default=())


def in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """It shares out torch's threads. The work must not draw from torch's global random numbers."""

    def do(piece: Piece) -> Result:
        stop_if_abandoned()
        return work(piece)

    threads = torch.get_num_threads()
    workers = min(threads, len(pieces), _MAX_WORKERS)
    if workers < 2:
        return list(map(do, pieces))
    gone = Event()
    pool = ThreadPoolExecutor(workers, "caserec", _start, (threads // workers, (*_callers_gone.get(), gone)))
    try:
        futures = [pool.submit(do, piece) for piece in pieces]
        for future in as_completed(futures):
            future.result()  # the first failure is reported at once
        return [future.result() for future in futures]
    finally:
        gone.set()
        pool.shutdown(wait=False)
        torch.set_num_threads(threads)  # which any later thread starts with


def stop_if_abandoned() -> None:
    """Long pieces call this now and then: after a failure or Ctrl-C, the process would wait for them."""
    if any(gone.is_set() for gone in _callers_gone.get()):
        raise CancelledError


def _start(threads: int, callers_gone: tuple[Event, ...]) -> None:
    _callers_gone.set(callers_gone)
    torch.get_num_threads()  # a thread's first call resets its count to the process's
    torch.set_num_threads(threads)
