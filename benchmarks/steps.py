"""Durable steps beside DBOS. Each step does nothing, and is on disk before the next begins.

The time runs from starting the runs to having their results, in a process that is already warm.
"""

import asyncio
import importlib
import sqlite3
import sys
import time
from contextlib import closing
from functools import partial

from dbos import DBOS

from benchmarks.harness import compare, empty_store, generated_project
from tests.support.postgres import Cluster

LOADS = {1: 2000, 64: 100}
"""For each number of runs at once, the steps in each."""

SOURCE = """
from handloom import Injected, job, step
from .generated import Steps

@step
async def add_one(number: int) -> int:
    return number + 1

@step
def add_one_blocking(number: int) -> int:
    return number + 1

@job
async def on_loop(length: int, steps: Injected[Steps]) -> int:
    number = 0
    for _ in range(length):
        number = await steps.add_one(number)
    return number

@job
def on_thread(length: int, steps: Injected[Steps]) -> int:
    number = 0
    for _ in range(length):
        number = steps.add_one_blocking(number)
    return number
"""


@DBOS.step()
async def add_one(number):
    return number + 1


@DBOS.step()
def add_one_blocking(number):
    return number + 1


@DBOS.workflow()
async def on_loop(length):
    number = 0
    for _ in range(length):
        number = await add_one(number)
    return number


@DBOS.workflow()
def on_thread(length):
    number = 0
    for _ in range(length):
        number = add_one_blocking(number)
    return number


async def steps_per_second(run, runs, length):
    """`run` starts so many runs of a length, and returns their results."""
    await run(runs, 2)
    began = time.perf_counter()
    results = await run(runs, length)
    elapsed = time.perf_counter() - began
    assert results == [length] * runs
    return runs * length / elapsed


async def with_handloom(url, name, runs, length):
    async with importlib.import_module("stepping.generated").App(url) as app:
        job = getattr(app.jobs, name)

        async def run(runs, length):
            handles = await job.enqueue_many([job.payload(length)] * runs)
            return [await handle.result() for handle in handles]

        worker = app.worker(concurrency=runs)
        working = asyncio.create_task(worker.run())
        try:
            return await steps_per_second(run, runs, length)
        finally:
            worker.stop()
            await working


async def with_dbos(url, name, runs, length):
    """Its runs start in this process, with no queue, and each has a thread and a connection."""

    async def run(runs, length):
        if name == "on_loop":
            handles = [await DBOS.start_workflow_async(on_loop, length) for _ in range(runs)]
            return [await handle.get_result() for handle in handles]
        return await asyncio.to_thread(run_on_threads, runs, length)

    def run_on_threads(runs, length):
        handles = [DBOS.start_workflow(on_thread, length) for _ in range(runs)]
        return [handle.get_result() for handle in handles]

    if url.startswith("sqlite"):
        # DBOS leaves SQLite its slower rollback journal. This one still syncs every commit.
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    room = runs + 8
    settings = {"sys_db_pool_size": room, "max_executor_threads": room, "log_level": "ERROR"}
    DBOS(config={"name": "stepping", "system_database_url": url, **settings})
    await asyncio.to_thread(DBOS.launch)
    try:
        return await steps_per_second(run, runs, length)
    finally:
        await asyncio.to_thread(DBOS.destroy)


def measure(cluster, contestant, *arguments):
    with empty_store(cluster) as url:
        return asyncio.run(contestant(url, *arguments))


def main(is_trial):
    """`--trial` only shows that it runs."""
    contestants = {
        "Handloom, async": (with_handloom, "on_loop"),
        "Handloom, sync": (with_handloom, "on_thread"),
        "DBOS, async": (with_dbos, "on_loop"),
        "DBOS, sync": (with_dbos, "on_thread"),
    }
    with generated_project("stepping", SOURCE), Cluster(durable=True) as postgres:
        for store, cluster in (("PostgreSQL", postgres), ("SQLite", None)):
            for runs, steps in LOADS.items():
                length = steps // 20 if is_trial else steps
                compare(
                    f"{store}: {runs} at once, of {length:,} steps each",
                    {
                        label: partial(measure, cluster, *how, runs, length)
                        for label, how in contestants.items()
                    },
                    unit="steps/s",
                    rounds=1 if is_trial else 3,
                )


if __name__ == "__main__":
    main("--trial" in sys.argv)
