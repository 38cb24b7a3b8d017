"""Runs the server: a socket, the app, and a thread that watches the registry."""

import logging
import socket
import threading

import uvicorn

from caserec.config import Settings
from caserec.errors import CaserecError
from caserec.memory import collect_briefly
from caserec.server.app import create_app
from caserec.server.watcher import Watcher

_KEEP_ALIVE_SECONDS = 75  # longer than load balancers keep a connection, so that they close it first


def serve(settings: Settings, host: str, port: int, poll_seconds: float, wait: bool) -> None:
    log = logging.getLogger("caserec")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    watcher = Watcher(settings)
    if not wait:
        watcher.update()
    server = http_server(watcher)
    server.config.load()
    collect_briefly()
    with listen(host, port) as listener:
        address = f"[{host}]" if listener.family == socket.AF_INET6 else host
        log.info("Serving on http://%s:%d (try /docs)", address, listener.getsockname()[1])
        threading.Thread(target=watcher.watch, args=(poll_seconds, threading.Event()), daemon=True).start()
        server.run([listener])


def http_server(watcher: Watcher) -> uvicorn.Server:
    app = create_app(watcher)
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=_KEEP_ALIVE_SECONDS))


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise CaserecError(f"Cannot listen: {error.strerror}. Choose another --host or --port.") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
