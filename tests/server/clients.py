"""Servers on loopback, and requests to them."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from caserec.server.process import http_server, listen
from tests.operations.champions import LOGS

_PATIENCE_SECONDS = 120


class Client:
    def __init__(self, port):
        self.port = port

    def send(self, path, body=None, content_type="application/json"):
        """The status, and the body: parsed, if it is JSON."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE_SECONDS)
        try:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, data, {"Content-Type": content_type})
            response = connection.getresponse()
            text = response.read().decode().strip()
            is_json = text and "json" in response.headers["Content-Type"]
            return response.status, json.loads(text) if is_json else text
        finally:
            connection.close()

    def items(self, **query):
        status, answer = self.send("/recommend", query)
        assert status == 200, answer
        return [item["item_id"] for item in answer["items"]]


@contextmanager
def serving(watcher):
    server = http_server(watcher)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def eventually(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except ConnectionRefusedError:
            pass
        time.sleep(0.05)
    raise AssertionError("It never happened.")


def free_port():
    with listen("127.0.0.1", 0) as listener:
        return listener.getsockname()[1]


def history_frame():
    """One user's rows, as the pyfunc takes them."""
    frame = LOGS.drop_columns(["is_random", "propensity"]).to_pandas()
    frame["timestamp"] = frame["timestamp"].dt.tz_localize(None)
    return frame[frame["user_id"] == frame["user_id"].mode()[0]].reset_index(drop=True)


def records(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", date_unit="us"))
