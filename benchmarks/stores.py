"""Enqueueing, draining and waking up, beside other queues. Arguments are patterns for titles."""

import asyncio
import re
import secrets
import statistics
import sys
import time
from functools import partial

import uvloop

from benchmarks.harness import compare, cpu_seconds, generated_project
from benchmarks.queues import (
    PACKAGE,
    SOURCE,
    Awa,
    Celery,
    Handloom,
    Huey,
    PgQueuer,
    Procrastinate,
    order,
)
from benchmarks.workers import Workers
from tests.support.postgres import Cluster

TUNED_PGQUEUER = {"pool": 4, "batch_size": 500}
TUNED_AWA = {"max_workers": 1000}


async def fill(queue, count, note="a short note"):
    """Enqueue jobs, of which the first and the last report their start."""
    orders = (order(note, reports=int(at in (0, count - 1))) for at in range(count))
    await queue.enqueue_many([queue.payload(each) for each in orders])


async def seconds_to_drain(queue, workers):
    """From the start of the first job of a `fill` until the store has recorded every outcome."""
    first = min(workers.next_report(), workers.next_report())
    while True:
        asked_at = time.monotonic()
        if await queue.is_recorded():
            return asked_at - first
        await asyncio.sleep(0.002)


async def wait_until_start(queue, workers, count):
    """The median milliseconds from calling enqueue until an idle worker starts the job."""
    waits = []
    for at in range(count):
        payload = queue.payload(order(reports=1))
        await asyncio.sleep(0.02 + at % 10 / 1000)  # out of step with any polling
        start = time.monotonic()
        await queue.enqueue(payload)
        waits.append(workers.next_report() - start)
    return statistics.median(waits) * 1000


async def drain(queue, count, note="a short note"):
    await fill(queue, count, note)
    queue.analyze()
    with Workers(queue) as workers:
        return count / await seconds_to_drain(queue, workers)


async def enqueue(queue, count, callers=1):
    async def call(payloads):
        for payload in payloads:
            await queue.enqueue(payload)

    shares = [[queue.payload(order()) for _ in range(count // callers)] for _ in range(callers)]
    await call([queue.payload(order())])
    start = time.perf_counter()
    await asyncio.gather(*map(call, shares))
    return sum(map(len, shares)) / (time.perf_counter() - start)


async def enqueue_in_bulk(queue, count):
    calls = [[queue.payload(order()) for _ in range(10_000)] for _ in range(count // 10_000)]
    start = time.perf_counter()
    for payloads in calls:
        await queue.enqueue_many(payloads)
    return count / (time.perf_counter() - start)


async def wake_up(queue, count):
    with Workers(queue) as workers:
        return await wait_until_start(queue, workers, count)


async def idle(queue, count):
    """The share of a core that a worker with no work uses over `count` seconds."""
    with Workers(queue) as workers:
        await wait_until_start(queue, workers, 1)
        before = cpu_seconds(workers.processes[0].pid)
        await asyncio.sleep(count)
        return (cpu_seconds(workers.processes[0].pid) - before) / count * 100


def contestant(measure, count, kind, cluster=None, **options):
    async def run():
        async with kind.new(cluster, **options) as queue:
            return await measure(queue, count)

    return lambda: uvloop.run(run())


def contests(pg):
    run = contestant
    large, many = partial(drain, note=secrets.token_urlsafe(7_500)), partial(enqueue, callers=64)
    brisk = {"initial_delay": 0.01, "max_delay": 0.01}
    yield "PostgreSQL drain", "jobs/s", {
        "Handloom, concurrency 100": run(drain, 50_000, Handloom, pg, concurrency=100),
        "Handloom, defaults": run(drain, 50_000, Handloom, pg),
        "pgqueuer": run(drain, 50_000, PgQueuer, pg, **TUNED_PGQUEUER),
        "Awa": run(drain, 10_000, Awa, pg, **TUNED_AWA),
        "Procrastinate": run(drain, 500, Procrastinate, pg, concurrency=30),
        "Celery on Redis": run(drain, 1_000, Celery),
    }  # fmt: skip
    yield "PostgreSQL drain, 10 KB payloads", "jobs/s", {
        "Handloom": run(large, 10_000, Handloom, pg, concurrency=100),
        "pgqueuer": run(large, 10_000, PgQueuer, pg, **TUNED_PGQUEUER),
    }  # fmt: skip
    yield "PostgreSQL enqueue, 64 callers", "jobs/s", {
        "Handloom": run(many, 30_000, Handloom, pg),
        "pgqueuer": run(many, 3_000, PgQueuer, pg, pool=16),
        "Awa": run(many, 1_000, Awa, pg),
    }  # fmt: skip
    yield "PostgreSQL enqueue, in bulk", "jobs/s", {
        "Handloom": run(enqueue_in_bulk, 50_000, Handloom, pg),
        "pgqueuer": run(enqueue_in_bulk, 50_000, PgQueuer, pg),
        "Awa": run(enqueue_in_bulk, 20_000, Awa, pg),
    }  # fmt: skip
    yield "PostgreSQL enqueue, one caller", "jobs/s", {
        "Handloom, async": run(enqueue, 3_000, Handloom, pg),
        "Handloom, sync": run(enqueue, 3_000, Handloom, pg, sync=True),
        "pgqueuer": run(enqueue, 3_000, PgQueuer, pg),
    }  # fmt: skip
    yield "PostgreSQL, enqueue to start", "ms", {
        "Handloom": run(wake_up, 50, Handloom, pg),
        "pgqueuer": run(wake_up, 50, PgQueuer, pg, **TUNED_PGQUEUER),
        "Awa": run(wake_up, 50, Awa, pg),
    }  # fmt: skip
    yield "SQLite drain", "jobs/s", {
        "Handloom, concurrency 100": run(drain, 50_000, Handloom, concurrency=100),
        "Handloom, context and a behavior": run(drain, 30_000, Handloom, job="wrapped"),
        "Handloom, sync handler": run(drain, 30_000, Handloom, job="blocking"),
        "huey": run(drain, 5_000, Huey),
    }  # fmt: skip
    yield "SQLite drain, 10 KB payloads", "jobs/s", {
        "Handloom": run(large, 10_000, Handloom, concurrency=100),
        "huey": run(large, 3_000, Huey),
    }  # fmt: skip
    yield "SQLite enqueue, 64 callers", "jobs/s", {
        "Handloom": run(many, 30_000, Handloom),
        "huey, one caller": run(enqueue, 5_000, Huey),
    }  # fmt: skip
    yield "SQLite enqueue, one caller", "jobs/s", {
        "Handloom, sync": run(enqueue, 5_000, Handloom, sync=True),
        "Handloom, async": run(enqueue, 5_000, Handloom),
        "huey": run(enqueue, 5_000, Huey),
    }  # fmt: skip
    yield "SQLite, enqueue to start", "ms", {
        "Handloom": run(wake_up, 50, Handloom),
        "huey, polling every 10 ms": run(wake_up, 50, Huey, **brisk),
    }  # fmt: skip
    yield "An idle worker", "% core", {
        "Handloom on SQLite": run(idle, 2, Handloom),
        "Handloom on PostgreSQL": run(idle, 2, Handloom, pg),
    }  # fmt: skip


def main(only):
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        for title, unit, contestants in contests(cluster):
            if not only or any(re.search(pattern, title) for pattern in only):
                compare(title, contestants, unit=unit)


if __name__ == "__main__":
    main(sys.argv[1:])
