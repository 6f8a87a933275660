"""A worker's routine must not read the jobs that it cannot run. This counts work, not time."""

from contextlib import contextmanager

import pytest

from handloom._util.micros import micros
from handloom.declarations.policy import Queue
from handloom.stores.operations import lifecycle
from tests.stores.driver import ids

BALLAST = 3000
JOBS = {
    "job": {},
    "single": {"concurrency": 1},
    "exclusive": {"exclusive": True},
    "paused": {"queue": Queue("paused")},
}


@contextmanager
def effort(db):
    """Count SQLite's instructions, or the rows and index entries that PostgreSQL reads."""
    counted = [0]
    if db.store.dialect.name == "sqlite":
        connection = db.store.executor._connection._db
        connection.set_progress_handler(lambda: counted.append(counted.pop() + 1), 1)
        yield counted
        connection.set_progress_handler(None, 1)
        return

    def read_so_far():
        db.query("SELECT pg_stat_force_next_flush()")
        [(total,)] = db.query(
            "SELECT sum(pg_stat_get_tuples_returned(oid)) FROM pg_class"
            " WHERE relname LIKE 'handloom_jobs%'"
        )
        return total

    before = read_so_far()
    yield counted
    counted[0] = read_so_far() - before


def routine(db):
    """Start a worker, and have it run two jobs and do its chores."""
    added = [db.add(), db.add(group_key="acme")]
    with effort(db) as counted:
        worker = db.worker(JOBS)
        worker.maintain()
        plain, grouped = jobs = worker.claim(10)
        worker.succeed(plain)
        worker.settle(grouped, "succeeded", result="1")
        worker.has_work()
    assert ids(jobs) == added
    return counted[0]


def add_ballast(db, count):
    db.add_many(count, state="skipped")
    db.add_many(count, state="skipped", linked=True)
    db.add_many(count, state="waiting")
    db.add_many(count, delay=micros(3600))
    db.add_many(count, "unknown", group_key="acme")
    db.add_many(count, "paused", queue="paused")
    db.add_many(count, "single")
    db.add_many(count, "exclusive", instance="eu")
    db.add_many(count, "job", queue="old")
    db.query("UPDATE handloom_jobs SET refused_by = 'v1 ' WHERE queue = 'old'")


@pytest.mark.parametrize("analyzed", [False, True])
def test_finished_future_and_unclaimable_jobs_cost_a_worker_nothing(db, analyzed):
    db.run(lifecycle.pause_queue, "paused")
    add_ballast(db, 5)
    db.worker(JOBS).claim()
    # Often enough for PostgreSQL to settle on its plans while the table is small.
    small = [routine(db) for _ in range(6)][-1]
    add_ballast(db, BALLAST)
    if db.store.dialect.name == "postgres":
        routine(db)  # It meets the entries that the ballast's UPDATE left behind, once.
    if analyzed:
        db.query("ANALYZE")
    assert routine(db) < 2 * small
