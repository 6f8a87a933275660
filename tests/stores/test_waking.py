"""Workers hear of a job after its commit, and never from inside it."""

from contextlib import closing, contextmanager
from threading import Event

import psycopg
import pytest

from handloom._util.blocking import finish
from handloom.stores.backends.postgres import listener
from handloom.stores.backends.postgres.announcer import PostgresAnnouncer
from handloom.stores.store import Store
from tests.stores.driver import Driver, new_job


@contextmanager
def hears_of_a_job(url):
    """Give an event that is set by a wake-up at which the store has a job."""
    listening, found = Event(), Event()
    with Driver(Store(url)) as db:
        db.store.migrate_sync()
        unsubscribe = db.subscribe(lambda: (found if db.count() else listening).set())
        listening.wait()
        yield found
        unsubscribe()


def enqueue(db, connection):
    finish(db.store.borrower.insert(connection, [new_job()], blocking=True))


def test_any_listener_is_notified_after_the_commit_and_not_by_it(postgres_url):
    with (
        Driver(Store(postgres_url)) as db,
        psycopg.connect(postgres_url) as application,
        psycopg.connect(postgres_url, autocommit=True) as plain,
    ):
        db.store.migrate_sync()
        plain.execute("LISTEN handloom")
        enqueue(db, application)
        application.commit()
        senders = []
        for notice in plain.notifies(timeout=30):
            senders.append(notice.pid)
            if not notice.payload:
                break
        assert (notice.payload, application.info.backend_pid in senders) == ("", False)


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
def test_a_worker_is_woken_although_the_producer_dies_at_its_commit(route, request, monkeypatch):
    url = request.getfixturevalue(route)
    monkeypatch.setattr(PostgresAnnouncer, "watch", lambda *_: None)
    monkeypatch.setattr(listener, "_HEARTBEAT", 600)
    monkeypatch.setattr(listener, "LOOKOUT", 600)
    with hears_of_a_job(url) as found, Driver(Store(url)) as db:
        with closing(psycopg.connect(url)) as application:
            enqueue(db, application)
            application.commit()
        assert found.wait(30)


def test_a_worker_listens_on_the_connection_of_its_lease(postgres_url):
    woken = Event()
    with Driver(Store(postgres_url)) as db:
        worker = db.worker()
        unsubscribe = worker.session.subscribe(woken.set)
        woken.wait()
        woken.clear()
        db.add()
        worker.renew(*worker.claim())
        assert woken.wait(30)
        connections = db.query(
            "SELECT count(*) FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'handloom'"
        )
        unsubscribe()
    assert connections == [(2,)]
