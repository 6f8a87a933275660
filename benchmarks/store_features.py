"""What each queueing feature costs at two sizes."""

import asyncio
import importlib
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import count

from benchmarks.harness import compare, generated_project
from tests.support.postgres import Cluster

SOURCE = """
from handloom import job

@job
class Plain:
    async def handle(self, request: int) -> None: ...

@job
class Returning:
    async def handle(self, request: int) -> int:
        return request

@job(rate="1000000/s")
class Rated:
    async def handle(self, request: int) -> None: ...

@job(concurrency=50)
class Limited:
    async def handle(self, request: int) -> None: ...

@job(exclusive=True)
class Exclusive:
    async def handle(self, request: int) -> None: ...
"""


def spread(scheduler, option, size):
    for key in range(100):
        scheduler.enqueue_many_sync(range(size // 100), **{option: str(key)})


FEATURES = {
    "none": lambda jobs, size: jobs.plain.enqueue_many_sync(range(size)),
    "results": lambda jobs, size: jobs.returning.enqueue_many_sync(range(size)),
    "unique keys": lambda jobs, size: jobs.plain.enqueue_many_sync(range(size), unique=str),
    "100 fair groups": lambda jobs, size: spread(jobs.plain, "group", size),
    "a rate": lambda jobs, size: jobs.rated.enqueue_many_sync(range(size)),
    "a concurrency of 50": lambda jobs, size: jobs.limited.enqueue_many_sync(range(size)),
    "exclusive, 100 instances": lambda jobs, size: spread(jobs.exclusive, "instance", size),
}


def make_app(url):
    return importlib.import_module("features.generated").App(url)


def enqueue_and_drain(new_url, enqueue, size):
    with make_app(new_url()) as app:
        app._wiring.storage.store.migrate_sync()
        start = time.perf_counter()
        enqueue(app.jobs, size)
        asyncio.run(app.worker(concurrency=100).drain())
        return size / (time.perf_counter() - start)


@contextmanager
def stores():
    with tempfile.TemporaryDirectory() as folder, Cluster(durable=True) as cluster:
        files = (f"sqlite:///{folder}/{number}.db" for number in count())
        yield {"SQLite": files.__next__, "PostgreSQL": cluster.create_database}


def main():
    with generated_project("features", SOURCE), stores() as kinds:
        for kind, new_url in kinds.items():
            for size in (2_000, 20_000):
                runs = {
                    name: partial(enqueue_and_drain, new_url, enqueue, size)
                    for name, enqueue in FEATURES.items()
                }
                compare(f"{kind}: enqueue and drain {size:,}", runs, unit="jobs/s", rounds=3)


if __name__ == "__main__":
    main()
