"""One bad thing stops only itself, and an outage is not a death."""

import json

import psycopg
import pytest

from handloom._util.blocking import finish
from handloom.stores.operations import graphs, job_data, lifecycle, retention
from handloom.stores.pieces import Chore
from handloom.stores.records import Failure, Retention, Settlement
from handloom.stores.store import Store
from handloom.worker.outbox import MOST_CHARACTERS, first_batch
from tests.stores.driver import Driver, ids, new_job
from tests.stores.test_outages import visit


@pytest.fixture
def shared(postgres_url, clock):
    """A store, and an application's connection to its database."""
    with Driver(Store(postgres_url, clock=clock)) as db, psycopg.connect(postgres_url) as caller:
        yield db, caller


def lock(caller, id):
    caller.execute("SELECT FROM handloom_jobs WHERE id = %s FOR UPDATE", [id])


def test_a_locked_job_defers_only_its_own_outcome(shared):
    db, caller = shared
    added = db.add_many(303)
    worker = db.worker()
    done = worker.claim(300)
    lock(caller, added[7])
    reply = worker.session.exchange_sync(done, [], 10)
    assert (ids(reply.jobs), [each.job.id for each in reply.deferred]) == (added[300:], [added[7]])
    assert (db.get(added[7]), db.get(added[8])) == ("running", "succeeded")
    caller.rollback()
    assert worker.session.exchange([], reply.deferred, 0).result().deferred == []
    assert db.get(added[7]) == "succeeded"


def test_a_locked_row_that_an_outcome_writes_defers_only_that_outcome(shared):
    db, caller = shared
    db.add_many(2)
    db.run(job_data.save, "job", None, "{}")
    worker = db.worker()
    saves, plain = worker.claim()
    caller.execute("SELECT FROM handloom_job_data FOR UPDATE")
    blocked = Settlement(saves, "succeeded", effects=[lambda: job_data.save("job", None, "[]")])
    assert worker.session.exchange_sync([plain], [blocked], 0).deferred == [blocked]
    assert (db.get(saves.id), db.get(plain.id)) == ("running", "succeeded")


def test_a_locked_job_of_a_dead_worker_holds_back_no_other(shared, clock):
    db, caller = shared
    locked, free = db.add_many(2)
    db.worker().claim()
    lock(caller, locked)
    clock.advance(31)
    other = db.worker()
    other.maintain()
    assert ids(other.claim()) == [free]
    caller.rollback()
    other.maintain()
    assert ids(other.claim()) == [locked]


def test_an_outcome_that_the_database_refuses_is_escaped_or_fails_by_itself(shared):
    db, _ = shared
    db.add_many(4)
    db.query(
        "ALTER TABLE handloom_jobs ADD CHECK (concat(result, error) ~ '^[ -~]*$' AND result <> '0')"
    )
    worker = db.worker(max_attempts=1)
    good, euro, error, bad = worker.claim()
    outcomes = [
        Settlement(euro, "succeeded", result='"5 € 🧵"'),
        Settlement(error, "failed", failure=Failure("ValueError", "5 €")),
        Settlement(bad, "succeeded", result="0"),
    ]
    assert worker.session.exchange_sync([good], outcomes, 0).deferred == []
    assert (db.get(good.id), json.loads(db.get(euro.id, "result"))) == ("succeeded", "5 € 🧵")
    assert db.get(error.id, "error") == r"ValueError: 5 \u20ac"
    assert (db.get(bad.id), db.get(bad.id, "error_type")) == ("failed", "StoreError")


@pytest.mark.parametrize(
    ("size", "sent"), [(10, 5), (MOST_CHARACTERS // 2, 2), (2 * MOST_CHARACTERS, 1)]
)
def test_large_results_are_sent_a_few_at_a_time(size, sent):
    assert len(first_batch([Settlement(None, "succeeded", result="1" * size)] * 5)) == sent


def test_a_chore_that_fails_is_logged_and_stops_no_other(db, clock, monkeypatch, caplog):
    old, due = db.add(state="skipped"), db.add(delay=1)
    monkeypatch.setattr("handloom.stores.operations.leases.reap", lambda *_: 1 / 0)
    clock.advance(1)
    db.worker().maintain(Retention(0, 0))
    assert (db.get(old), db.get(due)) == (None, "pending")
    assert "Could not take over from dead workers" in caplog.text


def test_a_large_graph_is_removed_in_pieces(db):
    db.run(graphs.add, [graphs.Addition([new_job(batch_id="b") for _ in range(35)])], "b")
    worker = db.worker()
    worker.succeed(*worker.claim())
    left = [35]
    while db.run(retention.Pruner().prune, Retention(0, 0), 10):
        left.append(db.count())
    assert max(before - after for before, after in zip(left, [*left[1:], 0], strict=True)) <= 10
    for table in ("jobs", "nodes", "edges", "graphs", "batches"):
        assert db.query(f"SELECT count(*) FROM handloom_{table}") == [(0,)]


def test_a_slow_chore_takes_smaller_pieces_so_that_claims_wait_less(monkeypatch):
    now, sizes = [0], []
    monkeypatch.setattr("handloom.stores.pieces.monotonic", lambda: now[0])

    def piece(size):
        sizes.append(size)
        now[0] += size / 1500
        return True

    chore = Chore("remove old jobs")
    for _ in range(5):
        chore.do(piece)
    assert sizes == [2000, 1000, 500, 250, 250]


def test_a_steady_flow_of_loose_edges_does_not_starve_retention(shared):
    db, _ = shared
    old, continuation = db.add(state="skipped"), graphs.Addition([new_job()], [db.add()])
    db.run(lambda: graphs.add([continuation], may_lock=False))
    assert (db.worker().maintain(Retention(0, 0)), db.get(old)) == (True, None)


@pytest.fixture
def pass_time(postgres_url, monkeypatch):
    """A store on the server's clock, and a way to let seconds pass for it and its workers.

    Real seconds pass for the server too, so the test's are many and an outage takes a long silence.
    """
    now = [0.0]
    monkeypatch.setattr("handloom.stores.contact._LONGEST_SILENCE", 250)
    monkeypatch.setattr("handloom.stores.contact.monotonic", lambda: now[0])
    with Driver(Store(postgres_url)) as db:

        def advance(seconds):
            now[0] += seconds
            db.query(
                "UPDATE handloom_workers SET seen_at = seen_at - :by,"
                " expires_at = expires_at - :by, missed_since = missed_since - :by",
                by=seconds * 1_000_000,
            )

        yield db, advance


@pytest.mark.parametrize("reaper", ["saw the outage", "is new", "is new each time"])
def test_time_that_the_store_was_away_counts_against_nobody(pass_time, reaper):
    db, advance = pass_time
    id = db.add()
    db.worker(lease=600).claim()
    first_back = db.worker(lease=3000)
    if reaper == "saw the outage":
        first_back.maintain()
    advance(6000)
    states = []
    for _ in range(4):
        (db.worker(lease=3000) if reaper == "is new each time" else first_back).maintain()
        states.append(db.get(id))
        advance(200)
    assert states == ["running", "running", "running", "pending"]


def test_a_worker_that_died_while_the_clock_ran_ahead_loses_its_jobs(db, clock):
    id = db.add()
    db.worker().claim()
    db.query("UPDATE handloom_workers SET seen_at = 2 * seen_at, expires_at = expires_at + seen_at")
    other, states = db.worker(), []
    for _ in range(2):
        other.maintain()
        states.append(db.get(id))
        clock.advance(30)
    assert states == ["running", "pending"]


def test_a_due_job_that_a_caller_holds_back_makes_no_worker_spin(shared, clock):
    db, caller = shared
    held = db.add(unique_key="k", delay=1)
    visit(db.store, caller, [new_job(unique_key="k")])
    clock.advance(1)
    worker = db.worker()
    assert (worker.exchange().retry_in > 0, worker.maintain()) == (True, False)
    caller.commit()
    assert ids(worker.claim()) == [held]


def test_new_unique_keys_abort_no_serializable_transaction(shared, postgres_url):
    db, one = shared
    db.add(unique_key="old")
    with psycopg.connect(postgres_url) as two:
        one.isolation_level = two.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        for key, caller in enumerate([one, two, one, two]):
            visit(db.store, caller, [new_job(unique_key=str(key))])
        one.commit()
    assert db.query("SELECT count(unique_key) FROM handloom_jobs") == [(5,)]


def test_retention_keeps_a_parent_until_the_callers_child_has_seen_it(shared, clock):
    db, caller = shared
    parent, child, worker = db.add(), new_job(), db.worker()
    add = graphs.add([graphs.Addition([child], [parent])], may_lock=False)
    finish(db.store.borrower.run(caller, add, blocking=True))
    worker.succeed(*worker.claim())
    clock.advance(600)
    worker.maintain(Retention(0, 0))
    caller.commit()
    db.run(retention.Pruner().prune, Retention(0, 0), 10)
    worker.maintain()
    assert ids(worker.claim()) == [child.id]


def test_a_linked_job_that_a_caller_cancels_holds_up_no_graph_and_stays_cancelled(shared):
    db, caller = shared
    first, second, third, worker = new_job(), new_job(), new_job(), db.worker()
    chain = [([first], []), ([second], [first.id]), ([third], [second.id])]
    db.run(graphs.add, [graphs.Addition(*link) for link in chain])
    [running] = worker.claim()
    finish(db.store.borrower.run(caller, lifecycle.cancel([second.id], may_lock=False), True))
    db.run(graphs.add, [graphs.Addition([new_job("other")], [first.id])])
    caller.commit()
    worker.succeed(running)
    worker.maintain()
    assert (db.get(second.id), db.get(third.id)) == ("cancelled", "skipped")
