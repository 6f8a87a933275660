"""What an enqueue costs the application's own transaction, and how soon its job then starts.

python -m benchmarks.transactions [latencies] [rates]
"""

import asyncio
import importlib
import multiprocessing
import os
import random
import statistics
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from inspect import isawaitable
from uuid import uuid4

import asyncpg
import django.conf
import django.db
import psycopg
import psycopg2
import sqlalchemy
from sqlalchemy.orm import Session

from benchmarks.harness import compare, generated_project
from tests.support.postgres import Cluster

CALLERS = 32
WARM_UP, SECONDS = 0.5, 2
SAMPLES = 25
INSERT = "INSERT INTO orders VALUES (1)"
OUTBOX = "INSERT INTO outbox VALUES (%s)"
"""The least that any queue could add to the transaction."""
SOURCE = """
import os, struct, time
from handloom import job

@job
class Report:
    async def handle(self, request: int) -> None:
        os.write(request, struct.pack("d", time.monotonic()))
"""


def open_app(url):
    return importlib.import_module("ordering.generated").App(url)


def commit_rate_on_threads(url, extra):
    def call(_):
        with psycopg.connect(url) as own:
            commits, began = 0, time.monotonic() + WARM_UP
            while time.monotonic() < began + SECONDS:
                own.execute(INSERT)
                if extra == "insert":
                    own.execute(OUTBOX, [uuid4().hex])
                elif extra == "enqueue":
                    app.jobs.report.enqueue_sync(0, connection=own)
                own.commit()
                commits += time.monotonic() > began
            return commits / (time.monotonic() - began)

    with open_app(url) as app, ThreadPoolExecutor(CALLERS) as pool:
        app.admin.counts_sync()
        return sum(pool.map(call, range(CALLERS)))


def commit_rate_on_tasks(url, extra):
    async def call(app, pool):
        async with pool.acquire() as own:
            commits, began = 0, time.monotonic() + WARM_UP
            while time.monotonic() < began + SECONDS:
                async with own.transaction():
                    await own.execute(INSERT)
                    if extra == "insert":
                        await own.execute(OUTBOX.replace("%s", "$1"), uuid4().hex)
                    elif extra == "enqueue":
                        await app.jobs.report.enqueue(0, connection=own)
                commits += time.monotonic() > began
            return commits / (time.monotonic() - began)

    async def run():
        pool = asyncpg.create_pool(url, min_size=CALLERS, max_size=CALLERS)
        async with open_app(url) as app, pool:
            await app.admin.counts()
            return sum(await asyncio.gather(*(call(app, pool) for _ in range(CALLERS))))

    return asyncio.run(run())


async def connect(kind, url):
    """Return the connection to pass to `enqueue`, and what commits on it."""
    if kind == "the store's own":
        return None, lambda: None
    if kind == "asyncpg":
        own = await asyncpg.connect(url, statement_cache_size=0)
        await own.execute("BEGIN")
        return own, partial(own.execute, "COMMIT AND CHAIN")
    if kind == "Django":
        options = psycopg.conninfo.conninfo_to_dict(url)
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
        database |= {"OPTIONS": options, "AUTOCOMMIT": False}
        django.conf.settings.configure(DATABASES={"default": database})
        django.setup()
        os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
        own = django.db.connection
    elif kind == "SQLAlchemy":
        own = Session(sqlalchemy.create_engine(url.replace(":", "+psycopg2:", 1)))
    elif kind == "psycopg, async":
        own = await psycopg.AsyncConnection.connect(url, prepare_threshold=None)
    elif kind == "psycopg2":
        own = psycopg2.connect(url)
    else:
        own = psycopg.connect(url, prepare_threshold=None)
    return own, own.commit


async def produce(kind, url, samples, started, committing):
    """Write the time just before each commit. The process ends abruptly after the last."""
    report = open_app(url).jobs.report
    own, commit = await connect(kind, url)
    for _ in range(samples):
        await asyncio.sleep(random.uniform(0.02, 0.04))
        began = time.monotonic()
        if kind in ("asyncpg", "psycopg, async"):
            await report.enqueue(started, connection=own)
        else:
            report.enqueue_sync(started, connection=own)
        os.write(committing, struct.pack("d", time.monotonic() if own or samples == 1 else began))
        if isawaitable(result := commit()):
            await result
    os._exit(0)


@contextmanager
def forked(coroutine):
    process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(coroutine()))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def print_latencies(title, url, workers_url):
    print(f"\nFrom commit to start, median: {title}")
    started, committing = os.pipe(), os.pipe()

    def waits(kind, samples):
        with forked(partial(produce, kind, url, samples, started[1], committing[1])):
            for _ in range(samples):
                start, commit = (os.read(pipe, 8) for pipe, _ in (started, committing))
                yield struct.unpack("d", start)[0] - struct.unpack("d", commit)[0]

    kinds = ["psycopg", "psycopg, async", "psycopg2", "asyncpg", "SQLAlchemy", "Django"]
    with forked(lambda: open_app(workers_url).worker().run()):
        for kind in ["the store's own", *kinds]:
            median = statistics.median(waits(kind, SAMPLES))
            print(f"  {kind:<44}{median * 1000:>12.2f} ms", flush=True)
        for kind in ("the store's own", "psycopg"):
            median = statistics.median(each for _ in range(SAMPLES) for each in waits(kind, 1))
            print(f"  {kind + ', then os._exit':<44}{median * 1000:>12.2f} ms", flush=True)


def latencies(cluster):
    url = cluster.create_database()
    with cluster.pooler(url) as pooled:
        print_latencies("direct", url, url)
        print_latencies("both behind PgBouncer", pooled, pooled)


def rates(cluster):
    url = cluster.create_database()
    with psycopg.connect(url) as own:
        own.execute("CREATE TABLE orders (id int); CREATE TABLE outbox (id text PRIMARY KEY)")
    for setting in ("commit_delay = 10000", "commit_siblings = 0"):
        cluster.execute(f"ALTER ROLE handloom SET {setting}")
    for name, rate in [("psycopg", commit_rate_on_threads), ("asyncpg", commit_rate_on_tasks)]:
        compare(
            f"{CALLERS} callers on {name} each commit a row, and a flush takes 10 ms",
            {
                "with an enqueue": partial(rate, url, "enqueue"),
                "with one more INSERT": partial(rate, url, "insert"),
                "alone": partial(rate, url, None),
            },
            unit="commits/s",
        )


def main(only):
    with generated_project("ordering", SOURCE), Cluster(durable=True) as cluster:
        for part in (latencies, rates):
            if not only or part.__name__ in only:
                part(cluster)


if __name__ == "__main__":
    main(sys.argv[1:])
