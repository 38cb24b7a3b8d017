"""A process for each GPU of one machine. The caller's own process is the first."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import distributed


@contextmanager
def process_group(size: int, follow: Callable[[int], None], on_gpus: bool) -> Iterator[None]:
    """Runs `follow(rank)`, which must pickle, in `size - 1` new processes while the body runs as rank 0."""
    with tempfile.TemporaryDirectory() as folder:
        meeting = (Path(folder) / "meeting").as_uri()
        followers = torch.multiprocessing.spawn(
            _follow, (size, meeting, on_gpus, follow), nprocs=size - 1, join=False, daemon=True
        )
        try:
            with _joined(0, size, meeting, on_gpus):
                yield
            while not followers.join():
                pass
        finally:
            for process in followers.processes:
                process.kill()


def _follow(index: int, size: int, meeting: str, on_gpus: bool, follow: Callable[[int], None]) -> None:
    with _joined(index + 1, size, meeting, on_gpus):
        follow(index + 1)


@contextmanager
def _joined(rank: int, size: int, meeting: str, on_gpus: bool) -> Iterator[None]:
    for library in ("GLOO", "NCCL"):  # the processes share a machine, so none listens beyond it
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", "lo")
    if on_gpus:
        torch.cuda.set_device(rank)
    distributed.init_process_group("nccl" if on_gpus else "gloo", meeting, rank=rank, world_size=size)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def leader_says(decision: bool) -> bool:
    shared = [decision]
    if distributed.is_initialized():
        distributed.broadcast_object_list(shared, src=0)
    return shared[0]
