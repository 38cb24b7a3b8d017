"""Files as people save them give the same rows as clean ones."""

import csv
from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest

from caserec.errors import CaserecError
from caserec.logs import text
from tests.logs.samples import HEADER, ROWS, T, as_csv, as_jsonl, as_parquet, compressed, table_as_parquet

CLEAN = as_csv(ROWS)
FILES = {
    "semicolons.csv": as_csv(ROWS, delimiter=";"),
    "tabs.tsv": as_csv(ROWS, delimiter="\t"),
    "pipes.txt": as_csv(ROWS, delimiter="|"),
    "quoted.csv": as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "spaced.csv": CLEAN.replace(",", ", "),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16le.csv": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "utf16be.csv": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "mixed_line_ends.csv": CLEAN.replace("\n", "\r\n", 2).replace("60\n", "60\r"),
    "no_last_newline.csv": CLEAN.rstrip(),
    "title.csv": "Report;;;\nUser;Ann\n\n" + as_csv(ROWS, delimiter=";"),
    "empty_rows.csv": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "index.csv": as_csv([(n, *row) for n, row in enumerate(ROWS)], ("", *HEADER)),
    "header.csv": as_csv(ROWS, ("userId", "Item ID", "IS-CLICKED", "EventTime ")),
    "notes.csv": as_csv(
        [(*row, 'two\nlines, "quoted"') for row in ROWS], (*HEADER, "x\"'); DROP TABLE events; --")
    ),
    "it's [a] (copy) é*.CSV": CLEAN,
    "log.csv.GZ": compressed(CLEAN, "gzip"),
    "log.csv.zst": compressed(CLEAN, "zstd"),
    "log.jsonl": as_jsonl(ROWS),
    "log.jsonl.gz": compressed("\ufeff" + as_jsonl(ROWS).replace("\n", "\r\n\n"), "gzip"),
    "pandas.parquet.gzip": as_parquet(ROWS),
    "part-00000": as_parquet(ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_any_spelling_of_a_file_gives_the_same_rows(write, read, name):
    result = read(write(FILES[name], name))
    assert result.rows == ROWS
    assert result.profile["rejected"] == 0


def test_every_spelling_of_a_flag(write, read):
    yes, no = ["1", "1.0", "TRUE", "yes", " Y", "t", "1e0"], ["0", "0.0", "False", "NO", "n ", "f", "0,0"]
    result = read(write(as_csv([("u", "i", flag, T + n) for n, flag in enumerate(yes + no)])))
    assert result.column("clicked") == [1] * len(yes) + [0] * len(no)


def test_every_unambiguous_spelling_of_a_time(write, read):
    times = [
        *(T * scale for scale in (1, 10**3, 10**6, 10**9)),
        f"{T}.0",
        "2024-03-15 11:53:20 Europe/Paris",
        "2024-03-15 10:53:20",
        "2024-03-15T10:53:20Z",
        "2024-03-15T12:53:20.000+02:00",
        "2024-03-15 05:53:20 -0500",
        "2024-03-15 10:53:20,000",
        "2024-03-15 10:53:20 UTC",
        "2024/03/15 10:53:20",
        "2024-03-15 10:53:20 AM",
        "20240315T105320Z",
        "20240315105320",
        "15 Mar 2024 10:53:20",
        "March 15, 2024 10:53:20",
        "Fri, 15 Mar 2024 10:53:20 GMT",
        "15/Mar/2024:11:53:20 +0100",
        "15.03.2024 10:53:20",
    ]
    result = read(write(as_csv([("u", str(time), 0, time) for time in times])))
    assert {row.item: row.time for row in result.rows} == dict.fromkeys(map(str, times), T)


@pytest.mark.parametrize(
    "kind",
    [pa.timestamp("ms"), pa.timestamp("ns"), pa.timestamp("us", "Asia/Tokyo"), pa.timestamp("ns", "UTC")],
)
def test_parquet_timestamps(write, read, kind):
    time = pa.array([datetime.fromtimestamp(T, UTC)], kind)
    file = write(table_as_parquet({"user": [1], "item": [2.0], "click": [True], "time": time}))
    assert read(file).rows == [("1", "2", 1, T)]


def test_a_date_and_a_time_of_day_in_two_columns(write, read):
    rows = [("u", "a", 1, "15/03/2024", "10:53:20"), ("u", "b", 1, "15/03/2024", T + 1)]
    assert [row.time for row in read(write(as_csv(rows, (*HEADER[:3], "Date", "Time")))).rows] == [T, T + 1]


def test_times_close_together_keep_their_order(write, read):
    rows = [("u", f"i{n}", 0, T * 10**9 + step) for n, step in enumerate([0, 1000, 10**6, 10**9, 2 * 10**9])]
    assert read(write(as_csv(rows[::-1]))).column("time") == [row[3] // 1000 for row in rows]


def test_the_timezone_applies_only_to_times_with_no_offset(write, read):
    local = datetime.fromtimestamp(T, timezone(timedelta(hours=9)))
    times = [f"{local:%Y-%m-%d %H:%M:%S}", f"{local:%d/%m/%Y %H:%M:%S}", "2024-03-15T10:53:20Z", T]
    result = read(write(as_csv([("u", n, 0, time) for n, time in enumerate(times)])), timezone="Asia/Tokyo")
    assert [row.time for row in result.rows] == [T] * 4


def test_an_ambiguous_date_names_its_line_and_the_setting(write, read):
    file = write(as_csv([("u", "a", 1, "03/03/2024 10:00"), ("u", "b", 1, "03/04/2024 10:00")]))
    with pytest.raises(CaserecError, match=r"line 3, the date 03/04/2024 10:00 could be.*logs.time_format"):
        read(file)
    assert (
        read(file, time_format="%m/%d/%Y %H:%M").rows[1].time
        == datetime(2024, 3, 4, 10, tzinfo=UTC).timestamp()
    )


@pytest.mark.parametrize(("telling", "month"), [("4/13/2024", 3), ("13/4/2024", 4)])
def test_one_telling_date_settles_the_order_of_day_and_month(write, read, telling, month):
    result = read(write(as_csv([("u", "a", 1, "03/04/2024"), ("u", "b", 1, telling)])))
    assert datetime.fromtimestamp(result.rows[0].time, UTC).month == month


@pytest.mark.parametrize(
    "time", ["45366.45", "12", "1.71E+12", "15/03/24 10:00", "24-03-15", "10:53:20", "2024031510"]
)
def test_a_time_that_would_need_a_guess_is_refused(write, read, time):
    with pytest.raises(CaserecError, match=r"logs\.time_format"):
        read(write(as_csv([("u", "a", 1, time)])))


def test_relative_times_are_read_once_their_unit_is_set(write, read):
    assert read(write(as_csv([("u", "a", 1, 1500), ("u", "b", 1, 0)])), time_format="ms").column("time") == [
        0,
        1_500_000,
    ]


@pytest.mark.parametrize("save", [as_csv, as_jsonl, as_parquet])
def test_ids_stay_as_typed_after_many_numeric_ones(write, read, save):
    ids = [*map(str, range(30_000)), "007", "1.6", "1.60", "1e5", "NA", str(10**19 + 1), str(10**19 + 2)]
    result = read(write(save([(name, name, 0, T) for name in ids])))
    assert result.table("items")["item_id"].to_pylist() == sorted(ids)
    assert result.table("users")["user_id"].to_pylist() == sorted(ids)


def test_long_json_numbers_stay_distinct(write, read):
    ids = [10**19 + 1, 10**19 + 2, 10**25 + 1, 10**25 + 2]
    result = read(write(as_jsonl([("u", name, 0, T + n) for n, name in enumerate(ids)])))
    assert [row.item for row in result.rows] == list(map(str, ids))


@pytest.mark.parametrize("save", [as_jsonl, as_parquet])
def test_an_id_stored_as_a_float_is_its_whole_number(write, read, save):
    assert read(write(save([(12.0, "3.0", 1.0, T)]))).rows == [("12", "3.0", 1, T)]


def test_another_encoding_is_a_setting_and_never_merges_ids(write, read):
    file = write(as_csv([("u", name, 0, T + n) for n, name in enumerate(["café", "cafè"])]).encode("cp1252"))
    with pytest.raises(CaserecError, match=r"logs\.encoding"):
        read(file)
    assert [row.item for row in read(file, encoding="cp1252").rows] == ["café", "cafè"]


def test_block_ends_change_neither_rows_nor_line_numbers(write, read, monkeypatch):
    rows = [("u", f"i{n}", "?" if n == 30 else 0, T + n, "a\nb\nc") for n in range(40)]
    file = write("Title\n" + as_csv(rows, (*HEADER, "note")))
    whole = read(file)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50)
    in_blocks = read(file)
    assert in_blocks.profile == whole.profile
    assert in_blocks.lines("unreadable click flag") == [3 + 30 * 3]
