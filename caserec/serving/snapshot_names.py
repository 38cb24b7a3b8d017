"""How a stored model names its snapshots. The registry lists them without importing torch."""

import re

SNAPSHOTS = "snapshots"  # the folder


def snapshot_name(time: int) -> str:
    """Names sort by time."""
    return f"{max(time, 0):020d}.safetensors"


def is_snapshot(name: str) -> bool:
    return re.fullmatch(r"\d{20}\.safetensors", name) is not None


def snapshot_time(name: str) -> int:
    return int(name.partition(".")[0])
