"""The folders here have the layout of Metaflow's local datastore; the slow test has Metaflow make them."""

import json
import os
import subprocess
import sys

import pytest

from caserec.operations.run_data import FLOW, expire_run_data
from caserec.serving.times import wall_clock
from caserec.units import DAY

STAND_IN = f"""
from metaflow import FlowSpec, current, step

class {FLOW}(FlowSpec):
    @step
    def start(self):
        self.own, self.shared = "only " + current.run_id, "in every run"
        self.next(self.end)

    @step
    def end(self):
        pass

if __name__ == "__main__":
    {FLOW}()
"""


def write_run(datastore, run, days_ago, finished=True, files_of=None):
    flow, keys = datastore / FLOW, {"model": f"model{run}", "files_run": f"files{files_of or run}"}
    files = {
        flow / run / "ingest/2/0.data.json": json.dumps({"objects": keys}),
        flow / run / "_files/dataset/impressions.arrow": "rows",
        datastore / "mf.cards" / FLOW / "runs" / run / "card.html": "card",
        **{flow / "data" / key[:2] / (key + suffix): "" for key in keys.values() for suffix in ("", "_meta")},
        **({flow / run / "end/3/0.DONE.lock": ""} if finished else {}),
    }
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    then = (wall_clock() - days_ago * DAY) / 1e6
    for path in [*files, flow / run, *(flow / run).rglob("*")]:
        os.utime(path, (then, then))


def names(folder, pattern="*"):
    return {path.name for path in folder.glob(pattern)}


def test_only_old_unneeded_runs_go_with_their_content_and_cards(tmp_path):
    write_run(tmp_path, "old", 30)
    write_run(tmp_path, "killed", 30, finished=False)
    write_run(tmp_path, "champion", 30)
    write_run(tmp_path, "latest", 30)
    write_run(tmp_path, "origin", 30, finished=False)
    write_run(tmp_path, "resumed", 3, finished=False, files_of="origin")
    write_run(tmp_path, "recent", 0)
    (tmp_path / FLOW / "latest_run").write_text("latest")
    arguments = (tmp_path, wall_clock() - DAY, {f"{FLOW}/champion"})
    everything = set(tmp_path.rglob("*"))
    assert expire_run_data(*arguments, dry_run=True) == [f"{FLOW}/killed", f"{FLOW}/old"]
    assert set(tmp_path.rglob("*")) == everything

    expire_run_data(*arguments, dry_run=False)
    kept = {"champion", "latest", "origin", "resumed", "recent"}
    assert names(tmp_path / FLOW) == kept | {"data", "latest_run"}
    assert names(tmp_path / "mf.cards" / FLOW / "runs") == kept
    assert names(tmp_path / FLOW, "data/mo/*") == {
        f"model{run}{end}" for run in kept for end in ("", "_meta")
    }


def test_shared_content_waits_while_a_run_is_writing(tmp_path):
    write_run(tmp_path, "old", 30)
    write_run(tmp_path, "running", 0, finished=False)
    assert expire_run_data(tmp_path, wall_clock(), (), dry_run=False) == [f"{FLOW}/old"]
    assert "modelold" in names(tmp_path / FLOW, "data/*/*")


@pytest.mark.slow
def test_metaflow_still_reads_the_run_that_stays(tmp_path):
    def python(*arguments):
        environment = os.environ | {
            "METAFLOW_USER": "test",
            "METAFLOW_DATASTORE_SYSROOT_LOCAL": str(tmp_path),
        }
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    (tmp_path / "flow.py").write_text(STAND_IN)
    python("flow.py", "run"), python("flow.py", "run")
    datastore = tmp_path / ".metaflow"
    content = names(datastore / FLOW, "data/*/*")
    assert len(expire_run_data(datastore, wall_clock(), (), dry_run=False)) == 1
    assert names(datastore / FLOW, "data/*/*") < content
    script = f"import metaflow; (run,) = metaflow.Flow('{FLOW}'); print(run.data.shared, run.data.own[:4])"
    assert python("-c", script) == "in every run only\n"
