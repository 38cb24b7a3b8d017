import numpy as np
import pytest

from caserec.errors import CaserecError
from caserec.histories import UNKNOWN, Vocabulary
from caserec.serving.rows import NO_TIME, RequestRows

ITEMS = Vocabulary(["a", "b", "c"])


def read(*rows, **columns):
    named = dict(zip(("user_id", "item_id", "clicked", "timestamp"), zip(*rows, strict=True), strict=True))
    return RequestRows(named | columns, ITEMS, ["skip", "click"])


def timed_histories(*rows):
    request = read(*rows)
    histories = request.histories(~request.untimed_users(), timed=True)
    return [
        list(zip(histories.item[start:end], histories.clicked[start:end], strict=True))
        for start, end in zip(histories.start, histories.end, strict=True)
    ]


def test_rows_are_put_in_order_of_time_and_repeats_are_merged():
    expected = [[(0, False), (1, True)], [(UNKNOWN, True)]]
    assert timed_histories(("u", "a", 0, 5), ("v", "new", 1, 1), ("u", "b", 1, 6)) == expected
    assert timed_histories(("u", "b", 1, 6), ("v", "new", 1, 1), ("u", "a", 0, 5)) == expected
    assert (
        timed_histories(("u", "a", 0, 5), ("u", "b", 0, 6), ("u", "b", 1, 6), ("v", "new", 1, 9)) == expected
    )


def test_a_blank_item_is_no_impression_but_an_empty_user_id_is_a_user():
    request = read(("", None, 7, NO_TIME), ("u", "", 7, NO_TIME), ("v", "a", 1, NO_TIME))
    assert request.user_ids == ["", "u", "v"]
    assert request.untimed_users().tolist() == [False, False, True]
    assert request.histories(np.ones(3, bool), timed=False).lengths.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "wrong", [{"user_id": [None]}, {"clicked": [2]}, {"clicked": [-1]}, {"role": ["x"]}, {"feedback": ["x"]}]
)
def test_a_wrong_value_is_refused_by_its_column(wrong):
    with pytest.raises(CaserecError, match=f"^{next(iter(wrong))}: "):
        read(("u", "a", 1, 0), **wrong)
