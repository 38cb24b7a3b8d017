import numpy as np
import pytest

from caserec.dataset import Dataset
from caserec.errors import CaserecError


def log(*propensities):
    rows = (f'ann,i{row},0,{1_700_000_000 + row},"{cell}"\n' for row, cell in enumerate(propensities))
    return "user,item,clicked,time,Propensity\n" + "".join(rows)


def propensities(result):
    return Dataset.load(result.folder).propensity


def test_a_propensity_reaches_the_dataset_and_the_fingerprint(read, write):
    result = read(write(log("0.25", "", "0,5", "1e-3", "1")))
    assert propensities(result) == pytest.approx([0.25, np.nan, 0.5, 0.001, 1], nan_ok=True)
    other = read(write(log("0.5", "", "0,5", "1e-3", "1")))
    assert other.profile["fingerprint"] != result.profile["fingerprint"]
    assert propensities(read(write(log("", "")))) is None


def test_what_is_no_chance_is_rejected(read, write):
    result = read(write(log("0.1", "0", "-0.2", "1.5", "high", "1e-60")))
    assert result.dropped == {"unreadable propensity": 5}
    scores = write(log(*range(2, 9)))
    with pytest.raises(CaserecError, match=r'logs\.columns\.propensity = ""'):
        read(scores)
    assert propensities(read(scores, columns={"propensity": ""})) is None


def test_a_duplicate_keeps_the_propensity_whichever_copy_has_it(read, write):
    header, copies = "user,item,clicked,time,pscore\n", ["a,b,0,1700000000,\n", "a,b,0,1700000000,0.5\n"]
    for rows in (copies, copies[::-1]):
        assert propensities(read(write(header + "".join(rows)))).tolist() == [0.5]


def test_a_slate_has_one_propensity_or_one_for_each_item(read, write):
    result = read(
        write(
            "user,items,clicked,time,propensity\n"
            "ann,a|b,0|1,1700000000,0.5|0.25\n"
            "ann,c|d,0|0,1700000001,0.125\n"
            "ann,e|f,0|0,1700000002,\n"
            "ann,g|h|i,0|0|0,1700000003,0.5|0.5\n"
        )
    )
    found = dict(zip((row.item for row in result.rows), np.nan_to_num(propensities(result)), strict=True))
    assert found == {"a": 0.5, "b": 0.25, "c": 0.125, "d": 0.125, "e": 0, "f": 0}
    assert result.dropped == {"unreadable propensity": 3}
