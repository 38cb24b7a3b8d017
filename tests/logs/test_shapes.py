"""The three company shapes, column names, queries and feedback."""

import pytest

from caserec.errors import CaserecError
from tests.logs.samples import HEADER, ROWS, T, as_csv, as_jsonl, as_parquet

SLATE = ("user_id", "timestamp", "items", "clicks")
EVENT = ("user_id", "item_id", "event", "timestamp")
END = ("z", "z", "impression", T + 9000)  # closes every earlier attribution window
KINDS = [{"name": "like", "reward": 2}, {"name": "purchase", "reward": 5}]


@pytest.mark.parametrize(
    "content",
    [
        as_parquet([("u", T, ["a", "007"], ["007"]), ("u", T + 1, ["c"], [])], SLATE),
        as_parquet([("u", T, ["a", "007"], [False, True]), ("u", T + 1, ["c"], [False])], SLATE),
        as_jsonl([("u", T, ["a", "007"], [0, 1]), ("u", T + 1, ["c"], [0])], SLATE),
        as_jsonl([("u", T, ["a", "007"], "007"), ("u", T + 1, ["c"], None)], SLATE),
        as_csv([("u", T, ["a", "007"], ["007"]), ("u", T + 1, ["c"], [])], SLATE),
        as_csv([("u", T, "a|007", "0|1"), ("u", T + 1, "c", "0")], SLATE),
        as_csv([("u", T, "a 007", "007"), ("u", T + 1, "c", "")], SLATE),
        as_csv([("u", T, "{a,007}", "{007}"), ("u", T + 1, "{c}", "{}")], SLATE),
    ],
    ids=range(8),
)
def test_a_row_per_slate(write, read, content):
    result = read(write(content))
    assert sorted(result.rows) == [("u", "007", 1, T), ("u", "a", 0, T), ("u", "c", 0, T + 1)]
    assert result.column("opens_slate") == [1, 0, 1]


def test_a_lone_item_with_a_space_is_not_split(write, read):
    result = read(write(as_csv([("u", T, "red hat|cap", "red hat"), ("u", T + 1, "red hat", "")], SLATE)))
    assert sorted(result.rows) == [("u", "cap", 0, T), ("u", "red hat", 0, T + 1), ("u", "red hat", 1, T)]


@pytest.mark.parametrize(("clicks", "expected"), [(["1|0", "1|0"], ["0", "0"]), (["1", ""], ["1"])])
def test_flags_and_ids_are_told_apart_where_ids_are_0_and_1(write, read, clicks, expected):
    result = read(write(as_csv([("u", T + n, "0|1", cell) for n, cell in enumerate(clicks)], SLATE)))
    assert [row.item for row in result.rows if row.clicked] == expected


def test_faulty_slates_are_counted(write, read):
    rows = [("u", T, "a|b", "a"), ("u", T + 1, "a|b", "x"), ("u", T + 2, "", ""), ("u", T + 3, "a|b", "")]
    assert read(write(as_csv(rows, SLATE))).dropped == {
        "clicked item is not in the slate": 2,
        "empty slate": 1,
    }


def test_a_click_joins_the_latest_impression_within_the_window(write, read):
    rows = [
        ("u", "a", "impression", T),
        ("u", "a", "Impression", T + 10),
        ("u", "a", "CLICK", T + 15),
        ("u", "a", "click", T + 16),
        ("u", "b", "impression", T + 20),
        ("u", "b", "click", T + 20 + 1801),
        ("v", "a", "click", T + 15),
        ("u", "", "scroll", T + 30),
        END,
    ]
    file = write(as_csv(rows[::-1], EVENT))
    result = read(file)
    assert result.rows == [("u", "a", 0, T), ("u", "a", 1, T + 10), ("u", "b", 0, T + 20)]
    assert result.column("feedback_time") == [time * 10**6 for time in (T, T + 15, T + 20)]
    expected = {
        "feedback with no impression": 2,
        "repeated feedback": 1,
        "other event": 1,
        "may still be clicked": 1,
    }
    assert result.dropped == expected
    assert read(file, attribution_minutes=31).column("clicked") == [0, 1, 1]


def test_impression_events_may_list_a_slate_while_clicks_name_one_item(write, read):
    rows = [("u", "page", "impression", T, ["a", "b"]), ("u", "b", "click", T + 1, ["a", "b"]), (*END, None)]
    assert sorted(read(write(as_jsonl(rows, (*EVENT, "items")))).rows) == [("u", "a", 0, T), ("u", "b", 1, T)]


def test_an_open_window_is_not_yet_a_skip(write, read):
    rows = [
        ("u", "old", "impression", T),
        ("v", "new", "impression", T + 1),
        ("u", "hit", "impression", T + 1790),
    ]
    result = read(write(as_csv([*rows, ("u", "hit", "click", T + 1800)], EVENT)))
    assert result.rows == [("u", "old", 0, T), ("u", "hit", 1, T + 1790)]
    assert (result.profile["users"], result.profile["last_time"]) == (1, (T + 1800) * 10**6)


def test_a_click_that_names_its_slate_goes_there(write, read):
    rows = [
        ("u", "a", "impression", T, "r1"),
        ("u", "a", "impression", T + 5, "r2"),
        ("u", "a", "click", T + 9, "r1"),
    ]
    assert read(write(as_csv([*rows, (*END, "r3")], (*EVENT, "request_id")))).column("clicked") == [1, 0]


@pytest.mark.parametrize(
    "names",
    [
        ("impressions.csv", "clicks.csv"),
        ("feed/1.csv", "click_log/1.csv"),
        ("event=show/a.csv", "event=click/a.csv"),
    ],
)
def test_clicks_in_another_file(write, read, tmp_path, names):
    write(as_csv([("u", "a", T), ("u", "b", T), ("z", "z", T + 9000)], ("user", "item", "time")), names[0])
    write(as_csv([("b", "u", T + 3)], ("itemId", "userId", "ts")), names[1])
    assert sorted(read(tmp_path / "in").rows) == [("u", "a", 0, T), ("u", "b", 1, T)]


def test_a_file_that_lost_its_click_column_is_not_read_as_skips(write, read):
    lost = write(as_csv([("u", "a", T)], ("user", "item", "time")), "impressions_2.csv")
    with pytest.raises(CaserecError, match=r"impressions_2\.csv has no clicked column"):
        read(write(as_csv(ROWS), "impressions_1.csv"), lost)


def test_an_amount_on_a_later_event_counts_only_past_its_threshold(write, read):
    rows = [("u", item, "impression", T + n, "") for n, item in enumerate("ab")]
    rows += [("u", "a", "watch", T + 9, 3), ("u", "b", "watch", T + 9, 30), (*END, "")]
    kinds = [{"name": "watch", "reward": 2, "column": "seconds", "at_least": 10}]
    assert read(write(as_csv(rows, (*EVENT, "seconds"))), feedback=kinds).column("feedback") == [0, 2]


def test_mostly_unmatched_clicks_stop_training(write, read):
    rows = [("u", "a", "impression", T), ("u", "a", "click", T + 3600), END]
    with pytest.raises(CaserecError, match="100% of clicks follow no impression"):
        read(write(as_csv(rows, EVENT)), for_training=True)


def test_unknown_event_names_are_listed_with_the_setting(write, read):
    file = write(as_csv([("u", "a", "view", T), ("u", "a", "open", T + 1)], EVENT))
    with pytest.raises(CaserecError, match=r"logs.impression_events.*'open', 'view'"):
        read(file)
    assert read(file, impression_events=["view"], click_events=["open"]).rows == [("u", "a", 1, T)]


def test_feedback_from_events_shows_only_once_it_has_happened(write, read):
    rows = [("u", "a", event, T + n) for n, event in enumerate(["impression", "click", "like", "purchase"])]
    result = read(write(as_csv([*rows, END], EVENT)), feedback=KINDS)
    assert (result.column("clicked"), result.column("feedback")) == ([1], [3])
    assert result.column("feedback_time") == [(T + 3) * 10**6]


def test_feedback_from_columns(write, read):
    kinds = [{"name": "long watch", "reward": 1.5, "column": "Watch ms", "at_least": 7000}, KINDS[0]]
    cells = [(0, 10, 0), (1, 6999, ""), (1, 7000, 0), (1, 9000, 1), (0, "", "yes")]
    rows = [("u", "a", click, T + n, *more) for n, (click, *more) in enumerate(cells)]
    result = read(write(as_csv(rows, (*HEADER, "watch_ms", "isLike"))), feedback=kinds)
    assert (result.column("feedback"), result.column("clicked")) == ([0, 1, 2, 3, 3], [0, 1, 1, 1, 0])
    assert result.profile["feedback"] == {"skip": 1, "click": 1, "long watch": 1, "like": 2}


def test_feedback_from_a_slates_lists(write, read):
    result = read(
        write(as_jsonl([("u", T, ["a", "b", "c"], ["a", "b"], ["b"])], (*SLATE, "like"))), feedback=KINDS[:1]
    )
    assert sorted(zip(result.column("item"), result.column("feedback"), strict=True)) == [
        (0, 1),
        (1, 2),
        (2, 0),
    ]


def test_a_mapping_names_unusual_columns(write, read):
    header = ('who"; --', "Was", "Klick?", "Zeit")
    assert (
        read(
            write(as_csv(ROWS, header)),
            columns=dict(zip(["user", "item", "clicked", "time"], header, strict=True)),
        ).rows
        == ROWS
    )


def test_a_mapping_tells_names_apart_by_case(write, read):
    file = write(as_csv([("Ann", *row) for row in ROWS], ("User_ID", *HEADER)))
    assert read(file, columns={"user": "user_id"}).rows == ROWS


def test_a_mapped_click_column_never_gives_way_to_another_label(write, read):
    both = write(as_csv([(*row, 0) for row in ROWS], (*HEADER, "long_view")), "a.csv")
    with pytest.raises(CaserecError, match=r"b\.csv has no clicked column"):
        read(both, write(as_csv(ROWS), "b.csv"), columns={"clicked": "long_view"})


def test_a_header_can_be_a_setting(write, read):
    assert read(write(as_csv(ROWS, None, delimiter=";")), header=HEADER).rows == ROWS


def test_a_query_reshapes_anything_and_may_read_the_logs_twice(write, read):
    shown = write(
        as_jsonl([(1, {"id": "u"}, "a"), (2, {"id": "u"}, "b")], ("id", "who", "sku")), "shown.jsonl"
    )
    taps = write("id\n2\n", "taps.csv")
    query = """
        SELECT who ->> 'id' AS user_id, sku,
            id IN (SELECT id FROM logs WHERE _file LIKE '%taps.csv') AS clicked
        FROM logs WHERE who IS NOT NULL ORDER BY _origin;
    """
    assert read(shown, taps, query=query).rows == [("u", "a", 0, None), ("u", "b", 1, None)]


@pytest.mark.parametrize(
    ("header", "settings", "message"),
    [
        ((*HEADER, "product_id"), {}, "item could be 'item_id' or 'product_id'. Set logs.columns.item"),
        (("user", "item", "click", "display_time", "x"), {}, "is 'display_time' the time"),
        ((*HEADER, "x"), {"query": "SELECT user_id, item_id, clicked FROM logs"}, "Select _origin"),
        (("user", "items", "x", "time", "click_time"), {}, "no clicked column"),
        ((*HEADER, "items"), {}, "item could be 'item_id' or 'items'"),
        (("user", "item", "click", "date", "server_ts"), {}, "is 'server_ts' the time"),
        ((*HEADER, "user_id"), {}, "user could be 'user_id' or 'user_id'"),
        (("user", "item", "x", "time", "y"), {}, "no clicked column.*it has 'user', 'item', 'x'"),
        (("a", "b", "c", "d", "e"), {}, "no user column.*logs.columns.user"),
        (("user", "item", "click", "deliveredAt", "x"), {}, "is 'deliveredAt' the time"),
        ((*HEADER, "x"), {"columns": {"clicked": "klick"}}, "logs.columns.clicked names 'klick'"),
        ((*HEADER, "x"), {"feedback": KINDS[:1]}, "feedback 'like'"),
        ((*HEADER, "x"), {"query": "SELECT nothing FROM logs"}, "logs.query.*nothing"),
        ((*HEADER, "x"), {"timezone": "Mars/Olympus"}, "logs.timezone"),
    ],
)
def test_a_doubt_about_columns_stops_the_run(write, read, header, settings, message):
    with pytest.raises(CaserecError, match=message):
        read(write(as_csv([(*row, 0) for row in ROWS], header)), **settings)
