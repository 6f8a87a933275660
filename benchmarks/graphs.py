"""Graphs at the usual size and at ten times it: the cost per job should be the same at both.

python -m benchmarks.graphs [SIZE]
"""

import asyncio
import importlib
import sys
import tempfile
import time
from functools import partial
from itertools import count

from benchmarks.harness import compare, generated_project
from tests.support.postgres import Cluster

SOURCE = """
import attrs
from handloom import Scheduler, job

@job
class Step:
    async def handle(self, request: int) -> None: ...

@job
@attrs.define
class Grow:
    step: Scheduler[int]

    async def handle(self, request: str) -> None:
        await self.step.enqueue_many(range(int(request)), follow="before")
"""


async def no_graph(app, size):
    return (await app.jobs.step.enqueue_many(range(size)))[-1]


async def fan_out_and_in(app, size):
    step = app.jobs.step
    async with app.batch() as batch:
        root = await step.enqueue(0, batch=batch)
        middle = await step.enqueue_many(range(size), after=root, batch=batch)
        return await step.enqueue(0, after=middle, batch=batch)


async def fan_in_over_plain_jobs(app, size):
    return await app.jobs.step.enqueue(0, after=await app.jobs.step.enqueue_many(range(size)))


async def follow_ups(app, size):
    return await app.jobs.step.enqueue(0, after=await app.jobs.grow.enqueue(str(size)))


async def chain(app, size):
    last = None
    for _ in range(size):
        last = await app.jobs.step.enqueue(0, after=last)
    return last


async def skipped_chain(app, size):
    async with app.batch() as batch:
        first = last = await app.jobs.step.enqueue(0, batch=batch)
        for _ in range(size):
            last = await app.jobs.step.enqueue(0, after=last, batch=batch)
    await first.cancel()
    return await app.jobs.step.enqueue(0, after=last, when="complete")


def measure(app_class, new_url, build, size):
    """Microseconds a job, from the first enqueue until the last job has finished."""

    async def run():
        async with app_class(new_url()) as app:
            await app.admin.counts()
            start = time.perf_counter()
            last = await build(app, size)
            await app.worker(concurrency=200).drain()
            await last.result(timeout=0)
            return (time.perf_counter() - start) / size * 1e6

    return asyncio.run(run())


def main(size):
    shapes = {
        no_graph: size,
        fan_out_and_in: size,
        fan_in_over_plain_jobs: size,
        follow_ups: size,
        chain: size // 10,
        skipped_chain: size // 10,
    }
    with (
        generated_project("graphed", SOURCE),
        tempfile.TemporaryDirectory() as folder,
        Cluster(durable=True) as cluster,
    ):
        app_class = importlib.import_module("graphed.generated").App
        files = (f"sqlite:///{folder}/{number}.db" for number in count())
        for store, new_url in {
            "SQLite": files.__next__,
            "PostgreSQL": cluster.create_database,
        }.items():
            for build, usual in shapes.items():
                run = partial(measure, app_class, new_url, build)
                sizes = {f"{jobs:,} jobs": partial(run, jobs) for jobs in (usual, usual * 10)}
                title = f"{store}: {build.__name__.replace('_', ' ')}"
                compare(title, sizes, unit="us/job", rounds=1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
