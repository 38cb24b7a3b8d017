import pytest

from caserec.tracking.store import connect
from tests.flow.harness import CASEREC, execute, kill_once_in
from tests.support import write_small_logs

SETTINGS = """
sasrec = { width = 16, layers = 1, steps = 12, epochs = 1 }
evaluation = { snapshot_minutes = 1440, max_cases = 200 }
study = { models = ["sasrec"], seeds = 2, trials = 2 }
"""


@pytest.mark.slow
def test_a_killed_study_carries_on_when_it_is_run_again(workspace):
    (workspace / "study.toml").write_text(SETTINGS)
    logs = write_small_logs(workspace / "logs.parquet")
    command = (*CASEREC, "study", "--settings", "study.toml", "--logs", logs)
    first = execute(workspace, *command, status=-9, **kill_once_in(workspace / "faults", ["report"]))
    assert "3 fits to do" in first and first.count("train_loss") == 3

    second = execute(workspace, *command)
    assert "every fit is kept" in second and "train_loss" not in second
    assert "Table 1" in second
    again, killed = connect().search_runs(["1"], "tags.model = 'sasrec'")
    assert again.data.metrics["test_ndcg_at_10"] == killed.data.metrics["test_ndcg_at_10"] > 0
