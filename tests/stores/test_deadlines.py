"""No call waits for ever on a connection that has gone mute, and long work still finishes."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from handloom.stores.backends.postgres import listener, wire
from handloom.stores.engine import executor
from handloom.stores.errors import StoreUnavailableError
from handloom.stores.operations import inserting
from handloom.stores.store import Store
from tests.stores.driver import Driver, new_job
from tests.support.relay import Relay


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(wire, "_LONGEST_QUIET", 0.1)
    monkeypatch.setattr(listener, "_HEARTBEAT", 0.1)
    monkeypatch.setattr(executor, "_CLOSE_WAIT", 0.1)


@pytest.fixture
def relay(postgres_url):
    with Relay(postgres_url) as relay:
        yield relay


def test_a_write_and_a_listener_reconnect_when_their_connections_go_mute(relay):
    woken = Event()
    with Driver(Store(relay.url)) as db:
        db.add()
        unsubscribe = db.subscribe(woken.set)
        woken.wait()
        relay.mute()
        db.add()
        woken.clear()
        db.add()
        assert (woken.wait(30), db.count()) == (True, 3)
        unsubscribe()


async def test_a_write_gives_up_after_its_patience_and_closing_does_not_wait_for_it(
    relay, monkeypatch
):
    def is_ready_after_closing(*args, **options):
        is_waiting.set()
        assert has_closed.wait(30)
        return is_ready(*args, **options)

    is_waiting, has_closed, is_ready = Event(), Event(), wire.is_ready
    store = Store(f"{relay.url}?patience=2")
    await store.insert([new_job()])
    relay.mute(new_too=True)
    monkeypatch.setattr(wire, "is_ready", is_ready_after_closing)
    writing = store.insert([new_job()])
    assert is_waiting.wait(30)
    behind = store.insert([new_job()])
    await store.aclose()
    assert not writing.done()
    has_closed.set()
    with pytest.raises(StoreUnavailableError, match=r"no answer.*may or may not"):
        await writing
    with pytest.raises(StoreUnavailableError, match=r"no answer in \d+ s$"):
        await behind


def test_a_transaction_that_went_mute_keeps_no_lock_from_the_next_try(relay):
    def insert_then_mute():
        yield from inserting.insert([job])
        if tries.pop():
            relay.mute()

    job, tries = new_job(), [False, True]
    with Driver(Store(f"{relay.url}?patience=5")) as db:
        db.run(insert_then_mute)
        assert db.count() == 1


def test_ctrl_c_ends_a_blocking_write_and_leaves_the_store_usable(relay, monkeypatch):
    def press_ctrl_c(*_, **__):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)

    with Driver(Store(f"{relay.url}?patience=0")) as db:
        db.add()
        relay.mute()
        monkeypatch.setattr(wire, "is_ready", press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            db.add()
        db.add()
        assert db.count() == 2


def test_a_statement_may_outlast_the_patience_while_the_server_works(postgres_url, pgbouncer_url):
    def sleep(url):
        with Driver(Store(f"{url}patience=0")) as db:
            began = time.monotonic()
            db.query("SELECT CAST(pg_sleep(2.2) AS text)")
            return time.monotonic() - began

    with Driver(Store(postgres_url)) as db, ThreadPoolExecutor() as pool:
        db.query("CREATE ROLE assumed IN ROLE pg_read_all_data")
        urls = [f"{postgres_url}?options=-crole%3Dassumed&", f"{pgbouncer_url}?"]
        assert min(pool.map(sleep, urls)) > wire.SHORTEST_WAIT
