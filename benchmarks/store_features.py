"""What each queueing feature costs. An argument gives the number of jobs."""

import asyncio
import importlib
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from itertools import count

from benchmarks.harness import compare, generated_project
from handloom.stores.store import Store
from tests.stores.driver import Driver, new_job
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

@job(group_rate="1000/h")
class GroupRated:
    async def handle(self, request: int) -> None: ...

@job(group_rate="1000/500ms")
class BrieflyRated:
    async def handle(self, request: int) -> None: ...

@job(group_concurrency=2)
class GroupLimited:
    async def handle(self, request: int) -> None: ...

@job(ordered=True)
class InOrder:
    async def handle(self, request: int) -> None: ...

@job(expires="1h")
class Expiring:
    async def handle(self, request: int) -> None: ...
"""


def spread(scheduler, option, size, keys):
    """Enqueue for so many groups or instances, one after the other."""
    for key in range(keys):
        scheduler.enqueue_many_sync(range(size // keys), **{option: str(key)})


def debounce(scheduler, size):
    for _ in range(2):
        scheduler.enqueue_many_sync(range(size), unique=str, debounce="1ms")
    time.sleep(0.001)


def flow_control(keys):
    return {
        "none": lambda jobs, size: jobs.plain.enqueue_many_sync(range(size)),
        "a group rate": lambda jobs, size: spread(jobs.group_rated, "group", size, keys),
        "a brief group rate": lambda jobs, size: spread(jobs.briefly_rated, "group", size, keys),
        "a group concurrency": lambda jobs, size: spread(jobs.group_limited, "group", size, keys),
        "ordered": lambda jobs, size: spread(jobs.in_order, "instance", size, keys),
        "an expiry": lambda jobs, size: spread(jobs.expiring, "group", size, keys),
        "debounced": lambda jobs, size: debounce(jobs.plain, size),
    }


FEATURES = {
    "none": lambda jobs, size: jobs.plain.enqueue_many_sync(range(size)),
    "results": lambda jobs, size: jobs.returning.enqueue_many_sync(range(size)),
    "unique keys": lambda jobs, size: jobs.plain.enqueue_many_sync(range(size), unique=str),
    "100 fair groups": lambda jobs, size: spread(jobs.plain, "group", size, 100),
    "a rate": lambda jobs, size: jobs.rated.enqueue_many_sync(range(size)),
    "a concurrency of 50": lambda jobs, size: jobs.limited.enqueue_many_sync(range(size)),
    "exclusive, 100 instances": lambda jobs, size: spread(jobs.exclusive, "instance", size, 100),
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


def drain(new_url, enqueue, size):
    with make_app(new_url()) as app:
        enqueue(app.jobs, size)
        start = time.perf_counter()
        asyncio.run(app.worker(concurrency=100).drain())
        return size / (time.perf_counter() - start)


def claims_beside_full_groups(new_url, option, groups):
    """Return the median milliseconds in which one worker claims the job of a new group."""
    with Driver(Store(new_url())) as db:
        worker = db.worker(lease=3600, **option)
        db.store.insert_sync([new_job(group_key=f"z{n // 2}") for n in range(2 * groups)])
        while (reply := worker.exchange(1000)).jobs or reply.retry_in == 0:
            pass
        worker.maintain()
        spent = []
        for number in range(200):
            db.add(group_key=f"a{number}")
            start = time.perf_counter()
            [job] = worker.claim(1)
            spent.append(time.perf_counter() - start)
            worker.succeed(job)
        return statistics.median(spent) * 1000


@contextmanager
def stores():
    with tempfile.TemporaryDirectory() as folder, Cluster(durable=True) as cluster:
        files = (f"sqlite:///{folder}/{number}.db" for number in count())
        yield {"SQLite": files.__next__, "PostgreSQL": cluster.create_database}


def main(size=10_000):
    with generated_project("features", SOURCE), stores() as kinds:
        for kind, new_url in kinds.items():
            runs = {
                name: partial(enqueue_and_drain, new_url, enqueue, size)
                for name, enqueue in FEATURES.items()
            }
            compare(f"{kind}: enqueue and drain {size:,}", runs, unit="jobs/s", rounds=3)
            for jobs, keys, rounds in (size, 1000, 3), (10 * size, 10_000, 1), (10 * size, 1000, 1):
                runs = {
                    name: partial(drain, new_url, enqueue, jobs)
                    for name, enqueue in flow_control(keys).items()
                }
                title = f"{kind}: drain {jobs:,} of {keys:,} groups"
                compare(title, runs, unit="jobs/s", rounds=rounds)
            for option in ({"group_rate": "1/h"}, {"group_concurrency": 1}):
                runs = {
                    f"{groups:,} groups": partial(
                        claims_beside_full_groups, new_url, option, groups
                    )
                    for groups in (10, 10 * size)
                }
                compare(f"{kind}: claims beside groups at {option}", runs, unit="ms", rounds=3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
