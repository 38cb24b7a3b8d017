"""Servers on loopback, for as long as a test needs them."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

_PATIENCE_SECONDS = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url):
    with contextlib.suppress(requests.RequestException):
        return requests.get(url, timeout=10).ok
    return False


@contextlib.contextmanager
def running(command, is_ready, stop=signal.SIGKILL, **options):
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **options)
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()}")
                time.sleep(0.2)
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, stop)
            server.wait()


@contextlib.contextmanager
def postgresql():
    """Yields its URI."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs, port = Path(initdb).resolve().parent, str(free_port())
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        create = [programs / "initdb", "-D", folder, "-U", "mlflow", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--no-locale"], check=True, capture_output=True, **options)
        address = ["-h", "127.0.0.1", "-p", port]
        with running(
            [programs / "postgres", "-D", folder, *address, "-k", "", "-F"],
            lambda: subprocess.run([programs / "pg_isready", "-q", *address]).returncode == 0,
            signal.SIGQUIT,
            **options,
        ):
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"


@contextlib.contextmanager
def json_api(answer):
    """Yields its URL. `answer(path, body)` gives each reply, or None for 404."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(answer(self.path, None))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.reply(answer(self.path, body), 201 if self.path.startswith("/apis/") else 200)

        def reply(self, value, status=200):
            self.send_response(404 if value is None else status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(value or {"message": "not found"}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
