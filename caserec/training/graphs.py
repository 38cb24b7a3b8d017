"""Replays steps as CUDA graphs: launching a step's kernels one by one takes longer than running them.

A graph repeats the same kernels on the same addresses, and runs no Python.
"""

import warnings
from collections.abc import Callable, Hashable
from typing import Protocol

import torch
from torch import Tensor

Work = Callable[[], None]


class Recorder(Protocol):
    def warm_up(self, work: Work) -> None:
        """Does the work, so that whatever it makes on first use is there before a capture."""

    def capture(self, work: Work) -> Work:
        """Records the work without doing it."""


class CudaRecorder:
    def __init__(self) -> None:
        # Graphs may share memory in any order, since none reads what another leaves there.
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def warm_up(self, work: Work) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            work()
        torch.cuda.current_stream().wait_stream(self.stream)

    def capture(self, work: Work) -> Work:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            work()
        return graph.replay


def recorder_for(device: torch.device) -> Recorder | None:
    return CudaRecorder() if device.type == "cuda" else None


class Graphs:
    """Each kind of step is a warm-up the first time, is captured the second, and is then replayed."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.inputs: dict[Hashable, Tensor] = {}
        self.replays: dict[Hashable, Work] = {}

    def run(self, kind: Hashable, step: Callable[[Tensor], None], values: Tensor) -> None:
        """`step(values)`. Steps of one kind must differ only in what their tensors hold."""
        if kind not in self.inputs:
            fixed = self.inputs[kind] = values.clone()
            self.recorder.warm_up(lambda: step(fixed))
            return
        fixed = self.inputs[kind].copy_(values)
        if kind not in self.replays:
            self.replays[kind] = self.recorder.capture(lambda: step(fixed))
        self.replays[kind]()
