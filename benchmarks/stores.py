"""Enqueueing, draining and waking up, beside other queues. Arguments pick titles to run."""

import asyncio
import multiprocessing
import os
import secrets
import statistics
import struct
import sys
import time
from contextlib import contextmanager
from functools import partial

import uvloop

from benchmarks.harness import compare, cpu_seconds, generated_project
from benchmarks.queues import (
    PACKAGE,
    SOURCE,
    Celery,
    Handloom,
    Huey,
    PgQueuer,
    Procrastinate,
    order,
)
from tests.support.postgres import Cluster


@contextmanager
def worker_process(queue):
    """Serve the queue in another process, on uvloop as pgqueuer advises."""

    async def serve():
        await queue.connect()
        await queue.serve()

    process = multiprocessing.get_context("fork").Process(target=lambda: uvloop.run(serve()))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


@contextmanager
def reports():
    """Give a pipe for jobs to write the time to, and a function that waits for the next time."""
    reading, writing = os.pipe()
    yield writing, lambda: struct.unpack("d", os.read(reading, 8))[0]
    os.close(reading)
    os.close(writing)


async def drain(queue, count, note="a short note"):
    """Jobs a second, from the start of the first to that of the last, in one worker process."""
    with reports() as (pipe, reported):
        orders = [order(note, pipe if at in (0, count - 1) else 0) for at in range(count)]
        await queue.enqueue_many([queue.payload(each) for each in orders])
        del orders
        with worker_process(queue):
            return count / -(reported() - reported())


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
    """The median milliseconds from calling enqueue until an idle worker starts the job."""
    waits = []
    with reports() as (pipe, reported), worker_process(queue):
        for at in range(count):
            payload = queue.payload(order(report_to=pipe))
            await asyncio.sleep(0.02 + at % 10 / 1000)  # out of step with any polling
            start = time.monotonic()
            await queue.enqueue(payload)
            waits.append(reported() - start)
    return statistics.median(waits) * 1000


async def idle(queue, count):
    """The share of a core that a worker with no work uses over `count` seconds."""
    with worker_process(queue) as process:
        await asyncio.sleep(1)
        before = cpu_seconds(process.pid)
        await asyncio.sleep(count)
        return (cpu_seconds(process.pid) - before) / count * 100


def contestant(measure, count, kind, cluster=None, **options):
    async def run():
        async with kind(cluster, **options) as queue:
            await queue.connect()
            await queue.install()
            return await measure(queue, count)

    return lambda: uvloop.run(run())


def contests(pg):
    run = contestant
    large, many = partial(drain, note=secrets.token_urlsafe(7_500)), partial(enqueue, callers=64)
    brisk = {"initial_delay": 0.01, "max_delay": 0.01}
    yield "PostgreSQL drain", "jobs/s", {
        "Handloom, concurrency 100": run(drain, 100_000, Handloom, pg, concurrency=100),
        "Handloom, defaults": run(drain, 100_000, Handloom, pg),
        "Handloom, context and a behavior": run(drain, 50_000, Handloom, pg, job="wrapped"),
        "pgqueuer, batch 500": run(drain, 30_000, PgQueuer, pg, batch_size=500),
        "pgqueuer, defaults": run(drain, 3_000, PgQueuer, pg),
        "Procrastinate, concurrency 30": run(drain, 1_000, Procrastinate, pg, concurrency=30),
        "Celery on Redis": run(drain, 1_000, Celery),
    }  # fmt: skip
    yield "PostgreSQL drain, 10 KB payloads", "jobs/s", {
        "Handloom": run(large, 10_000, Handloom, pg, concurrency=100),
        "pgqueuer, batch 500": run(large, 10_000, PgQueuer, pg, batch_size=500),
    }  # fmt: skip
    yield "PostgreSQL enqueue, 64 callers", "jobs/s", {
        "Handloom": run(many, 30_000, Handloom, pg),
        "pgqueuer, pool of 16": run(many, 5_000, PgQueuer, pg, pool=16),
        "Procrastinate": run(many, 2_000, Procrastinate, pg),
    }  # fmt: skip
    yield "PostgreSQL enqueue, in bulk", "jobs/s", {
        "Handloom": run(enqueue_in_bulk, 100_000, Handloom, pg),
        "pgqueuer": run(enqueue_in_bulk, 50_000, PgQueuer, pg),
        "Procrastinate": run(enqueue_in_bulk, 10_000, Procrastinate, pg),
    }  # fmt: skip
    yield "PostgreSQL enqueue, one caller", "jobs/s", {
        "Handloom, async": run(enqueue, 3_000, Handloom, pg),
        "Handloom, sync": run(enqueue, 3_000, Handloom, pg, sync=True),
        "pgqueuer": run(enqueue, 3_000, PgQueuer, pg),
        "Procrastinate": run(enqueue, 1_000, Procrastinate, pg),
        "Celery on Redis": run(enqueue, 1_000, Celery),
    }  # fmt: skip
    yield "PostgreSQL, enqueue to start", "ms", {
        "Handloom": run(wake_up, 50, Handloom, pg),
        "pgqueuer": run(wake_up, 50, PgQueuer, pg),
        "Procrastinate": run(wake_up, 50, Procrastinate, pg),
        "Celery on Redis": run(wake_up, 50, Celery),
    }  # fmt: skip
    yield "SQLite drain", "jobs/s", {
        "Handloom, concurrency 100": run(drain, 100_000, Handloom, concurrency=100),
        "Handloom, defaults": run(drain, 100_000, Handloom),
        "Handloom, context and a behavior": run(drain, 50_000, Handloom, job="wrapped"),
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
        "huey, polling every 10 ms": run(idle, 2, Huey, **brisk),
    }  # fmt: skip


def main(only=(), **options):
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        for title, unit, contestants in contests(cluster):
            if not only or any(words in title for words in only):
                compare(title, contestants, unit=unit, **options)


if __name__ == "__main__":
    main(sys.argv[1:])
