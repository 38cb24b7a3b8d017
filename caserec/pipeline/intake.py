"""A run's first work: find the champion, ingest the logs, and open the MLflow run."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from caserec.config import Settings
from caserec.config.inputs import Inputs
from caserec.dataset import FEATURES_FILE, FILES, Dataset
from caserec.demo import World
from caserec.errors import CaserecError, require
from caserec.histories import UNKNOWN
from caserec.logs import ingest, read_items, source_signature
from caserec.pipeline.feed_checks import feed_fault
from caserec.pipeline.files import FileStore
from caserec.pipeline.plan import Plan
from caserec.pipeline.progress import say
from caserec.pipeline.retraining import already_trained, may_start_warm, run_identity
from caserec.tracking.registry import Registry
from caserec.tracking.runs import Run
from caserec.tracking.store import connect

if TYPE_CHECKING:
    from caserec.serving.stored import StoredModel


def begin(
    settings: Settings, flow_run: str, store: FileStore, scheduled: bool = False, demo_kind: str = "feed"
) -> Plan:
    registry, inputs = Registry(connect(create=True), settings.model_name), settings.inputs
    sources = source_signature([*inputs.log_paths, *inputs.random_log_paths, *filter(None, [inputs.items])])
    if scheduled and (reason := already_trained(registry, run_identity(settings, sources))):
        return Plan.idle(settings, reason)
    version = registry.champion()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "dataset"
        champion = _download(registry, version, Path(scratch)) if version else None
        trained_until = champion.card["trained_until"] if champion else None
        if settings.is_demo:
            inputs = write_demo(Path(scratch), demo_kind)
        dataset = build_dataset(inputs, settings, folder, trained_until)
        say(describe(dataset.profile))
        if scheduled and (reason := already_trained(registry, run_identity(settings, dataset=dataset))):
            return Plan.idle(settings, reason)
        run = Run.parent(settings.registry.experiment, flow_run)
        record_dataset(run, settings, folder, dataset.profile)
        run.log(tags={"registered_model": settings.model_name})  # now, so that `status` lists a failure
        if champion and (fault := feed_fault(dataset, champion)):
            _report_feed_fault(run, fault, scheduled)
        warm = scheduled and champion is not None and may_start_warm(settings, dataset, champion)
        run.log(tags={"scheduled": scheduled, "warm_start": warm})
        newest = dataset.profile["last_time"]
        fully_trained_until = champion.card["fully_trained_until"] if champion and warm else newest
        for name in FILES:
            if (folder / name).exists():
                store.put(f"dataset/{name}", folder / name)
    return Plan(settings, run.id, version, newest is not None, sources, fully_trained_until, warm)


def _download(registry: Registry, version: str, folder: Path) -> "StoredModel":
    from caserec.serving.stored import StoredModel  # and so torch, which a run with no champion is spared

    return StoredModel(registry.download(version, folder))


def record_dataset(run: Run, settings: Settings, folder: Path, profile: dict[str, Any]) -> None:
    counts = ("impressions", "clicks", "users", "items", "duplicates", "rejected")
    run.log(
        params=settings.in_use(),
        metrics={name: profile[name] for name in counts},
        tags={"fingerprint": profile["fingerprint"], "split": profile["split"]["by"]},
    )
    run.attach_json("settings.json", asdict(settings))
    for file in (folder / "profile.json", folder / "rejects.csv"):
        if file.exists():
            run.attach_file(file)


def _report_feed_fault(run: Run, fault: str, scheduled: bool) -> None:
    """A run by hand always trains: it is how a deliberate change of data gets through."""
    run.log(tags={"feed_check": fault})
    if scheduled:
        run.finish("FAILED")
        raise CaserecError(f"{fault} Check the feed. If the change is real, start a run by hand.")
    say(f"{fault} A scheduled run would stop here.")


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


def write_demo(folder: Path, kind: str = "feed") -> Inputs:
    say("No --logs were given, so this run uses the demo world.")
    world, logs, items = World(kind), folder / "demo.parquet", folder / "demo_items.parquet"
    pq.write_table(world.logs(), logs)
    pq.write_table(world.item_features(), items)
    return Inputs(logs=str(logs), items=str(items))


def describe(profile: dict[str, Any]) -> str:
    return (
        "{impressions:,} impressions, {clicks:,} clicks, {users:,} users, {items:,} items; "
        "{duplicates:,} duplicates merged, {rejected:,} rows rejected; split by {split[by]}".format(**profile)
    )
