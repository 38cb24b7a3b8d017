"""Order, slates, duplicates, the fingerprint and the files that training reads."""

import json
import random
from dataclasses import asdict
from datetime import UTC, date, datetime
from functools import partialmethod

import numpy as np
import pyarrow as pa
import pytest

from caserec.config.logs import LogSettings
from caserec.dataset import Dataset
from caserec.logs import database, ingest
from tests.logs.samples import (
    HEADER,
    ROWS,
    T,
    as_csv,
    as_jsonl,
    as_parquet,
    busy_log,
    compressed,
    log_settings,
    table_as_parquet,
)

WITH_SLATE = (*HEADER, "slate_id")


def test_the_output_is_one_batch_that_maps_without_a_copy(write, read):
    result = read(write(as_csv(ROWS)))
    file = pa.ipc.open_file(pa.memory_map(str(result.folder / "impressions.arrow")))
    batch = file.get_batch(0)
    types = {name: batch[name].to_numpy(zero_copy_only=True).dtype for name in batch.schema.names}
    flags = dict.fromkeys(["clicked", "feedback", "opens_slate", "random", "split"], np.uint8)
    assert (file.num_record_batches, types) == (1, {"item": np.int32, **flags, "time": np.int64})
    assert result.table("users").to_pydict() == {"user_id": ["u1", "ü2"], "end": [2, 4]}
    assert json.loads((result.folder / "profile.json").read_text()) == result.profile
    assert not (result.folder / "rejects.csv").exists()


def test_the_same_user_item_and_time_is_one_impression_clicked_if_either_was(write, read):
    rows = [("u", "a", 0, T), ("u", "a", 1, T), ("u", "a", 0, T), ("u", "b", 1, T + 1), ("u", "b", 0, T + 1)]
    result = read(write(as_csv([*rows, ("u", "a", 0, T + 2)])))
    assert result.rows == [("u", "a", 1, T), ("u", "b", 1, T + 1), ("u", "a", 0, T + 2)]
    assert (result.profile["duplicates"], result.lines("duplicate")) == (3, [3, 4, 6])
    assert result.profile["repeat_share"] == {"impressions": pytest.approx(1 / 3), "clicks": 0}


def test_files_that_overlap_in_time_give_the_same_histories_in_either_order(write, read):
    rows = busy_log()
    early, late = as_csv(rows[:700]), as_csv(rows[400:])
    one = read(write(early, "x/a.csv"), write(late, "x/b.csv"))
    other = read(write(late, "y/a.csv"), write(early, "y/b.csv"))
    assert one.rows == other.rows == sorted(rows, key=lambda row: (row[0], row[3]))
    assert one.profile["duplicates"] == 300


def test_order_within_a_slate_follows_the_seed_and_not_the_item_click_or_row(write, read):
    rows = [(f"u{user}", f"i{item}", int(item == 0), T) for user in range(2000) for item in range(5)]
    file = write(as_csv(rows))
    result, reseeded = read(file), read(file, seed=1)
    places = np.reshape(result.column("clicked"), (-1, 5)).mean(axis=0)
    assert np.abs(places - 0.2).max() < 0.04
    assert read(write(as_csv(rows[::-1]), "reversed.csv")).rows == result.rows != reseeded.rows
    assert reseeded.profile["fingerprint"] == result.profile["fingerprint"]


def test_a_shared_slate_id_or_time_makes_one_slate(write, read):
    # r1 and r2 share a time, as do r2 and r3, and f shares one with r3.
    cells = [
        ("a", 0, "r1"),
        ("b", 1, "r1"),
        ("c", 1, "r2"),
        ("d", 2, "r2"),
        ("e", 2, "r3"),
        ("f", 3, ""),
        ("g", 3, "r3"),
    ]
    rows = [("u", item, 0, T + time, slate) for item, time, slate in [*cells, ("h", 9, "")]]
    result = read(write(as_csv([*rows, ("v", "a", 0, T + 5, "r1")], WITH_SLATE)))
    assert [row.time for row in result.rows] == [T] * 7 + [T + 9, T + 5]
    assert result.column("opens_slate") == [1, 0, 0, 0, 0, 0, 0, 1, 1]
    assert result.profile["slates"] == {"count": 3, "mean_size": 3, "largest": 7}


def test_a_long_chain_of_touching_slates_becomes_one(write, read):
    rows = [("u", f"{n}-{step}", 0, T + n + step, n) for n in range(5000) for step in (0, 1)]
    assert read(write(as_csv(rows, WITH_SLATE))).profile["slates"]["count"] == 1


def test_without_time_files_sort_by_name_and_nothing_is_merged(write, read):
    header = ("user", "item", "click", "slate_id")
    later = write(as_csv([("u", "z", 0, "")], header), "part-10.csv")
    rows = [("u", "b", 0, "s"), ("u", "a", 1, ""), ("u", "a", 1, ""), ("u", "b", 0, "s")]
    result = read(later, write(as_csv(rows, header), "part-2.csv"))
    assert [row.item for row in result.rows] == ["b", "b", "a", "a", "z"]
    assert result.column("opens_slate") == [1, 0, 1, 1, 1]
    assert "time" not in result.table().schema.names


def test_random_exposure_comes_from_a_column_or_from_its_own_files(write, read, tmp_path):
    write(as_csv([("u", "a", 0, T, "true"), ("u", "b", 0, T + 1, "false")], (*HEADER, "is_random")))
    extra = write(as_csv([("u", "c", 1, T + 2)]), "explore.csv")
    assert read(tmp_path / "in", random_logs=[extra]).column("random") == [1, 0, 1]


def test_the_fingerprint_is_pinned_and_follows_every_cell(write, read):
    def fingerprint(rows, header=HEADER):
        return read(write(as_csv(rows, header))).profile["fingerprint"]

    changed = [
        [(*ROWS[0][:at], cell, *ROWS[0][at + 1 :]), *ROWS[1:]]
        for at, cell in enumerate(["ü2", "7", 0, T - 1])
    ]
    untimed = [row[:3] for row in ROWS]
    others = [
        *map(fingerprint, changed),
        fingerprint(untimed, HEADER[:3]),
        fingerprint(untimed[::-1], HEADER[:3]),
    ]
    assert fingerprint(ROWS) == "3f3eb43b8640993d9d4d5d93a6481407"  # stored with models: it must never change
    assert len({fingerprint(ROWS), *others}) == 7


@pytest.mark.parametrize("seed", range(8))
def test_any_log_in_any_spelling_and_order_cleans_to_the_same_rows(write, read, tmp_path, seed):
    draw = random.Random(seed)
    ids = ["007", "7", "1e5", "a b", 'q"q', "it's", "x,y;z|w", "姬", "=1+1", "NA", "\\", "%_"]
    rows = [
        (draw.choice(ids), draw.choice(ids), draw.randrange(2), T + draw.randrange(6)) for _ in range(150)
    ]
    merged = {(user, item, time): click for user, item, click, time in sorted(rows)}
    reference = read(write(as_csv(rows), "clean.csv"))
    assert sorted(reference.rows) == sorted(
        (user, item, click, time) for (user, item, time), click in merged.items()
    )

    draw.shuffle(rows)
    for number in range(3):
        flags = draw.choice([(0, 1), (False, True), ("no", "YES"), (0.0, 1.0)])
        clock = draw.choice(
            [int, float, lambda t: t * 10**9, lambda t: datetime.fromtimestamp(t, UTC).isoformat()]
        )
        header = draw.choice([HEADER, ("User ID", "productId", "IsClick", "TS")])
        order = draw.sample(range(4), 4)
        spelled = [
            header,
            *((user, item, flags[click], clock(time)) for user, item, click, time in rows[number::3]),
        ]
        header, *spelled = [[row[at] for at in order] for row in spelled]
        text = as_csv(
            spelled, header, delimiter=draw.choice(",;\t|"), lineterminator=draw.choice(["\n", "\r\n"])
        )
        files = {
            "csv": text.encode(draw.choice(["utf-8", "utf-8-sig", "utf-16"])),
            "csv.zst": compressed(text, "zstd"),
            "jsonl": as_jsonl(spelled, header),
            "parquet": as_parquet(spelled, header),
        }
        suffix = draw.choice(list(files))
        write(files[suffix], f"parts/{number}.{suffix}")
    result = read(tmp_path / "in/parts")
    assert result.table() == reference.table()
    assert result.profile["fingerprint"] == reference.profile["fingerprint"]


def test_a_large_log_is_ordered_alike_on_any_number_of_threads(write, read, monkeypatch):
    draw = np.random.default_rng(0)
    size = 400_000  # several of DuckDB's row groups
    columns = {
        name: draw.integers(top, size=size) for name, top in [("user", 300), ("item", 30), ("click", 2)]
    }
    columns["time"] = T + draw.integers(200, size=size)
    file = write(table_as_parquet(columns))
    results, create = [], database.Database.__init__
    for threads in ("1", "4"):
        monkeypatch.setattr(database.Database, "__init__", partialmethod(create, threads=threads))
        results.append(read(file))
    assert results[0].table() == results[1].table()
    keys = (columns["user"] * 30 + columns["item"]) * 200 + columns["time"] - T
    profile = results[1].profile
    assert (profile["impressions"], profile["clicks"]) == (
        len(set(keys)),
        len(set(keys[columns["click"] == 1])),
    )
    falls = np.flatnonzero(np.diff(results[1].table()["time"].to_numpy()) < 0) + 1
    assert falls.tolist() == results[1].table("users")["end"].to_pylist()[:-1]


def test_one_user_with_a_million_impressions(write, read):
    steps = np.arange(1_000_000)
    file = write(
        table_as_parquet({"user": steps * 0, "item": steps % 9, "click": steps % 2, "time": T - steps})
    )
    result = read(file, for_training=True, memory_gb=1)
    assert np.array_equal(result.table()["time"].to_numpy(), (T - steps[::-1]) * 10**6)


def test_settings_survive_json():
    values = {"since": date(2024, 3, 1), "columns": {"time": ""}, "feedback": [{"name": "like", "reward": 2}]}
    settings = log_settings(values)
    assert log_settings(json.loads(json.dumps(asdict(settings)))) == settings
    assert list(settings.rewards.items()) == [("skip", 0), ("click", 1), ("like", 2)]


def test_a_click_late_in_a_slate_is_not_visible_from_the_slates_start(tmp_path):
    rows = ["u,a,0,1700000000,s", "u,b,1,1700003000,s", "u,c,1,1700000600,t"]
    (tmp_path / "log.csv").write_text("\n".join(["user_id,item_id,clicked,timestamp,slate_id", *rows]))
    ingest([str(tmp_path / "log.csv")], tmp_path, LogSettings(), for_training=False)
    histories = Dataset.load(tmp_path).histories
    order = histories.item.argsort()
    assert (histories.time[order] // 10**6 - 1700000000).tolist() == [0, 0, 600]
    assert (histories.feedback_time[order] // 10**6 - 1700000000).tolist() == [0, 3000, 600]
