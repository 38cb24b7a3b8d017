"""Bad rows are set aside and counted; bad files get one clear line."""

import csv
import os
import random

import pyarrow as pa
import pytest

from caserec.errors import CaserecError
from caserec.logs import clean, limits
from tests.logs.samples import (
    HEADER,
    ROWS,
    T,
    as_csv,
    as_jsonl,
    as_parquet,
    busy_log,
    compressed,
    table_as_parquet,
)

LOG = as_csv(busy_log())
CUT_SHORT = {
    "b.csv.gz": compressed(LOG, "gzip")[:-500],
    "b.csv.zst": compressed(LOG, "zstd")[:-500],
    "b.parquet": as_parquet(busy_log())[:-500],
    "b.csv": "",
    "header.csv": "user_id,ite",
    "first.jsonl": '{"user_id": "u',
}


def newest(file):
    os.utime(file, (2e9, 2e9))
    return file


def test_bad_rows_are_listed_by_file_line_and_reason(write, read):
    bad = {
        "u,i,1": "wrong number of cells",
        f"u,i,1,{T},more": "wrong number of cells",
        f",i,1,{T}": "no user",
        f"u,\\N,1,{T}": "no item",
        f"u,i,=cmd(),{T}": "unreadable click flag",
        f"u,i,2,{T}": "unreadable click flag",
        "u,i,1,soon": "unreadable time",
        "u,i,1,": "no time",
        "u,i,1,2090-01-01": "over a year after the rest",
    }
    file = write(LOG + "\n" + "\n".join(bad) + "\n")
    result = read(file)
    rejects = list(csv.DictReader((result.folder / "rejects.csv").read_text().splitlines()))
    assert [(row["file"], int(row["line"]), row["reason"]) for row in rejects] == [
        (str(file), line, reason) for line, reason in enumerate(bad.values(), 1003)
    ]
    assert rejects[4]["value"] == "'=cmd()"
    assert (result.profile["impressions"], result.profile["rejected"]) == (1000, len(bad))


def test_bad_json_lines(write, read):
    nested = as_jsonl([({"id": 1}, "i", 1, T), ("u", ["a", "b"], 1, T)])
    result = read(write("# exported\n" + as_jsonl(ROWS) + '{"user_id": \n[1]\n' + nested))
    assert (result.rows, result.lines("not a JSON object"), result.lines("nested ID")) == (
        ROWS,
        [1, 6, 7],
        [8, 9],
    )


def test_a_key_that_first_occurs_late_is_still_read(write, read):
    late = as_jsonl([("z", "i", 1, T, True)], (*HEADER, "is_random"))
    assert read(write(as_jsonl(busy_log(5000)) + late)).profile["random"] == 1


def test_too_many_bad_rows_stop_the_run(write, read):
    file = write(LOG + f"u,i,maybe,{T}\n" * 20)
    with pytest.raises(CaserecError, match=r"20 of 1,020 rows are bad.*line 1002 \('maybe'\)"):
        read(file)
    assert read(file, max_rejected_share=0.05).profile["rejected"] == 20


@pytest.mark.parametrize("later_cell", ["fine", '5" screen'])
def test_a_stray_quote_cannot_swallow_rows_unseen(write, read, later_cell):
    notes = {100: '"oops', 600: later_cell}
    lines = [",".join(map(str, (*row, notes.get(n, "")))) for n, row in enumerate(busy_log())]
    with pytest.raises(CaserecError, match=r"quote that is not closed.*line 102"):
        read(write("\n".join([",".join((*HEADER, "note")), *lines, ""])))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": [1e18]}, "ID rounded to a float"),
        ({"item": [[{"id": 1}]], "click": [[1]]}, "nested ID"),
        ({"time": pa.array([1.7e9], pa.float32())}, "unreadable time"),
    ],
)
def test_parquet_types_that_cannot_hold_an_id_or_a_time_are_refused(write, read, columns, message):
    with pytest.raises(CaserecError, match=message):
        read(write(table_as_parquet({"user": [1], "item": [1], "click": [1]} | columns)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *((name, content, "cut short|is empty") for name, content in CUT_SHORT.items()),
        ("header.csv", as_csv([]), "no rows"),
        ("noise.csv", random.Random(0).randbytes(5000), "is not CSV, JSON Lines or Parquet"),
        ("excel.csv", as_csv([("1.23457E+18", "i", 1, T)]), "ID rounded to a float"),
        (
            "twins.csv",
            as_csv([("u", kind(n), 1, T) for n in range(10) for kind in (int, float)]),
            "item 0 and item 0.0",
        ),
        ("array.json", '[\n {"user_id": 1}\n]', "JSON Lines"),
        ("ragged.csv", as_csv([row[:3] for row in busy_log(2000)]), "Line 2, wrong number of cells"),
        ("only_clicks.csv", as_csv([("u", "i", T)], ("user", "item", "time")), "only clicks"),
        ("long.csv", LOG + "x" * (limits.MAX_LINE_CHARACTERS + 1), "line of over"),
        (
            "reused.csv",
            as_csv([("u", n, 1, T + n * 10**5, 1) for n in range(3)], (*HEADER, "slate_id")),
            "over a day",
        ),
        (
            "slate.csv",
            as_csv([("u", n, 1, T) for n in range(limits.MAX_SLATE_SIZE + 1)]),
            "same time or slate ID",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_gets_one_line(write, read, name, content, message):
    with pytest.raises(CaserecError, match=message) as error:
        read(write(content, name))
    assert "\n" not in str(error.value)


def test_the_catalogue_has_a_limit(write, read, monkeypatch):
    monkeypatch.setattr(clean, "MAX_ITEMS", 2)
    with pytest.raises(CaserecError, match="3 items; the limit is 2"):
        read(write(as_csv(ROWS)))


@pytest.mark.parametrize("name", CUT_SHORT)
def test_a_file_cut_short_does_no_harm_only_if_it_is_the_newest(write, read, name):
    whole, cut = write(as_csv(ROWS), "a.csv"), write(CUT_SHORT[name], name)
    os.utime(cut, (1e9, 1e9))
    with pytest.raises(CaserecError, match=f"{name} is"):
        read(whole, cut)
    result = read(whole, newest(cut))
    assert (result.rows, result.dropped) == (ROWS, {"half-written end of the newest file": 1})


@pytest.mark.parametrize("end", ["u", f"u,1,{T},12"])
def test_a_half_written_line_is_never_misread(write, read, end):
    header = "user,click,time,item\n"
    whole, growing = (
        write(f"{header}u,1,{T},1234\n", "b.csv"),
        write(f"{header}u,0,{T + 1},1234\n{end}", "a.csv"),
    )
    result = read(whole, newest(growing))
    assert [row.item for row in result.rows] == ["1234", "1234"]
    assert result.lines("half-written end of the newest file") == [3]


def test_lost_slates_count_by_the_line(write, read):
    slates = as_csv(
        [("u", T + n, "|".join(map(str, range(50))), 1) for n in range(80)], ("user", "ts", "items", "click")
    )
    with pytest.raises(CaserecError, match=r"20 of \d+ lines are bad"):
        read(write(slates + "u,ragged\n" * 20))


def test_a_damaged_newest_file_is_not_taken_for_a_half_written_one(write, read):
    with pytest.raises(CaserecError, match=r"Cannot read .*b\.csv\.gz"):
        read(write(LOG, "a.csv"), newest(write(LOG, "b.csv.gz")))


def test_a_lone_growing_file_loses_only_its_unfinished_line(write, read):
    rows = [("u", n, 1, f"2024-03-15 10:{n // 60:02}:{n % 60:02}") for n in range(200)]
    assert read(write(as_csv(rows)[:-2])).dropped == {"half-written end of the newest file": 1}
    assert read(write(as_csv(rows)[:-1])).dropped == {}


def test_files_that_all_lack_a_last_newline_lose_nothing(write, read):
    assert (
        read(write(as_csv(ROWS[:2]).rstrip(), "a.csv"), write(as_csv(ROWS[2:]).rstrip(), "b.csv")).rows
        == ROWS
    )


def test_an_older_file_that_ends_mid_row_is_an_error(write, read):
    with pytest.raises(CaserecError, match=r"a.csv is cut short.*line 6"):
        read(write(as_csv(ROWS) + "u,i", "a.csv"), newest(write(as_csv(ROWS), "b.csv")))
