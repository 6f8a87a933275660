"""What many worker processes ask of one PostgreSQL server: idle, in a trickle, and draining."""

import asyncio
import time
from contextlib import ExitStack, suppress

from benchmarks.harness import cpu_seconds, generated_project
from benchmarks.queues import PACKAGE, SOURCE, Handloom, order
from benchmarks.stores import worker_process
from tests.support.postgres import Cluster

SECONDS = 10
RATE = 100
BACKLOG = 100_000


def server_seconds(cluster):
    """The processor time of the server's processes, some of which may end as they are read."""
    total = 0
    for (pid,) in cluster.execute("SELECT pid FROM pg_stat_activity"):
        with suppress(OSError):
            total += cpu_seconds(pid)
    return total


async def idle(queue):
    await asyncio.sleep(SECONDS)


async def trickle(queue):
    start = time.perf_counter()
    for number in range(RATE * SECONDS):
        await asyncio.sleep(start + number / RATE - time.perf_counter())
        await queue.enqueue(queue.payload(order()))


async def bulk_enqueue(queue):
    await queue.app.admin.queues.pause("default")
    await queue.enqueue_many([queue.payload(order())] * BACKLOG)


async def drain(queue):
    await queue.app.admin.queues.resume("default")
    while (await queue.app.admin.counts(cap=1))["pending"]:
        await asyncio.sleep(0.1)


async def measure(cluster, workers):
    async with Handloom(cluster) as queue:
        await queue.connect()
        await queue.install()
        with ExitStack() as running:
            for _ in range(workers):
                running.enter_context(worker_process(queue))
            while len(await queue.app.admin.workers()) < workers:
                await asyncio.sleep(1)
            await asyncio.sleep(2)
            clients = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'handloom'"
            print(
                f"\n{workers} workers and a producer: {cluster.execute(clients)[0][0]} connections"
            )
            loads = {
                "idle": idle,
                f"{RATE} jobs a second": trickle,
                f"enqueueing {BACKLOG:,}": bulk_enqueue,
                "draining them": drain,
            }
            for name, load in loads.items():
                used, start = server_seconds(cluster), time.perf_counter()
                await load(queue)
                used, elapsed = server_seconds(cluster) - used, time.perf_counter() - start
                print(f"  {name:<24}{used:>8.2f} s of the server's time in{elapsed:>7.1f} s")


def main():
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        for workers in (10, 100):
            asyncio.run(measure(cluster, workers))


if __name__ == "__main__":
    main()
