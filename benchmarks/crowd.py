"""Many worker processes on one PostgreSQL server: idle, in a trickle, and draining.

python -m benchmarks.crowd [WORKERS...]
"""

import asyncio
import sys
import time
from contextlib import suppress

from benchmarks.harness import ROUNDS, cpu_seconds, generated_project
from benchmarks.queues import PACKAGE, SOURCE, Handloom
from benchmarks.stores import fill, seconds_to_drain, wait_until_start
from benchmarks.workers import Workers
from tests.support.postgres import Cluster

BACKLOG = 100_000
CLIENTS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'handloom'"


def processor_seconds(pids):
    total = 0
    for pid in pids:
        with suppress(OSError):  # It has ended.
            total += cpu_seconds(pid)
    return total


async def idle(queue, workers):
    await asyncio.sleep(3)
    return ""


async def trickle(queue, workers):
    return f"{await wait_until_start(queue, workers, 100):.1f} ms to start"


async def drain(queue, workers):
    await queue.app.admin.queues.resume("default")
    return f"{BACKLOG / await seconds_to_drain(queue, workers):,.0f} jobs/s"


async def show(load, queue, workers):
    server = [pid for (pid,) in queue.database.execute("SELECT pid FROM pg_stat_activity")]
    sides = server, [process.pid for process in workers.processes]
    before, start = [*map(processor_seconds, sides)], time.perf_counter()
    figure = await load(queue, workers)
    after, elapsed = [*map(processor_seconds, sides)], time.perf_counter() - start
    cores = [(end - began) / elapsed for began, end in zip(before, after, strict=True)]
    print(
        f"  {load.__name__:<10}{figure:>20}   cores: server {cores[0]:.2f}, workers {cores[1]:.2f}"
    )


async def measure(cluster, count):
    async with Handloom.new(cluster) as queue:
        with Workers(queue, count) as workers:
            while len(await queue.app.admin.workers()) < count:
                await asyncio.sleep(0.5)
            await asyncio.sleep(2)
            print(f"\n{count} workers and a producer: {cluster.execute(CLIENTS)[0][0]} connections")
            await show(idle, queue, workers)
            await show(trickle, queue, workers)
            for _ in range(ROUNDS):
                await queue.app.admin.queues.pause("default")
                await fill(queue, BACKLOG)
                await show(drain, queue, workers)


def main(counts):
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        for count in counts:
            asyncio.run(measure(cluster, count))


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [10, 100])
