"""Beside a long transaction, which keeps every dead row. This counts work, not time."""

import random

import psycopg
import pytest

from handloom._util.micros import micros
from handloom.stores.operations import graphs, lifecycle
from handloom.stores.records import Retention
from handloom.stores.store import Store
from tests.stores.driver import Driver, ids, new_job
from tests.stores.test_outages import visit
from tests.stores.test_scale import effort


@pytest.fixture
def db(postgres_url, clock, monkeypatch):
    monkeypatch.setattr("handloom.stores.operations.cursors.monotonic", lambda: 0)
    with Driver(Store(postgres_url, clock=clock)) as db, psycopg.connect(postgres_url) as report:
        db.store.migrate_sync()
        report.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        report.execute("SELECT count(*) FROM handloom_jobs")
        yield db


def churn(db, worker, clock, count, **options):
    db.add_many(count, **options)
    db.add_many(count // 2, delay=1, **options)
    clock.advance(1)
    while jobs := worker.claim(1000):
        worker.succeed(*jobs)
    db.query("SELECT pg_stat_force_next_flush()")
    worker.maintain()


@pytest.mark.parametrize("options", [{}, {"group_key": "acme"}], ids=["plain", "ranked"])
def test_a_workers_routine_reads_no_more_after_many_more_jobs(db, clock, options):
    worker, keep, costs = db.worker(lease=10_000), Retention(100, 100), []
    for count in (800, 2000):
        churn(db, worker, clock, count, **options)
        clock.advance(101)
        for _ in range(3):  # Retention removes them all, but for one that has just finished.
            db.add(**options)
            worker.succeed(*worker.claim())
            while worker.maintain(keep):
                pass
            clock.advance(61)
        added = [db.add(**options), db.add(delay=1, **options)]
        clock.advance(1)
        with effort(db) as counted:
            assert worker.has_work()
            jobs = worker.claim(10)
            assert ids(jobs) == added
            worker.succeed(*jobs)
            assert worker.claim(10) == []
            worker.maintain(keep)
        costs += counted
    assert costs[1] <= costs[0] + 10 < 150


def test_a_backlog_is_drained_at_a_steady_cost(db, clock):
    worker = db.worker()
    churn(db, worker, clock, 1000)
    db.add_many(2000)
    costs = []
    for _ in range(20):
        with effort(db) as counted:
            worker.succeed(*worker.claim(100))
        costs += counted
    assert costs[-1] <= costs[2] + 50


def test_the_next_claim_finds_a_job_however_it_came_to_be_due(db, postgres_url, clock):
    """Another worker changes jobs at random, and none may stay hidden behind a cursor."""
    rng, worker, other = random.Random(21), db.worker(lease=10_000), db.worker(lease=10_000)
    churn(db, worker, clock, 1000)
    held, known = [], [db.add()]

    def options():
        time = rng.choice([{}, {"run_at": 1}, {"delay": micros(2)}])
        return time | rng.choice([{}, {}, {"priority": 1}, {"queue": "other"}])

    def settle():
        verdict = rng.choice(["released", "retried", "failed", "succeeded"])
        if held:
            other.settle(held.pop(0), verdict, delay=rng.choice([0, micros(1)]))

    with psycopg.connect(postgres_url) as caller:
        changes = [
            lambda: known.append(db.add(**options())),
            lambda: visit(db.store, caller, [new_job(**options())]),
            lambda: db.run(graphs.add, [graphs.Addition([new_job()], known[-1:])]),
            lambda: held.extend(other.claim(2)),
            lambda: db.run(rng.choice([lifecycle.retry, lifecycle.run_now]), known[-5:]),
            lambda: clock.advance(1),
            caller.commit,
            settle,
            settle,
        ]
        due = "state = 'pending' OR (state = 'scheduled' AND run_at <= :now)"
        for _ in range(40):
            for change in rng.choices(changes, k=5):
                change()
            expected = db.query(f"SELECT id FROM handloom_jobs WHERE {due}")
            jobs = worker.claim()
            assert sorted(ids(jobs)) == sorted(id for (id,) in expected)
            worker.succeed(*jobs)


def test_a_job_that_was_queued_by_hand_is_found_in_the_end(db, clock, monkeypatch):
    id, worker = db.add(state="waiting"), db.worker()
    churn(db, worker, clock, 1000)
    db.query("UPDATE handloom_jobs SET state = 'pending' WHERE id = :id", id=id)
    monkeypatch.setattr("handloom.stores.operations.cursors.monotonic", lambda: 1)
    assert ids(worker.claim()) == [id]


@pytest.mark.parametrize("count", [9, 100])
def test_a_bulk_insert_behind_a_cursor_is_found_whole(db, clock, count):
    worker = db.worker()
    churn(db, worker, clock, 1000)
    *added, last = db.add_many(count, run_at=1)
    db.run(lifecycle.cancel, [last])
    assert ids(worker.claim(200)) == added
