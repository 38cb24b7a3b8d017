"""Gives each thread a piece of work of its own. Ranking's operations are too small to be worth splitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")
_MAX_WORKERS = 4  # they share Python's lock, and each holds a batch of scores


def in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """It shares out torch's threads. The work must not draw from torch's global random numbers."""
    threads = torch.get_num_threads()
    workers = min(threads, len(pieces), _MAX_WORKERS)
    if workers < 2:
        return list(map(work, pieces))
    pool = ThreadPoolExecutor(workers, "caserec", _take_threads, (threads // workers,))
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # a failure, or Ctrl-C, is reported at once
        torch.set_num_threads(threads)  # which any later thread starts with


def _take_threads(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call resets its count to the process's
    torch.set_num_threads(threads)
