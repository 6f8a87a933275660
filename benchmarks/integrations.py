"""The test harness, and what OpenTelemetry and job fields on log records cost."""

import importlib
import logging
import time
from collections.abc import Callable
from functools import partial

from benchmarks.harness import compare, generated_project, seconds
from handloom.testing import Harness

JOBS = 10_000

SOURCE = """
from handloom import job

@job
class Work:
    async def handle(self, request: int) -> None: ...
"""


def one_test(App: type) -> float:
    def tests() -> None:
        for _ in range(20):
            with Harness(App) as harness:
                harness.app.jobs.work.enqueue_sync(1, delay="10m")
                harness.advance_sync("10m")

    return seconds(tests) / 20 * 1e3


def drained(App: type, count: int) -> float:
    with Harness(App) as harness:
        harness.app.jobs.work.enqueue_many_sync(range(count))
        return count / seconds(harness.drain_sync)


def ticked(App: type, count: int) -> float:
    from handloom import Cron

    with Harness(App) as harness:
        harness.app.jobs.work.add_trigger_sync("often", Cron("* * * * *"), input=1)
        return count / seconds(partial(harness.advance_sync, count * 60))


def job_cost(App: type, prepare: Callable[[object], None] = lambda app: None) -> float:
    """Microseconds of CPU to enqueue one job by itself and to run it."""
    with App("memory://") as app:
        prepare(app)
        began = time.process_time()
        for number in range(JOBS):
            app.jobs.work.enqueue_sync(number)
        app.worker().drain_sync()
        return (time.process_time() - began) / JOBS * 1e6


def look_up_cost(App: type) -> float:
    """Nanoseconds to find that nothing observes, which each enqueue and attempt does once."""
    app, times = App(), range(200_000)
    return seconds(lambda: [app._wiring.current_observer() for _ in times]) / len(times) * 1e9


def record_cost(make_record: Callable[..., logging.LogRecord]) -> float:
    log, times = logging.getLogger("benchmark"), range(50_000)
    make = partial(make_record, log, log.name, logging.INFO, __file__, 1, "text", (), None)
    return seconds(lambda: all(make() for _ in times)) / len(times) * 1e9


def with_sdk(app: object) -> None:
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider

    from handloom.otel import instrument

    meters = MeterProvider([InMemoryMetricReader()], shutdown_on_exit=False)
    instrument(app, tracer_provider=TracerProvider(), meter_provider=meters)


def main() -> None:
    with generated_project("integrations_bench", SOURCE):
        App = importlib.import_module("integrations_bench.generated").App
        compare("Harness: a whole test", {"one delayed job": partial(one_test, App)}, unit="ms")
        sizes = {f"{count:,} jobs": partial(drained, App, count) for count in (1000, 10_000)}
        compare("Harness: drain", sizes, unit="jobs/s")
        sizes = {f"{count:,} ticks": partial(ticked, App, count) for count in (60, 600)}
        compare("Harness: advance over a cron", sizes, unit="ticks/s")

        patched = logging.Logger.makeRecord
        records = {"stock logging": patched.__wrapped__, "with job fields": patched}
        compare(
            "A log record, outside a job",
            {name: partial(record_cost, make) for name, make in records.items()},
            unit="ns",
        )

        # An import cannot be undone, so these cannot take turns.
        compare("OpenTelemetry: no SDK", {"look-up": partial(look_up_cost, App)}, unit="ns")
        compare("OpenTelemetry: no SDK", {"enqueue and run": partial(job_cost, App)}, unit="us")
        importlib.import_module("opentelemetry.sdk.trace")
        costs = {
            "not configured": partial(job_cost, App),
            "recording": partial(job_cost, App, with_sdk),
        }
        compare("OpenTelemetry: SDK imported; enqueue and run", costs, unit="us")


if __name__ == "__main__":
    main()
