import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import psycopg
import pytest

from handloom._util.blocking import finish
from handloom.stores.errors import ForeignConnectionError, StoreBusyError, StoreUnavailableError
from handloom.stores.operations import common, graphs, inserting
from handloom.stores.records import Failure
from handloom.stores.store import Store
from tests.stores.driver import Driver, ids, new_job
from tests.support.relay import Relay


@pytest.fixture
def lossy(postgres_url):
    with Relay(postgres_url) as link, Driver(Store(link.url)) as db:
        db.store.migrate_sync()
        yield db, link
        assert link.drop_reply_to is None


def test_an_insert_whose_reply_was_lost_is_stored_once(lossy):
    db, link = lossy
    job = new_job()
    link.drop_reply_to = job.id.encode()
    assert (db.store.insert_sync([job]), db.count()) == ([job.id], 1)


def test_a_commit_whose_reply_was_lost_still_reports_its_duplicates(lossy):
    db, link = lossy
    existing = db.add(unique_key="k")
    jobs = [new_job(), new_job(unique_key="k")]
    link.drop_reply_to = b"COMMIT"
    assert (db.store.insert_sync(jobs), db.count()) == ([jobs[0].id, existing], 2)


@pytest.mark.parametrize("batch_id", [None, "batch"])
def test_a_graph_whose_reply_was_lost_is_stored_once(lossy, batch_id):
    db, link = lossy
    continuation = graphs.Addition([new_job(batch_id=batch_id)], parents=[db.add()])
    link.drop_reply_to = b"COMMIT"
    db.run(graphs.add, [continuation], batch_id)
    assert db.count() == 2


def test_a_claim_whose_reply_was_lost_strands_no_job(lossy):
    db, link = lossy
    added = db.add_many(4)
    worker = db.worker()
    held = worker.claim(1)
    link.drop_reply_to = b'[["job","default",'
    held += worker.claim(2) + worker.claim()
    assert [(job.id, job.attempt) for job in held] == [(id, 1) for id in added]


def test_a_store_waits_for_a_restart_and_gives_up_after_its_patience(private_cluster):
    url = private_cluster.create_database()
    with Driver(Store(f"{url}?patience=100")) as db, Driver(Store(f"{url}?patience=0")) as hasty:
        first, worker = hasty.add(), db.worker()
        [running] = worker.claim()
        private_cluster.stop(crash=True)
        with pytest.raises(StoreUnavailableError, match="PostgreSQL"):
            hasty.add()
        with ThreadPoolExecutor() as pool:
            adding = pool.submit(db.add)
            private_cluster.start()
            assert ids(worker.claim() or (adding.result() and worker.claim())) == [adding.result()]
        assert (worker.succeed(running), hasty.get(first)) == ([], "succeeded")


async def test_callers_who_wait_together_share_one_try_to_connect(sqlite_url, monkeypatch):
    store, all_are_waiting, tries = Store(sqlite_url), Event(), []

    def connect(create):
        tries.append(all_are_waiting.wait())
        raise StoreUnavailableError("timed out")

    monkeypatch.setattr(store.database, "connect", connect)
    reads = [asyncio.create_task(store.read(common.now)) for _ in range(20)]
    await asyncio.sleep(0)
    all_are_waiting.set()
    errors = await asyncio.gather(*reads, return_exceptions=True)
    assert {str(error) for error in errors} == {"timed out"}
    assert len(tries) <= 2  # the first caller's may have begun before the others came


def test_a_listener_whose_connection_drops_listens_again(cluster, postgres_url):
    listening = (
        "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN%%' AND state = 'idle'"
        " AND datname = %s"
    )
    name, woken = [postgres_url.rpartition("/")[2]], Event()
    with Driver(Store(postgres_url)) as db:
        unsubscribe = db.subscribe(woken.set)
        woken.wait()
        woken.clear()
        [pid] = cluster.execute(listening, name)
        cluster.execute("SELECT pg_terminate_backend(%s)", pid)
        woken.wait()
        woken.clear()
        db.add()
        assert woken.wait(60)
        unsubscribe()


def test_a_transaction_mode_pooler_works_and_keeps_nothing_of_ours(pgbouncer_url):
    with Driver(Store(pgbouncer_url)) as db, psycopg.connect(pgbouncer_url) as other:
        worker = db.worker(concurrency=5)
        for _ in range(3):
            other.execute("SELECT 1")  # holds a server connection, so that the store gets another
            db.add(), db.add_many(2, group_key="g"), db.add(unique_key="k")
            bad, *good = worker.claim()
            worker.renew(bad)
            worker.succeed(*good)
            worker.settle(bad, "failed", failure=Failure("E", "m"))
            assert other.execute("SHOW enable_seqscan").fetchone() == ("on",)
            assert other.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
            other.commit()
        assert (db.count(), worker.has_work()) == (12, False)


def test_a_worker_whose_clock_is_off_goes_by_the_servers(postgres_url, monkeypatch):
    with Driver(Store(postgres_url)) as db:
        db.add(), db.add(delay=300_000_000)
        [running] = db.worker().claim()
        time_ns = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: time_ns() + 600 * 10**9)
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
        monkeypatch.setattr("handloom._util.ids._last_millisecond", 0)
        hasty = db.worker()
        hasty.maintain()
        assert (hasty.claim(), db.get(running.id)) == ([], "running")


def visit(store, connection, jobs):
    """Insert on an application's psycopg connection."""
    finish(store.borrower.run(connection, inserting.insert(jobs), blocking=True, savepoint=False))


def test_a_duplicate_in_an_open_transaction_holds_back_only_its_job(postgres_url):
    with Driver(Store(postgres_url)) as db, psycopg.connect(postgres_url) as application:
        held, free = db.add(unique_key="k"), db.add("other")
        visit(db.store, application, [new_job(unique_key="k")])
        worker = db.worker({"job": {}, "other": {}})
        assert (ids(worker.claim(1)), worker.claim()) == ([free], [])
        assert db.add(unique_key="k") == held
        application.commit()
        assert ids(worker.claim()) == [held]


async def test_a_write_that_waits_for_a_lock_holds_up_no_other(postgres_url):
    with Driver(Store(f"{postgres_url}?patience=100")) as db:
        with psycopg.connect(postgres_url) as application:
            uncommitted, free = new_job(unique_key="k"), new_job()
            visit(db.store, application, [uncommitted])
            waiting = db.store.insert([new_job(unique_key="k")])
            assert await db.store.insert([free]) == [free.id]
            assert not waiting.done()
        assert await waiting == [uncommitted.id]


def test_the_applications_write_lock_ends_in_an_error_and_costs_no_lease(tmp_path, clock):
    with Driver(Store(f"sqlite:///{tmp_path}/jobs.db?patience=0.1", clock=clock)) as db:
        id = db.add()
        worker, other = db.worker(), db.worker()
        [job] = worker.claim()
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as application:
            application.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreBusyError, match="holds a write transaction"):
                db.add()
            clock.advance(60)
            assert (worker.renew(job), db.count()) == (([], []), 1)
        other.maintain()
        assert db.get(id) == "running"
        clock.advance(30)
        other.maintain()
        assert (db.get(id), list(tmp_path.glob("*lease*"))) == ("pending", [])


def test_an_idle_worker_takes_no_write_lock(tmp_path, clock):
    with Driver(Store(f"sqlite:///{tmp_path}/jobs.db?patience=0", clock=clock)) as db:
        db.add(delay=60_000_000)
        worker = db.worker()
        worker.claim(), worker.maintain()
        with closing(sqlite3.connect(tmp_path / "jobs.db")) as application:
            application.execute("BEGIN IMMEDIATE")
            assert (worker.claim(), worker.maintain(), worker.has_work()) == ([], False, False)


def test_an_applications_connection_is_recognised_after_a_restart(private_cluster):
    url, other = private_cluster.create_database(), private_cluster.create_database()
    with Driver(Store(url)) as db, Driver(Store(other)) as twin:
        twin.add()
        with psycopg.connect(url) as own:
            visit(db.store, own, [new_job()])
        private_cluster.restart()
        with psycopg.connect(url) as own, psycopg.connect(other) as foreign:
            visit(db.store, own, [new_job()])
            with pytest.raises(ForeignConnectionError):
                visit(db.store, foreign, [new_job()])
        assert (db.count(), twin.count()) == (2, 1)


def test_a_worker_vacuums_once_no_transaction_keeps_the_dead_rows(postgres_url):
    vacuums = "SELECT pg_stat_get_vacuum_count(CAST('handloom_jobs' AS regclass))"
    with Driver(Store(postgres_url)) as db:
        db.query("ALTER TABLE handloom_jobs SET (autovacuum_enabled = off)")
        with psycopg.connect(postgres_url) as report:
            report.execute("SELECT pg_current_xact_id()")
            db.add_many(21_000)
            worker = db.worker()
            worker.succeed(*worker.claim(21_000))
            db.query("SELECT pg_stat_force_next_flush()")
            for _ in range(5):
                worker.maintain()
                time.sleep(0.05)
            assert db.query(vacuums) == [(0,)]
        while db.query(vacuums) == [(0,)]:
            worker.maintain()
            time.sleep(0.05)
        assert db.query(vacuums) == [(1,)]
