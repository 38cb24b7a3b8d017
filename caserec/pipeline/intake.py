"""A run's first work: find the champion, ingest the logs, and open the MLflow run."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from caserec.config import Settings
from caserec.config.inputs import Inputs
from caserec.dataset import FEATURES_FILE, FILES, Dataset
from caserec.demo import World
from caserec.errors import require
from caserec.histories import UNKNOWN
from caserec.logs import ingest, read_items
from caserec.pipeline.files import FileStore
from caserec.pipeline.plan import Plan
from caserec.pipeline.progress import say
from caserec.tracking.registry import Registry
from caserec.tracking.runs import Run
from caserec.tracking.store import connect


def begin(settings: Settings, flow_run: str, store: FileStore) -> Plan:
    registry = Registry(connect(create=True), settings.model_name)
    champion = registry.champion()
    trained_until = registry.card(champion)["trained_until"] if champion else None
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "dataset"
        inputs = _write_demo(Path(scratch)) if settings.is_demo else settings.inputs
        profile = build_dataset(inputs, settings, folder, trained_until).profile
        say(_describe(profile))
        run = Run.parent(settings.registry.experiment, flow_run)
        run.log(
            params=asdict(settings),
            metrics={
                name: profile[name]
                for name in ("impressions", "clicks", "users", "items", "duplicates", "rejected")
            },
            tags={"fingerprint": profile["fingerprint"], "split": profile["split"]["by"]},
        )
        run.attach_json("settings.json", asdict(settings))
        for file in (folder / "profile.json", folder / "rejects.csv"):
            if file.exists():
                run.attach_file(file)
        for name in FILES:
            if (folder / name).exists():
                store.put(f"dataset/{name}", folder / name)
    return Plan(settings, run.id, champion, timed=profile["last_time"] is not None)


def build_dataset(
    inputs: Inputs,
    settings: Settings,
    folder: Path,
    trained_until: int | None = None,
    for_training: bool = True,
) -> Dataset:
    features = read_items(inputs.items, settings.logs) if inputs.items else None
    ingest(
        inputs.log_paths,
        folder,
        settings.logs,
        random_logs=inputs.random_log_paths,
        seed=settings.seed,
        trained_until=trained_until,
        for_training=for_training,
    )
    if features is not None:
        features = features.filter(Dataset.load(folder).items.encode(features["item_id"]) != UNKNOWN)
        require(
            len(features) or not for_training, f"No item ID in {inputs.items} is in the logs. Check its IDs."
        )
        with pa.ipc.new_file(folder / FEATURES_FILE, features.schema) as writer:
            writer.write_table(features)
    return Dataset.load(folder)


def _write_demo(folder: Path) -> Inputs:
    say("No --logs were given, so this run uses the demo world.")
    world, logs, items = World(), folder / "demo.parquet", folder / "demo_items.parquet"
    pq.write_table(world.logs(), logs)
    pq.write_table(world.item_features(), items)
    return Inputs(logs=str(logs), items=str(items))


def _describe(profile: dict[str, Any]) -> str:
    return (
        "{impressions:,} impressions, {clicks:,} clicks, {users:,} users, {items:,} items; "
        "{duplicates:,} duplicates merged, {rejected:,} rows rejected; split by {split[by]}".format(**profile)
    )
