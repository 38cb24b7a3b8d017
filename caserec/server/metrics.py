"""The server's Prometheus metrics."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from caserec.server.watcher import Watcher

_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1.0)


def new_registry(watcher: Watcher) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ModelMetrics(watcher))
    ProcessCollector(registry=registry)
    return registry


class _ModelMetrics(Collector):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    def collect(self) -> Iterator[Metric]:
        watcher, loaded = self.watcher, self.watcher.loaded
        yield GaugeMetricFamily(
            "caserec_last_check_timestamp_seconds",
            "When the served model was last found to be the registry's champion",
            watcher.last_success / 1e6,
        )
        if loaded:
            served = {"model": watcher.settings.registry.model, "version": loaded.version}
            yield InfoMetricFamily("caserec_model", "The served model", served)
        if loaded and loaded.trends_until is not None:
            yield GaugeMetricFamily(
                "caserec_snapshot_timestamp_seconds",
                "The newest row in its trends",
                loaded.trends_until / 1e6,
            )


class Measured:
    """Counts and times one path. It wraps the whole app, so it sees refused bodies and crashes too."""

    def __init__(self, app: ASGIApp, path: str, registry: CollectorRegistry) -> None:
        self.app, self.path = app, path
        self.requests = Counter("caserec_requests", "Requests for lists", ["status"], registry=registry)
        self.seconds = Histogram(
            "caserec_request_seconds", "Their duration", buckets=_SECONDS, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != self.path:
            return await self.app(scope, receive, send)
        started = time.perf_counter()

        async def measuring(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.requests.labels(message["status"]).inc()
                self.seconds.observe(time.perf_counter() - started)
            await send(message)

        return await self.app(scope, receive, measuring)
