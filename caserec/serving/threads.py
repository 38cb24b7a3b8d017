"""Gives each thread a piece of work of its own. Ranking's operations are too small to be worth splitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece, Result = TypeVar("Piece"), TypeVar("Result")
_MAX_WORKERS = 4  # they share Python's lock, and each holds a batch of scores


def in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """It shares out torch's threads. The work must not draw from torch's global random numbers."""
    threads = torch.get_num_threads()
    workers = min(threads, len(pieces), _MAX_WORKERS)
    if workers < 2:
        return list(map(work, pieces))
    try:
        with ThreadPoolExecutor(workers, "caserec", torch.set_num_threads, (threads // workers,)) as pool:
            return list(pool.map(work, pieces))
    finally:
        torch.set_num_threads(threads)  # which any later thread starts with
