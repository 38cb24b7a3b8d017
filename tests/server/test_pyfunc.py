import os
import signal
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from tests.operations.champions import TRAINED, caserec, write_logs
from tests.server.clients import Client, eventually, free_port, history_frame, records, running

CHAMPION = "models:/caserec@champion"
NOBODY = pd.DataFrame({"user_id": ["007"], "item_id": [None], "clicked": [0]})


def test_champion_and_challenger_load_in_one_process_from_another_folder(models, workspace, monkeypatch):
    models.add(promote=False)
    caserec("refresh", "--logs", write_logs(TRAINED, 1))
    (workspace / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    champion = mlflow.pyfunc.load_model(CHAMPION)
    alone = champion.predict(NOBODY, {"k": 1000})
    challenger = mlflow.pyfunc.load_model("models:/caserec/2")
    assert set(challenger.predict(NOBODY, {"k": 1000})["item_id"]) < set(alone["item_id"])
    pd.testing.assert_frame_equal(champion.predict(NOBODY, {"k": 1000}), alone)
    assert champion.predict(history_frame()[:0]).columns.tolist() == alone.columns.tolist()


@pytest.mark.slow
def test_a_downloaded_model_needs_no_installed_caserec(models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    mlflow.artifacts.download_artifacts(CHAMPION, dst_path=str(folder / "model"))
    script = """
import sys
from pathlib import Path
sys.path = [path for path in sys.path if not (Path(path) / "caserec").is_dir()]
import mlflow
model = mlflow.pyfunc.load_model("model")
print(len(model.predict(model.input_example)), sys.modules["caserec"].__file__)
"""
    environment = os.environ | {"MLFLOW_TRACKING_URI": ""}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=environment, text=True)
    count, module = printed.split()
    assert count == "10" and (folder / module).is_relative_to(folder / "model")


@pytest.mark.slow
def test_mlflow_models_serve_gives_the_same_lists(models):
    model, client, frame = mlflow.pyfunc.load_model(CHAMPION), Client(free_port()), history_frame()
    command = ["mlflow", "models", "serve", "-m", CHAMPION, "--env-manager", "local", "--port", client.port]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with running(*command, env=environment, start_new_session=True) as server:
        try:
            eventually(lambda: client.send("/ping")[0] == 200)
            for rows in (frame, NOBODY, pd.concat([frame, NOBODY])):
                params = {"k": 5, "now": "2030-01-01T00:00:00"}
                status, answer = client.send(
                    "/invocations", {"dataframe_records": records(rows), "params": params}
                )
                assert status == 200, answer
                pd.testing.assert_frame_equal(
                    pd.DataFrame(answer["predictions"]), model.predict(rows, params)
                )
        finally:
            os.killpg(server.pid, signal.SIGTERM)  # MLflow's server is a child of the command
