"""Where the time goes on the paths that miss their targets."""

import asyncio
import importlib
import secrets
import statistics
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import attrs

from benchmarks import dispatch, queues, stores
from benchmarks.harness import compare, generated_project, seconds
from tests.support.postgres import Cluster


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
                "pipeline(app.scope_class(app, {}), 1, False)"
            ),
            "the user's code": timed(by_hand),
        }
        compare("A sync direct call", steps, unit="us")


def sqlite_enqueue(App, order):
    def written():
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    def micros(work):
        return seconds(lambda: [work() for _ in range(2000)]) * 500

    def kilobytes(work):
        before = written()
        micros(work)
        return (written() - before) / 2000 / 1000

    with (
        tempfile.TemporaryDirectory() as folder,
        App(f"sqlite:///{folder}/jobs.db") as on_disk,
        App("memory://") as in_memory,
    ):
        peer = queues.durable_huey(folder)
        task, fields = peer.task(name="job")(lambda order: None), attrs.asdict(order)
        steps = {
            "Handloom": lambda: on_disk.jobs.plain.enqueue_sync(order),
            "Handloom, with no disk": lambda: in_memory.jobs.plain.enqueue_sync(order),
            "huey": lambda: task(fields),
        }
        for measure, unit in ((micros, "us"), (kilobytes, "KB")):
            timed = {name: partial(measure, work) for name, work in steps.items()}
            compare("One SQLite enqueue", timed, unit=unit)


def postgres_drain(App, cluster, orders):
    def drain(order, clock):
        with App(cluster.create_database()) as app:
            app.jobs.plain.enqueue_many_sync([order] * 10_000)
            start = clock()
            app.worker(concurrency=100).drain_sync()
            return (clock() - start) * 100

    clocks = {"elapsed": time.perf_counter, "the worker's processor time": time.process_time}
    steps = {
        f"{size}, {kind}": partial(drain, order, clock)
        for size, order in orders.items()
        for kind, clock in clocks.items()
    }
    compare("Draining one job from PostgreSQL", steps, unit="us")


async def idle_enqueue(queue, count):
    """The part of `stores.wake_up` that passes before the job is committed."""
    waits = []
    with stores.worker_process(queue):
        for _ in range(count):
            payload = queue.payload(queues.order())
            await asyncio.sleep(0.025)
            start = time.perf_counter()
            await queue.enqueue(payload)
            waits.append(time.perf_counter() - start)
    return statistics.median(waits) * 1000


def postgres_wake_up(cluster):
    steps = {
        "enqueue to start": stores.contestant(stores.wake_up, 50, queues.Handloom, cluster),
        "the enqueue alone": stores.contestant(idle_enqueue, 50, queues.Handloom, cluster),
    }
    compare("An idle PostgreSQL", steps, unit="ms")


def main():
    direct_call()
    with generated_project(queues.PACKAGE, queues.SOURCE), Cluster(durable=True) as cluster:
        App = importlib.import_module(f"{queues.PACKAGE}.generated").App
        Order = importlib.import_module(f"{queues.PACKAGE}.jobs").Order
        small, large = Order(**queues.order()), Order(**queues.order(secrets.token_urlsafe(7_500)))
        sqlite_enqueue(App, small)
        postgres_drain(App, cluster, {"small": small, "10 KB": large})
        postgres_wake_up(cluster)


if __name__ == "__main__":
    main()
