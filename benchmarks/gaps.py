"""Where the time goes on the paths that miss their targets."""

import asyncio
import os
import secrets
import statistics
import time
import timeit
from functools import partial
from pathlib import Path

from benchmarks import dispatch, stores
from benchmarks.harness import compare, cpu_seconds, generated_project
from benchmarks.queues import PACKAGE, SOURCE, Handloom, Huey, PgQueuer, order
from benchmarks.workers import Workers
from tests.support.postgres import Cluster

CLIENTS = """SELECT pid FROM pg_stat_activity WHERE datname = current_database()
AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""


def direct_call():
    with dispatch.project() as (app, code):
        names = vars(code) | {"app": app}
        names["pipeline"] = app._wiring.registry.handler("find-user").pipeline

        def timed(statement):
            return lambda: timeit.timeit(statement, globals=names, number=100_000) * 10

        by_hand = (
            "tenant = Tenant(); inner = Authorize(tenant)\n"
            "user = FindUser(Users(Session()), tenant)\n"
            "Log().handle_sync(1, lambda request: inner.handle_sync(request, user.handle))"
        )
        steps = {
            "the whole call": timed("app.handlers.find_user(1)"),
            "a scope, the providers and the user's code": timed(
                "pipeline(app._wiring.new_scope(), 1, False)"
            ),
            "the user's code": timed(by_hand),
        }
        compare("A sync direct call", steps, unit="us")


def bytes_written():
    return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])


async def cost_of_enqueue(clock, scale, queue, count):
    before = clock()
    await stores.enqueue(queue, count)
    return (clock() - before) / count * scale


def sqlite_enqueue():
    for title, unit, clock, scale in [
        ("elapsed", "us", time.perf_counter, 1e6),
        ("processor time outside the kernel", "us", lambda: os.times().user, 1e6),
        ("written", "KB", bytes_written, 1e-3),
    ]:
        run = partial(stores.contestant, partial(cost_of_enqueue, clock, scale), 5000)
        sides = {"Handloom": run(Handloom, sync=True), "huey": run(Huey)}
        compare(f"One SQLite enqueue: {title}", sides, unit=unit)


def server_processes(queue):
    has_server = queue.url.startswith("postgres")
    return {pid for (pid,) in queue.database.execute(CLIENTS)} if has_server else set()


async def print_cost_of_drain(note, queue, count):
    await stores.fill(queue, count, note)
    queue.analyze()
    producers = server_processes(queue)
    with Workers(queue) as workers:
        elapsed = await stores.seconds_to_drain(queue, workers)
        server = server_processes(queue) - producers
        used = cpu_seconds(workers.processes[0].pid), sum(cpu_seconds(pid) for pid in server)
    print("".join(f"{seconds / count * 1e6:>10.1f}" for seconds in (elapsed, *used)))


def drains(cluster):
    print(f"\n{'Microseconds to drain a job':<46}{'elapsed':>10}{'worker':>10}{'server':>10}")
    sides = {
        "Handloom on PostgreSQL": (Handloom, cluster, {"concurrency": 100}),
        "pgqueuer": (PgQueuer, cluster, stores.TUNED_PGQUEUER),
        "Handloom on SQLite": (Handloom, None, {"concurrency": 100}),
    }
    for size, note in {"small": "a short note", "10 KB": secrets.token_urlsafe(7_500)}.items():
        for name, (kind, server, options) in sides.items():
            print(f"  {f'{name}, {size}':<44}", end="")
            stores.contestant(partial(print_cost_of_drain, note), 50_000, kind, server, **options)()


async def idle_enqueue(queue, count):
    """The part of `stores.wake_up` that passes before the job is committed."""
    waits = []
    with Workers(queue):
        for _ in range(count):
            payload = queue.payload(order())
            await asyncio.sleep(0.025)
            start = time.perf_counter()
            await queue.enqueue(payload)
            waits.append(time.perf_counter() - start)
    return statistics.median(waits) * 1000


def postgres_wake_up(cluster):
    steps = {
        "enqueue to start": stores.contestant(stores.wake_up, 50, Handloom, cluster),
        "the enqueue alone": stores.contestant(idle_enqueue, 50, Handloom, cluster),
    }
    compare("An idle PostgreSQL", steps, unit="ms")


def main():
    direct_call()
    with generated_project(PACKAGE, SOURCE), Cluster(durable=True) as cluster:
        sqlite_enqueue()
        drains(cluster)
        postgres_wake_up(cluster)


if __name__ == "__main__":
    main()
