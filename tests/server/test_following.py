import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from caserec.config import Settings
from caserec.server.process import listen
from caserec.server.watcher import Watcher
from tests.operations.champions import TRAINED, caserec, write_logs
from tests.server.clients import Client, eventually, free_port, history_frame, records, running, serving

_MAX_REQUESTS = 5000  # for each caller


def test_the_model_outlasts_a_broken_champion_and_mlflow_going_down(models, monkeypatch):
    watcher = Watcher(Settings())
    with serving(watcher) as client:
        assert client.send("/health")[0] == client.send("/recommend", {})[0] == 503
        watcher.try_update()
        lists, loaded = client.items(), watcher.loaded
        watcher.try_update()
        assert watcher.loaded is loaded

        (models.stored(models.add()).folder / "recommender.safetensors").write_bytes(b"half")
        watcher.try_update()
        assert "damaged" in client.send("/health")[1]["problem"]

        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{free_port()}")
            watcher.try_update()
            assert caserec("status").output.startswith("Error: MLflow failed")
        status, health = client.send("/health")
        assert (status, health["version"], client.items()) == (200, "1", lists)
        assert "MLflow failed" in health["problem"] and "secret" not in health["problem"]

        models.add()
        watcher.try_update()
        assert client.send("/health")[1] | {"trends_until": None} == {
            "model": "caserec",
            "version": "3",
            "trends_until": None,
            "problem": None,
        }


def test_a_refresh_is_picked_up(models):
    watcher = Watcher(Settings())
    watcher.update()
    before = watcher.loaded
    caserec("refresh", "--logs", write_logs(TRAINED, 1))
    watcher.update()
    assert watcher.loaded.version == before.version and watcher.loaded.trends_until > before.trends_until


@pytest.mark.slow
def test_a_taken_port_is_one_line(models):
    with listen("127.0.0.1", 0) as taken:
        command = [sys.executable, "-m", "caserec", "serve", "--port", str(taken.getsockname()[1])]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and result.stderr.splitlines()[-1].startswith("Error: Cannot listen")


@pytest.mark.slow
def test_no_request_is_lost_across_a_swap_a_refresh_and_a_rollback(models):
    query, stop = {"history": records(history_frame().drop(columns="user_id"))}, threading.Event()

    def call(client):
        answers = []
        while len(answers) < _MAX_REQUESTS and not stop.wait(0.02):
            answers.append(client.send("/recommend", query))
        return answers

    command = [sys.executable, "-m", "caserec", "serve", "--port", 0, "--poll-seconds", 0.2]
    with running(*command, stderr=subprocess.PIPE) as server, ThreadPoolExecutor() as pool:
        address = next(line for line in server.stderr if line.startswith("Serving"))
        client = Client(int(re.search(r"127\.0\.0\.1:(\d+)", address)[1]))
        callers = [pool.submit(call, client) for _ in range(4)]
        try:
            models.add()
            eventually(lambda: client.send("/health")[1]["version"] == "2")
            trends_until = client.send("/health")[1]["trends_until"]
            caserec("refresh", "--logs", write_logs(TRAINED, 1))
            eventually(lambda: client.send("/health")[1]["trends_until"] > trends_until)
            caserec("rollback")
            eventually(lambda: client.send("/health")[1]["version"] == "1")
        finally:
            stop.set()
        answers = [answer for caller in callers for answer in caller.result()]
    assert {(status, len(answer["items"])) for status, answer in answers} == {(200, 10)}
    assert {answer["version"] for _, answer in answers} == {"1", "2"}
