"""`/health` and `/metrics`, which the supervisor serves for all its processes."""

import socket
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from handloom._util.threads import in_thread
from handloom.admin import Admin
from handloom.errors import ConfigError
from handloom.jobs.observer import DURATION_BUCKETS
from handloom.stores.errors import StoreError
from handloom.stores.store import Store
from handloom.supervision.messages import EndedAttempt
from handloom.supervision.supervisor import Supervisor

STORE_PATIENCE = 3.0
"""Seconds that a scrape waits for the queues' figures before it does without them."""


@contextmanager
def monitoring(supervisor: Supervisor, host: str, port: int) -> Iterator[None]:
    metrics = _Metrics(supervisor)
    supervisor.on_attempts = metrics.count

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, kind, body = HTTPStatus.NOT_FOUND, "text/plain", b"Try /health or /metrics\n"
            match self.path.partition("?")[0]:
                case "/health":
                    problem = supervisor.why_unhealthy()
                    status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
                    body = f"{problem or 'ok'}\n".encode()
                case "/metrics":
                    encode, kind = choose_encoder(self.headers.get("Accept", ""))
                    status, body = HTTPStatus.OK, encode(metrics.registry)
            with suppress(ConnectionError):  # The caller has stopped waiting.
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds, and would bury the jobs' lines."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise ConfigError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    with server:
        in_thread("monitor", server.serve_forever)
        try:
            yield
        finally:
            server.shutdown()


class _Metrics(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self.registry = registry = CollectorRegistry()
        self._supervisor = supervisor
        self._admin: Admin | None = None
        self._gauges: list[Metric] = []
        self._reading: Future[None] | None = None
        self._starting = Lock()
        # Not `job`, which is the label that Prometheus gives to a target.
        labels = ["job_name", "queue"]
        self._attempts = Counter(
            "handloom_attempts", "Attempts that ended.", [*labels, "outcome"], registry=registry
        )
        self._durations = Histogram(
            "handloom_attempt_duration_seconds",
            "How long attempts ran.",
            labels,
            buckets=DURATION_BUCKETS,
            registry=registry,
        )
        registry.register(self)

    def count(self, attempts: list[EndedAttempt]) -> None:
        for job, queue, outcome, seconds in attempts:
            self._attempts.labels(job, queue, outcome).inc()
            if seconds is not None:
                self._durations.labels(job, queue).observe(seconds)

    def collect(self) -> list[Metric]:
        """Give the queues' gauges, or none while the store is away. Scrapes share one query."""
        with self._starting:
            if self._reading is None or self._reading.done():
                self._reading = in_thread("metrics", self._read_queues)
            reading = self._reading
        try:
            reading.result(STORE_PATIENCE)
        except (TimeoutError, StoreError):
            return []
        return self._gauges

    def _read_queues(self) -> None:
        if (url := self._supervisor.store_url) is None:
            return
        self._admin = admin = self._admin or Admin(Store(url, migrate=False))
        depth = GaugeMetricFamily(
            "handloom_queue_depth", "Jobs that are due and not started.", labels=["queue"]
        )
        age = GaugeMetricFamily(
            "handloom_queue_age_seconds", "How long the oldest has waited.", labels=["queue"]
        )
        queues, now = admin.queues.list_sync(cap=None), admin.now_sync()
        for queue in queues:
            depth.add_metric([queue.name], queue.depth)
            age.add_metric([queue.name], queue.longest_wait(now))
        self._gauges = [depth, age]
