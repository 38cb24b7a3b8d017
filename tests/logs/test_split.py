import hashlib

import pytest

from caserec.errors import CaserecError
from tests.logs.samples import HEADER, T, as_csv, busy_log


def micros(seconds):
    return (T + seconds) * 10**6


def test_the_split_by_time_counts_only_logged_impressions(write, read):
    explored = write(as_csv([("r", "i", 1, T + n) for n in range(500, 1000)]), "random.csv")
    result = read(write(as_csv(busy_log())), random_logs=[explored], for_training=True)
    split = result.profile["split"]
    assert (split["by"], split["validation_from"], split["test_from"]) == ("time", micros(800), micros(900))
    assert split["test"] == {"impressions": 100, "clicks": 34, "random": 100}
    assert result.column("split") == [
        (time >= micros(800)) + (time >= micros(900)) for time in result.column("time")
    ]


def test_a_timestamp_is_never_cut(write, read):
    result = read(
        write(as_csv([(n, item, click, T + n // 70) for n, (_, item, click, _) in enumerate(busy_log())]))
    )
    assert [result.profile["split"][part]["impressions"] for part in ("train", "validation", "test")] == [
        770,
        70,
        160,
    ]


def test_an_item_that_arrives_late_is_in_no_training_row(write, read):
    result = read(write(as_csv([*busy_log(), *((f"u{n}", "hit", 1, T + 990) for n in range(50))])))
    assert {
        part for row, part in zip(result.rows, result.column("split"), strict=True) if row.item == "hit"
    } == {2}


@pytest.mark.parametrize(("width", "settings"), [(3, {}), (4, {"split": "user", "seed": 5})])
def test_the_split_by_user_is_the_md5_of_the_id(write, read, width, settings):
    result = read(write(as_csv([row[:width] for row in busy_log()], HEADER[:width])), **settings)
    buckets = [int(hashlib.md5(row.user.encode()).hexdigest()[:8], 16) % 10 for row in result.rows]
    assert result.column("split") == [max(bucket - 7, 0) for bucket in buckets]
    assert (result.profile["split"]["by"], result.profile["split"]["test_from"]) == ("user", None)


@pytest.mark.parametrize(
    ("trained_until", "cuts", "after_champion"),
    [
        (100, (800, 900), True),
        (800, (801, 900), True),
        (859, (860, 930), True),
        (950, (800, 900), False),
        (999, (800, 900), False),
    ],
)
def test_a_retrain_is_judged_only_on_rows_that_the_champion_never_saw(
    write, read, trained_until, cuts, after_champion
):
    split = read(write(as_csv(busy_log())), trained_until=micros(trained_until)).profile["split"]
    assert (split["validation_from"], split["test_from"]) == tuple(map(micros, cuts))
    assert split["after_champion"] is after_champion


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(user, item, 0, time) for user, item, _, time in busy_log()], "no clicks"),
        ([(user, item, 1, time) for user, item, _, time in busy_log()], "only clicks"),
        (busy_log(30), "too small to split by time"),
        ([(user, item, click, T) for user, item, click, _ in busy_log()], 'try logs.split = "user"'),
    ],
)
def test_what_cannot_be_trained_on_is_refused_but_can_be_inspected(write, read, rows, message):
    file = write(as_csv(rows))
    with pytest.raises(CaserecError, match=message):
        read(file, for_training=True)
    assert message in read(file).profile["training_refusal"]
