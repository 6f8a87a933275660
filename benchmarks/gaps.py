"""Where the time goes on the paths that miss their targets."""

import importlib
import sqlite3
import statistics
import tempfile
import time
import timeit
from pathlib import Path

import psycopg

from benchmarks import dispatch, queues
from benchmarks.harness import compare, generated_project, seconds
from tests.support.postgres import Cluster


def direct_call():
    behaviors = ["calls.jobs.Log", "calls.jobs.Authorize"]
    with generated_project("calls", dispatch.SOURCE, behaviors=behaviors):
        app = importlib.import_module("calls.generated").App()
        names = vars(importlib.import_module("calls.jobs")) | {"app": app}
        names["pipeline"] = app.registry.handler("find-user").pipeline

        def timed(code):
            return lambda: timeit.timeit(code, globals=names, number=100_000) * 10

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


def sqlite_enqueue(App, payload):
    with tempfile.TemporaryDirectory() as folder, App(f"sqlite:///{folder}/jobs.db") as app:
        bare = sqlite3.connect(f"{folder}/bare.db", isolation_level=None)
        bare.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (x)")

        def each(work):
            return lambda: seconds(lambda: [work() for _ in range(2000)]) * 500

        steps = {
            "enqueue_sync": each(lambda: app.jobs.plain.enqueue_sync(payload)),
            "a bare durable insert": each(lambda: bare.execute("INSERT INTO t VALUES (1)")),
        }
        compare("One SQLite enqueue", steps, unit="us")


def sqlite_writes(App, payloads):
    def written():
        return int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0])

    def drain(payload):
        with tempfile.TemporaryDirectory() as folder, App(f"sqlite:///{folder}/jobs.db") as app:
            app.jobs.plain.enqueue_many_sync([payload] * 5000)
            before = written()
            app.worker().drain_sync()
            return (written() - before) / 5000 / 1000

    drains = {name: lambda each=each: drain(each) for name, each in payloads.items()}
    compare("Written to drain one job from SQLite", drains, unit="KB", rounds=1)


def postgres_commit(url):
    """The median milliseconds of one bare durable commit on an idle server."""
    waits = []
    with psycopg.connect(url, autocommit=True) as bare:
        bare.execute("CREATE TABLE IF NOT EXISTS t (x int)")
        for _ in range(50):
            time.sleep(0.02)
            start = time.perf_counter()
            bare.execute("INSERT INTO t VALUES (1)")
            waits.append(time.perf_counter() - start)
    return statistics.median(waits) * 1000


def main():
    direct_call()
    with generated_project(queues.PACKAGE, queues.SOURCE):
        App = importlib.import_module(f"{queues.PACKAGE}.generated").App
        Order = importlib.import_module(f"{queues.PACKAGE}.jobs").Order
        small, large = Order(**queues.order()), Order(**queues.order("x" * 10_000))
        sqlite_enqueue(App, small)
        sqlite_writes(App, {"a small payload": small, "a 10 KB payload": large})
    with Cluster(durable=True) as cluster:
        url = cluster.create_database()
        commit = {"one bare durable commit": lambda: postgres_commit(url)}
        compare("An idle PostgreSQL", commit, unit="ms", rounds=3)


if __name__ == "__main__":
    main()
