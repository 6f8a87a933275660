"""A producer and two workers at a steady rate: 200 job names, jobs of 1 to 100 ms, retention on.

    python -m benchmarks.sustained [SECONDS]

Each queue runs that long next to its database, and again 1 ms from it. A job's wait counts from
when it should have been enqueued, so a producer that falls behind hides nothing. The figures are
drawn in docs/sustained.svg.
"""

import asyncio
import importlib
import random
import statistics
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import orjson
import pgqueuer
import uvloop

from benchmarks import chart, queues
from benchmarks.harness import generated_project
from benchmarks.relay import delayed
from benchmarks.workers import Workers, report
from tests.support.postgres import Cluster

RATE = 500
NAMES = [f"job{number}" for number in range(200)]
WINDOW = 5
"""Seconds that each point of the chart covers."""
JOB = """
@job
async def {name}(due: float, seconds: float) -> None:
    await work(due, seconds)
"""
SOURCE = "from benchmarks.sustained import work\nfrom handloom import job\n" + "".join(
    JOB.format(name=name) for name in NAMES
)
SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"


class Point(NamedTuple):
    second: float
    p50: float
    p99: float
    megabytes: float


async def work(due, seconds):
    report(since=due)
    await asyncio.sleep(seconds)


class Handloom(queues.Handloom):
    async def connect(self):
        self.app = importlib.import_module("steady.generated").App(self.url)
        await self.enter_async_context(self.app)
        self.worker_options = {"concurrency": 100, "keep_succeeded": "15s"}

    async def enqueue(self, name, *request):
        await getattr(self.app.jobs, name).enqueue(*request)


class PgQueuer(queues.PgQueuer):
    async def enqueue(self, name, *request):
        await self.queries.enqueue(name, orjson.dumps(request))

    async def serve(self):
        async def job(job: pgqueuer.Job) -> None:
            await work(*orjson.loads(job.payload))

        manager = pgqueuer.QueueManager(self.queries)
        for name in NAMES:
            manager.entrypoint(name)(job)
        await manager.run(batch_size=50, max_concurrent_tasks=100)


async def produce(queue, seconds):
    """Enqueue each job from a task of its own, as a web server's requests would."""
    chance, due = random.Random(0), time.monotonic()
    async with asyncio.TaskGroup() as requests:
        for _ in range(RATE * seconds):
            due += chance.expovariate(RATE)
            while (pause := due - time.monotonic()) > 0:
                await asyncio.sleep(max(pause, 0.001))  # uvloop's timers count whole milliseconds.
            requests.create_task(
                queue.enqueue(chance.choice(NAMES), due, 0.1 ** chance.uniform(1, 3))
            )


async def collect(workers, seconds):
    waits, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        await asyncio.sleep(0.1)
        waits += workers.reports_so_far()
    return waits


async def measure(queue, seconds):
    async with queue:
        await queue.connect()
        await queue.install()
        with Workers(queue, 2) as workers:
            for name in NAMES:  # So that every job's code is loaded.
                await queue.enqueue(name, time.monotonic(), 0.0)
                workers.next_report()
            producer = asyncio.create_task(produce(queue, seconds))
            points = []
            for second in range(WINDOW, seconds + 1, WINDOW):
                waits = await collect(workers, WINDOW)
                cuts = statistics.quantiles(waits, n=100)
                [(size,)] = queue.database.execute(SIZE)
                points.append(
                    point := Point(second, cuts[49] * 1e3, cuts[98] * 1e3, int(size) / 1e6)
                )
                print(
                    f"  {second:>5} s{len(waits) / WINDOW:>8.0f} jobs/s   p50{point.p50:>8.1f} ms"
                    f"   p99{point.p99:>8.1f} ms{point.megabytes:>8.1f} MB",
                    flush=True,
                )
            producer.cancel()  # It may be far behind.
            with suppress(asyncio.CancelledError):
                await producer
            return points


def main(seconds=120):
    series = {}
    with (
        generated_project("steady", SOURCE),
        Cluster(durable=True) as cluster,
        delayed(cluster.port, 0.001) as far,
    ):
        for place, port in [("", cluster.port), (", 1 ms away", far)]:
            for name, kind in [("Handloom", Handloom), ("pgqueuer", PgQueuer)]:
                print(f"\n{name}{place}")
                with kind.storage(cluster) as url:
                    queue = kind(cluster.url(url.rpartition("/")[2], port), pool=4)
                    series[name + place] = uvloop.run(measure(queue, seconds))
    chart.draw_sustained(series)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
