"""The logs that the accuracy benchmarks run on."""

from pathlib import Path

import pyarrow.parquet as pq

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.demo import World
from caserec.pipeline.experiment import Experiment
from caserec.pipeline.intake import build_dataset

WORLDS = ("feed", "sparse", "news")
FILES = {
    "kuairand-histories": "histories.parquet",
    "kuairand-raw": "log_standard_4_25_to_5_08_pure.csv.gz",
    "sardine": "sardine.parquet",
}


def settings_for(log: str, data: Path, scratch: Path, seed: int) -> Settings:
    """Default settings. The demo worlds come with their item features; the other logs with none."""
    if log in FILES:
        return resolve_settings({"seed": seed, "inputs": {"logs": str(data / FILES[log])}})
    world, inputs = (
        World(log),
        {"logs": str(scratch / "logs.parquet"), "items": str(scratch / "items.parquet")},
    )
    pq.write_table(world.logs(), inputs["logs"])
    pq.write_table(world.item_features(), inputs["items"])
    return resolve_settings({"seed": seed, "inputs": inputs})


def experiment_for(log: str, data: Path, scratch: Path, seed: int) -> Experiment:
    settings = settings_for(log, data, scratch, seed)
    return Experiment(build_dataset(settings.inputs, settings, scratch / "dataset"), settings)
