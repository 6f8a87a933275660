"""What is recorded of each enqueue and attempt, named by OpenTelemetry's messaging conventions."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from time import perf_counter
from typing import Any

import msgspec
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import Link, Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from handloom.declarations.names import unmarked
from handloom.declarations.signals import Snooze
from handloom.jobs.execution import Execution
from handloom.jobs.handle import JobHandle
from handloom.jobs.observer import DURATION_BUCKETS
from handloom.jobs.outcome import Outcome
from handloom.stores.records import NewJob
from handloom.worker.failures import describe

# Not the global propagator: what is stored outlives that setting, and baggage may hold anything.
_W3C = TraceContextTextMapPropagator()


class Telemetry:
    """An app's `Observer`."""

    def __init__(self, tracer: Tracer, meter: Meter) -> None:
        self._tracer = tracer
        self._enqueued = meter.create_counter(
            "handloom.jobs.enqueued",
            "{job}",
            "Jobs written, whether or not their transaction commits.",
        )
        self._endings = {
            kind: meter.create_counter(f"handloom.jobs.{name}", "{job}", description)
            for kind, name, description in [
                ("succeeded", "succeeded", "Jobs that succeeded."),
                ("failed", "failed", "Jobs that failed for good."),
                ("retrying", "retried", "Attempts that failed, with another to come."),
            ]
        }
        # The application's SDK is found whatever its version, and an old one takes no advice.
        advice: dict[str, Any] = {"explicit_bucket_boundaries_advisory": DURATION_BUCKETS}
        takes_advice = advice.keys() <= signature(meter.create_histogram).parameters.keys()
        self._duration = meter.create_histogram(
            "messaging.process.duration",
            "s",
            "Duration of processing operation.",
            **(advice if takes_advice else {}),
        )

    async def enqueue(
        self, rows: Sequence[NewJob], storing: Awaitable[list[JobHandle[Any]]]
    ) -> list[JobHandle[Any]]:
        queue = rows[0].queue
        labels = _attributes("send", rows[0].name, queue)
        with self._tracer.start_as_current_span(
            f"send {queue}", kind=SpanKind.PRODUCER, attributes=labels
        ) as span:
            headers: dict[str, str] = {}
            _W3C.inject(headers)
            text = msgspec.json.encode(headers).decode() if headers else None
            for row in rows:
                row.trace = text
            ids = [row.id for row in rows]
            try:
                handles = await storing
            except Exception as error:
                span.set_attribute("error.type", _type_of(error))
                raise
            if len(rows) > 1:
                span.set_attribute("messaging.batch.message_count", len(rows))
            else:
                # An event's jobs are stored together, so the handles may be those of them all.
                stored_as = handles[0].id if len(handles) == 1 else ids[0]
                span.set_attribute("messaging.message.id", stored_as)
            # A duplicate's handle is that of the job which has its unique key.
            self._enqueued.add(len({handle.id for handle in handles}.intersection(ids)), labels)
            return handles

    def fired(self, rows: Sequence[NewJob]) -> None:
        for row in rows:
            if row.state != "skipped":
                self._enqueued.add(1, _attributes("send", row.name, row.queue))

    async def attempt(self, execution: Execution, run: Callable[[], Awaitable[Outcome]]) -> Outcome:
        job = execution.job
        labels = _attributes("process", execution.binding.name, job.queue)
        with self._tracer.start_as_current_span(
            f"process {job.queue}",
            kind=SpanKind.CONSUMER,
            attributes={
                **labels,
                "messaging.message.id": job.id,
                "handloom.job.attempt": job.attempt,
            },
            links=_links(job.trace),
        ) as span:
            began = perf_counter()
            outcome = await run()
            span.set_attribute("handloom.job.outcome", outcome.kind)
            if outcome.failed and outcome.error is not None:
                labels["error.type"] = _type_of(outcome.error)
                _record_failure(span, outcome.error)
            self._duration.record(perf_counter() - began, labels)
            self.ended(execution, outcome)
            return outcome

    @contextmanager
    def step(self, execution: Execution, name: str, attempt: int) -> Iterator[None]:
        attributes: dict[str, str | int] = {
            "handloom.job.name": execution.binding.name,
            "messaging.message.id": execution.job.id,
            "handloom.step.name": name,
            "handloom.step.attempt": attempt,
        }
        with self._tracer.start_as_current_span(
            f"step {name}",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield
            except Exception as error:
                if not isinstance(error, Snooze):
                    _record_failure(span, error)
                raise

    def ended(self, execution: Execution, outcome: Outcome) -> None:
        if counter := self._endings.get(outcome.kind):
            labels = _attributes("process", execution.binding.name, execution.job.queue)
            if outcome.error is not None:
                labels["error.type"] = _type_of(outcome.error)
            counter.add(1, labels)


def queue_attributes(queue: str) -> dict[str, str]:
    return {"messaging.system": "handloom", "messaging.destination.name": queue}


def _attributes(operation: str, job_name: str, queue: str) -> dict[str, str]:
    return {
        **queue_attributes(queue),
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "handloom.job.name": unmarked(job_name),
    }


def _record_failure(span: Span, error: BaseException) -> None:
    span.set_attribute("error.type", _type_of(error))
    span.set_status(StatusCode.ERROR)
    # Not `record_exception`, which raises on an exception that cannot be printed.
    failure = describe(error)
    details = {
        "exception.type": _type_of(error),
        "exception.message": failure.message,
        "exception.stacktrace": failure.traceback or "",
    }
    span.add_event("exception", details)


def _links(stored: str | None) -> list[Link]:
    try:
        headers = msgspec.json.decode(stored or "{}", type=dict[str, str])
    except msgspec.DecodeError:  # A damaged header costs the job its link, and nothing else.
        return []
    producer = trace.get_current_span(_W3C.extract(headers, Context())).get_span_context()
    return [Link(producer)] if producer.is_valid else []


def _type_of(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
