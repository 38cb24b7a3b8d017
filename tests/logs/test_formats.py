"""Each public dataset is recognised with no setting. The rows here are made up."""

import shutil
from datetime import UTC, datetime

import pytest

from caserec.logs import formats
from tests.logs.samples import T, as_csv, table_as_parquet
from tests.support import KUAIRAND


def test_kuairand(write, read):
    header = "user_id,video_id,date,hourmin,time_ms,is_click,is_like,long_view,play_time_ms,is_rand,tab\n"
    file = write(
        f"{header}0,5,20240315,1800,{T + 9}000,1,0,1,9000,0,1\n0,0,20240315,1800,{T}000,1,1,0,90,1,1\n"
    )
    result = read(file)
    assert result.profile["format"] == "kuairand"
    assert result.rows == [("0", "0", 1, T), ("0", "5", 1, T + 9)]
    assert result.column("random") == [1, 0]
    assert read(file, columns={"clicked": "long_view"}).column("clicked") == [0, 1]
    assert read(file, feedback=[{"name": "like", "reward": 2}]).column("feedback") == [2, 1]


def test_tenrec_goes_by_row_order(write, read):
    header = "user_id,item_id,click,follow,like,share,video_category,watching_times,gender,age\n"
    result = read(write(header + "1,9,1,0,0,0,\\N,1,1,2\n1,3,0,0,0,0,1,0,1,2\n1,3,0,0,0,0,1,0,1,2\n"))
    assert result.profile["format"] == "tenrec"
    assert result.rows == [("1", "9", 1, None), ("1", "3", 0, None), ("1", "3", 0, None)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("zhihurec", f"1,20,{T + 5},0\n1,10,{T},{T + 30}\n"),
        ("zhihurec_1m", f"1\t2\t20|{T + 5}|0,10|{T}|{T + 30}\t1\t3 4|{T}\n2\t0\t\t0\t\n"),
    ],
)
def test_zhihurec(write, read, name, content):
    result = read(write(content))
    assert (result.profile["format"], result.profile["rejected"]) == (name, 0)
    assert result.rows == [("1", "10", 1, T), ("1", "20", 0, T + 5)]
    assert result.column("feedback_time") == [(T + 30) * 10**6, (T + 5) * 10**6]
    assert result.profile["last_time"] == (T + 30) * 10**6


def test_mind_puts_earlier_clicks_once_and_well_before_the_log(write, read):
    lines = [
        "1\tU1\t11/10/2019 6:42:51 PM\tN9 N8\tN3-0",
        "2\tU1\t11/9/2019 6:42:51 PM\tN9 N8\tN1-1 N2-0",
        "3\tU2\t11/11/2019 1:00:00 AM\t\tN1-1",
    ]
    result = read(write("\n".join(lines) + "\n", "behaviors.tsv"))
    start = datetime(2019, 11, 9, 18, 42, 51, tzinfo=UTC).timestamp()
    first, second, *logged = result.rows
    assert (first[:3], second[:3]) == (("U1", "N9", 1), ("U1", "N8", 1))
    assert first.time < second.time < start - 29 * 86_400
    assert sorted(logged)[:3] == [
        ("U1", "N1", 1, start),
        ("U1", "N2", 0, start),
        ("U1", "N3", 0, start + 86_400),
    ]
    assert result.column("opens_slate") == [1, 1, 1, 0, 1, 1]
    profile = result.profile
    assert (profile["format"], profile["earlier_clicks"], profile["first_time"]) == ("mind", 2, start * 1e6)
    assert sum(profile["split"][part]["impressions"] for part in ("train", "validation", "test")) == 4


def test_ebnerd_ignores_the_article_being_read(write, read):
    columns = {
        "impression_id": [7, 6],
        "article_id": [999, None],
        "impression_time": [datetime.fromtimestamp(time, UTC).replace(tzinfo=None) for time in (T + 9, T)],
        "read_time": [1.0, 2.0],
        "article_ids_inview": [[1, 2], [3]],
        "article_ids_clicked": [[2], [3]],
        "user_id": [5, 5],
    }
    result = read(write(table_as_parquet(columns), "behaviors.parquet"))
    assert result.profile["format"] == "ebnerd"
    assert sorted(result.rows) == [("5", "1", 0, T + 9), ("5", "2", 1, T + 9), ("5", "3", 1, T)]


def test_a_new_format_is_one_sql_file(write, read, tmp_path, monkeypatch):
    folder = shutil.copytree(formats.SQL_FOLDER / "formats", tmp_path / "formats")
    (folder / "shop.sql").write_text(
        "-- columns: who, what, verdict\nSELECT _origin, who AS user_id, what AS "
        "item_id, verdict = 'hit' AS clicked FROM source"
    )
    monkeypatch.setattr(formats, "SQL_FOLDER", tmp_path)
    formats.known_formats.cache_clear()
    try:
        result = read(write(as_csv([("u", "i", "hit")], ("Who", "What", "Verdict"))))
    finally:
        formats.known_formats.cache_clear()
    assert (result.profile["format"], result.rows) == ("shop", [("u", "i", 1, None)])


@pytest.mark.skipif(not KUAIRAND.is_dir(), reason="needs the KuaiRand sample")
def test_the_real_kuairand_log(read):
    profile = read(KUAIRAND / "log_standard_4_25_to_5_08_pure.csv.gz", for_training=True).profile
    counts = [profile[name] for name in ("impressions", "clicks", "users", "items", "duplicates", "rejected")]
    assert counts == [222_444, 100_008, 25_156, 6_361, 228_329 - 222_444, 0]
