import csv
from pathlib import Path

import mlflow
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caserec.operations.list_files import write_lists
from caserec.serving.tables import LIST_SCHEMA
from tests.operations.champions import LOGS, caserec


def lists_of(ids):
    count = len(ids)
    return pa.table([ids, [1] * count, ids, [0.5] * count, [0.1] * count], LIST_SCHEMA)


@pytest.mark.parametrize(
    ("dropped", "out", "now"),
    [([], "lists.parquet", ""), ([], "lists.csv", "2030-01-01"), (["timestamp"], "lists.parquet", "")],
)
def test_the_lists_are_the_pyfuncs(models, monkeypatch, dropped, out, now):
    monkeypatch.setattr("caserec.operations.recommend._BLOCK_ROWS", 4096)
    logs = LOGS.drop_columns(["is_random", "propensity", *dropped])  # with items that the model has not met
    pq.write_table(logs, "logs.parquet")
    result = caserec("recommend", "--logs", "logs.parquet", "--out", out, "-k", 5, "--now", now)
    assert "items are new to it" in result.stdout
    assert "100%" in result.stderr
    frame = logs.to_pandas()
    if not dropped:
        frame["timestamp"] = frame["timestamp"].dt.tz_localize(None)
    expected = mlflow.pyfunc.load_model("models:/caserec@champion").predict(frame, {"k": 5, "now": now})
    written = pd.read_csv(out) if out.endswith(".csv") else pd.read_parquet(out)
    assert len(written) == 5 * frame["user_id"].nunique()
    pd.testing.assert_frame_equal(
        written, expected.sort_values(["user_id", "rank"], ignore_index=True), atol=1e-4
    )


def test_csv_changes_only_the_ids_that_a_spreadsheet_would_run(tmp_path):
    plain = ["007", "-1234", "-aB_c", "@name", "+4712", 'a,"b"\nc', "é=1"]
    formulas = ["=1+1", " =A1", "@SUM(A1)", "-2+3", "+cmd|' /C calc'!A0", "\tx"]
    assert write_lists([lists_of(plain + formulas)], tmp_path / "lists.csv") == 2 * len(formulas)
    with (tmp_path / "lists.csv").open(encoding="utf-8", newline="") as file:
        assert [row["item_id"] for row in csv.DictReader(file)] == plain + [f"'{text}" for text in formulas]
    assert write_lists([lists_of(formulas)], tmp_path / "lists.parquet") == 0
    assert pq.read_table(tmp_path / "lists.parquet")["user_id"].to_pylist() == formulas


def test_an_interruption_leaves_the_earlier_output(tmp_path):
    def interrupted():
        yield lists_of(["a"])
        raise KeyboardInterrupt

    (tmp_path / "lists.csv").write_text("yesterday")
    with pytest.raises(KeyboardInterrupt):
        write_lists(interrupted(), tmp_path / "lists.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday"]


@pytest.mark.parametrize(
    ("out", "message"),
    [("logs.csv", "one of the logs"), ("lists.xlsx", "must end in"), ("nowhere/lists.csv", "no such folder")],
)
def test_a_bad_destination_is_refused(workspace, out, message):
    Path("logs.csv").write_text("precious")
    assert message in caserec("recommend", "--logs", "*.csv", "--out", out).output
    assert Path("logs.csv").read_text() == "precious"
