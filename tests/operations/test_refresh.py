import json
from dataclasses import asdict
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caserec.config import Settings
from caserec.config.load import resolve_settings
from caserec.config.logs import Columns, Feedback, LogSettings
from caserec.dataset import Dataset
from caserec.evaluation.cases import Replay
from caserec.logs import ingest
from caserec.operations.reading import log_settings_for
from caserec.operations.recount import recount
from caserec.operations.refresh import KEPT_REFRESHES, refresh
from caserec.trends import Timeline
from caserec.units import HOUR
from tests.operations.champions import LOGS, TRAINED, WORLD, caserec, write_logs


def read(*files, **settings):
    folder = Path(f"dataset-{len(list(Path().glob('dataset-*')))}")
    ingest(files, folder, LogSettings(**settings), for_training=False)
    return Dataset.load(folder)


def assert_replay_gives(snapshot, dataset):
    timeline = Replay(dataset, HOUR).timeline
    *_, expected = timeline.replay([snapshot.time - HOUR, snapshot.time])
    assert snapshot.time - timeline.latest().time in range(3)
    codes = snapshot.items.encode(expected.items.ids)
    assert snapshot.known.sum() == expected.known.sum()
    np.testing.assert_allclose(snapshot.impressions[:, codes], expected.impressions, atol=1e-9)
    np.testing.assert_allclose(snapshot.clicks[:, codes], expected.clicks, atol=1e-9)
    np.testing.assert_array_equal(snapshot.first_seen[codes], expected.first_seen)


def recounted(*datasets):
    snapshots = [Timeline.of(datasets[0]).latest()]
    for dataset in datasets[1:]:
        snapshots.append(recount(dataset, snapshots, snapshots[-1]).snapshot)
    return snapshots[-1]


def test_any_overlap_gives_the_snapshot_of_the_replay(workspace):
    run, first, whole = (read(write_logs(*span)) for span in [(0, 0.7), (0.7, 0.8), (0, 1)])
    only_new, overlapping, back_to_run = (read(write_logs(start, 1)) for start in (0.8, 0.75, 0.6))
    missing_middle = read(write_logs(0, 0.72), write_logs(0.8, 1))
    for second in (whole, only_new, overlapping, back_to_run, missing_middle):
        assert_replay_gives(recounted(run, first, second), whole)


def test_late_rows_are_found_as_far_back_as_the_logs_reach(workspace):
    run, whole = read(write_logs(0, 0.7)), read(write_logs(0, 1))
    with_gap = read(write_logs(0.7, 0.8), write_logs(0.9, 1))
    assert_replay_gives(recounted(run, with_gap, read(write_logs(0.7, 1))), whole)
    run_with_gap = read(write_logs(0, 0.5), write_logs(0.6, 1))
    assert_replay_gives(recounted(run_with_gap, whole), whole)


def test_an_event_stream_counts_a_skip_once_its_window_has_closed(workspace):
    shown = LOGS.select(["user_id", "item_id", "timestamp", "clicked"]).to_pandas().assign(event="impression")
    clicks = shown[shown.pop("clicked") == 1].assign(event="click")
    clicks["timestamp"] += pd.Timedelta(minutes=5)
    events = pa.Table.from_pandas(pd.concat([shown, clicks]).sort_values("timestamp"), preserve_index=False)
    run, later, whole = (read(write_logs(0, end, logs=events)) for end in (0.7, 0.8, 1))
    assert "may still be clicked" in [dropped["reason"] for dropped in run.profile["dropped"]]
    assert_replay_gives(recounted(run, later, whole), whole)


def test_a_click_is_not_counted_again_when_a_purchase_follows(workspace):
    lines = ["user_id,item_id,event,timestamp"]
    datasets = []
    for minute, event in enumerate(["impression", "click", "purchase"]):
        lines.append(f"u,i,{event},2025-01-01T12:0{minute}:00")
        if event != "impression":
            Path("events.csv").write_text("\n".join(lines) + "\n")
            datasets.append(read("events.csv", feedback=(Feedback("purchase", 5),)))
    assert recounted(*datasets).clicks[-1].tolist() == [1]


def test_new_items_become_recommendable_with_their_features(models):
    pq.write_table(WORLD.item_features(), "items.parquet")
    known = models.stored().run_snapshot().items
    result = caserec("refresh", "--logs", write_logs(TRAINED, 0.9), "--items", "items.parquet")
    assert "Refreshed caserec version 1" in result.output
    first = models.stored().latest_snapshot()
    new = set(first.items.ids.filter(first.known).to_pylist()) - set(known.ids.to_pylist())
    assert new and new <= set(first.features["item_id"].to_pylist())

    assert refresh(resolve_settings({"inputs": {"logs": write_logs(0.9, 1)}})).changed
    second = models.stored().latest_snapshot()
    assert_replay_gives(second, read(write_logs(0, 1)))
    assert second.features["item_id"] == first.features["item_id"]
    nobody = pd.DataFrame({"user_id": ["new"], "item_id": [None], "clicked": [0]})
    lists = mlflow.pyfunc.load_model("models:/caserec@champion").predict(nobody, {"k": 1000})
    assert new <= set(lists["item_id"])
    assert (len(models.registry.versions()), models.registry.champion()) == (1, "1")

    again = ("refresh", "--logs", write_logs(0.9, 1), "--items", "items.parquet")
    assert "0 more impressions" in caserec(*again).output  # the features of the newest items
    assert caserec(*again).output.startswith("Nothing new")


def test_only_the_run_snapshot_and_the_last_few_are_kept(models):
    (own,) = models.registry.snapshots("1")
    for end in np.linspace(0.8, 1, KEPT_REFRESHES + 1):
        caserec("refresh", "--logs", write_logs(TRAINED, end))
    names = list(models.registry.snapshots("1"))
    assert (names[0], len(names)) == (own, 1 + KEPT_REFRESHES)


def test_a_damaged_snapshot_is_passed_over_and_made_again(models):
    caserec("refresh", "--logs", write_logs(TRAINED, 1))
    max((models.stored().folder / "snapshots").iterdir()).write_bytes(b"half")
    with pytest.warns(UserWarning, match="Passing over"):
        caserec("refresh", "--logs", write_logs(TRAINED, 1))
    assert_replay_gives(models.stored().latest_snapshot(), read(write_logs(0, 1)))


def test_logs_that_cannot_refresh_change_nothing(models):
    before = models.registry.snapshots("1")
    pq.write_table(LOGS.drop_columns("timestamp"), "untimed.parquet")
    Path("future.csv").write_text("user_id,item_id,clicked,timestamp\nu,i,1,2099-01-01T00:00:00\n")
    ids = WORLD.item_features()["item_id"]
    pq.write_table(pa.table({"item_id": ids, "vector": [[0.5] * 99] * len(ids)}), "wide.parquet")
    for arguments, code, message in [
        (["--logs", write_logs(0, TRAINED)], 0, "Nothing new"),
        (["--logs", "untimed.parquet"], 1, "no timestamps"),
        (["--logs", "future.csv"], 1, "from the future"),
        (["--logs", write_logs(TRAINED, 1), "--items", "wide.parquet"], 1, "Give the same columns"),
        ([], 1, "Add --logs"),
    ]:
        result = caserec("refresh", *arguments)
        assert (result.exit_code, message in result.output) == (code, True), result.output
    assert models.registry.snapshots("1") == before


def test_logs_are_read_as_the_run_read_them():
    like, buy = Feedback("like", 2), Feedback("buy", 5)
    trained = LogSettings(
        Columns(user="viewer"), timezone="Asia/Tokyo", until="2024-01-01", feedback=(like, buy)
    )
    card = json.loads(json.dumps({"settings": asdict(Settings(logs=trained))}))
    assert log_settings_for(card, LogSettings()) == LogSettings(
        Columns(user="viewer"), timezone="Asia/Tokyo", feedback=(like, buy)
    )
    moved = Feedback("buy", 5, column="order")
    given = LogSettings(timezone="Europe/Oslo", feedback=(moved, Feedback("share", 3)))
    assert log_settings_for(card, given) == LogSettings(
        Columns(user="viewer"), timezone="Europe/Oslo", feedback=(like, moved)
    )
