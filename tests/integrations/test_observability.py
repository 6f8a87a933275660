import logging
import sqlite3
from contextlib import closing

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from handloom import ConfigError
from handloom.otel import instrument
from handloom.testing import Harness


class Collector:
    def __init__(self):
        self._spans, self._metrics = InMemorySpanExporter(), InMemoryMetricReader()
        self.providers = {
            "tracer_provider": TracerProvider(shutdown_on_exit=False),
            "meter_provider": MeterProvider([self._metrics], shutdown_on_exit=False),
        }
        self.providers["tracer_provider"].add_span_processor(SimpleSpanProcessor(self._spans))
        self.tracer = self.providers["tracer_provider"].get_tracer("test")

    def spans(self, kind):
        return [span for span in self._spans.get_finished_spans() if span.kind == kind]

    def totals(self):
        """Each counter's and gauge's sum, and each histogram's count."""
        data = self._metrics.get_metrics_data()
        return {
            metric.name: sum(
                point.value if hasattr(point, "value") else point.count
                for point in metric.data.data_points
            )
            for metric in (data.resource_metrics[0].scope_metrics[0].metrics if data else ())
        }


@pytest.fixture
def handloom_app(project):
    return project.App


@pytest.fixture
def collector(harness):
    collector = Collector()
    instrument(harness.app, **collector.providers)
    return collector


def test_each_attempt_has_a_span_that_links_to_the_producers(harness, collector):
    with collector.tracer.start_as_current_span("request") as request:
        handle = harness.app.jobs.script.enqueue_sync(["raise", "pass"])
    harness.advance_sync("1m", expect=ConnectionError)

    [producer] = collector.spans(SpanKind.PRODUCER)
    failed, succeeded = collector.spans(SpanKind.CONSUMER)
    assert producer.parent == request.get_span_context()
    for span, operation in [(producer, "send"), (failed, "process"), (succeeded, "process")]:
        assert span.name == f"{operation} scripts"
        assert span.attributes.items() >= {
            ("messaging.system", "handloom"),
            ("messaging.operation.name", operation),
            ("messaging.operation.type", operation),
            ("messaging.destination.name", "scripts"),
            ("messaging.message.id", handle.id),
            ("handloom.job.name", "script"),
        }
    for number, span in enumerate([failed, succeeded], 1):
        assert [link.context.span_id for link in span.links] == [producer.context.span_id]
        assert (span.parent, span.attributes["handloom.job.attempt"]) == (None, number)
    assert failed.status.status_code == StatusCode.ERROR
    assert failed.attributes["error.type"] == "ConnectionError"
    assert "raise errors[step]" in failed.events[0].attributes["exception.stacktrace"]
    assert succeeded.status.is_ok


async def test_what_a_job_enqueues_is_inside_its_span(harness, collector):
    await harness.app.jobs.onboard.enqueue_many([1, 2])
    await harness.drain()
    many, *inner = collector.spans(SpanKind.PRODUCER)
    assert many.attributes["messaging.batch.message_count"] == 2
    consumers = collector.spans(SpanKind.CONSUMER)
    assert [span.parent for span in inner] == [span.context for span in consumers]


def test_metrics_count_jobs_and_watch_queues(harness, collector):
    script = harness.app.jobs.script
    script.enqueue_many_sync([["raise", "raise", "raise"], ["snooze"]])
    for _ in range(2):
        script.enqueue_sync(["pass"], unique="once")
    with pytest.raises(ConfigError):
        script.enqueue_sync(["pass"], after="nonsense")
    script.enqueue_sync(["pass"], delay="1d")
    harness.clock.advance(42)
    assert collector.totals() == {
        "handloom.jobs.enqueued": 4,
        "handloom.queue.depth": 3,
        "handloom.queue.age": 42,
    }
    harness.advance_sync("1m", expect=ConnectionError)
    assert collector.totals() == {
        "handloom.jobs.enqueued": 4,
        "handloom.jobs.succeeded": 2,
        "handloom.jobs.retried": 2,
        "handloom.jobs.failed": 1,
        "messaging.process.duration": 6,
        "handloom.queue.depth": 0,
        "handloom.queue.age": 0,
    }


def test_a_triggers_jobs_count_as_enqueued(timed_project):
    collector = Collector()
    with Harness(timed_project.App) as harness:
        instrument(harness.app, **collector.providers)
        harness.advance_sync("30m")
        totals = collector.totals()
    assert totals["handloom.jobs.enqueued"] == totals["handloom.jobs.succeeded"] == 3


def test_collecting_opens_no_store(project, tmp_path):
    collector, app = Collector(), project.App(f"sqlite:///{tmp_path}/jobs.db")
    instrument(app, **collector.providers)
    assert (collector.totals(), list(tmp_path.iterdir())) == ({}, [])


@pytest.mark.parametrize("damaged", ["{", '{"traceparent": "nonsense"}', '{"traceparent": 1}'])
def test_a_damaged_trace_header_costs_only_the_link(project, tmp_path, damaged):
    collector = Collector()
    with project.App(f"sqlite:///{tmp_path}/jobs.db") as app:
        instrument(app, **collector.providers)
        handle = app.jobs.script.enqueue_sync(["pass"])
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as database, database:
            database.execute("UPDATE handloom_jobs SET trace = ?", [damaged])
        app.worker().drain_sync()
        assert app.admin.get_sync(handle.id).state == "succeeded"
    assert [len(span.links) for span in collector.spans(SpanKind.CONSUMER)] == [0]


def test_nothing_is_observed_until_an_sdk_is_configured_and_then_it_is(project):
    """This is also the canary for the private names in `has_global_provider`."""
    program = f"""
import sys
from {project.package}.generated import App

app = App("memory://")
app.jobs.onboard.enqueue_sync(1)
app.worker().drain_sync()
assert not [name for name in sys.modules if name.startswith("opentelemetry")]

from opentelemetry import metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
assert app._wiring.current_observer() is None

metrics.set_meter_provider(MeterProvider([reader := InMemoryMetricReader()]))
app.jobs.onboard.enqueue_sync(1)
print(reader.get_metrics_data().to_json())
"""
    ran = project.run("python", "-c", program)
    assert "handloom.jobs.enqueued" in ran.stdout, ran.stderr
    assert "handloom.queue.depth" in ran.stdout


def test_log_records_carry_the_job_inside_it_and_only_there(project, caplog):
    with Harness(project.App) as harness:
        handle = harness.app.jobs.script.enqueue_sync(["raise", "extra"])
        harness.advance_sync("1m", expect=ConnectionError)
    logging.getLogger("sample").warning("outside")

    first, failure, second, extra, outside = caplog.records
    form = logging.Formatter("%(job_name)s %(job_id)s %(job_queue)s %(job_attempt)d").format
    assert form(first) == form(failure) == f"script {handle.id} scripts 1"
    assert form(second) == f"script {handle.id} scripts 2"
    assert form(extra) == "script my own scripts 2"
    assert not hasattr(outside, "job_id")
