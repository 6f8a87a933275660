from datetime import timedelta
from functools import partial

import pytest

from handloom._util.micros import micros
from handloom.declarations.policy import Backoff
from handloom.stores.engine.queries import composed, single
from handloom.stores.errors import StoreError
from handloom.stores.operations import endings, lifecycle
from handloom.stores.operations.inserting import insert
from handloom.stores.records import Failure, Retention, Settlement, WorkerProfile
from handloom.stores.session import Session
from handloom.worker.quarantine import SUSPECT_AFTER
from tests.stores.driver import ids, new_job

BOOM = Failure("ValueError", "boom", "Traceback...")


def outcomes(db, id):
    return [(attempt.number, attempt.outcome) for attempt in db.history(id)]


def test_every_attempt_is_kept(db, clock):
    id = db.add()
    worker = db.worker()
    [job] = worker.claim()
    clock.advance(2)
    worker.settle(job, "retried", failure=BOOM, delay=micros(10))
    assert db.run(lifecycle.outcomes, [id]) == {id: ("scheduled", None, "ValueError: boom")}
    clock.advance(10)
    [job] = worker.claim()
    assert outcomes(db, id) == [(1, "retried"), (2, "running")]
    worker.settle(job, "succeeded", result='"\\u0000"')

    assert db.run(lifecycle.outcomes, [id]) == {id: ("succeeded", '"\\u0000"', None)}
    first, second = db.history(id)
    assert (first.worker, first.finished_at - first.started_at) == (
        worker.session.id,
        timedelta(seconds=2),
    )
    assert (first.error, first.traceback) == ("ValueError: boom", "Traceback...")
    assert (second.number, second.outcome, second.worker) == (2, "succeeded", worker.session.id)


@pytest.mark.parametrize("verdict", ["snoozed", "released"])
def test_a_job_that_is_put_off_spends_no_attempt(db, verdict):
    db.add()
    worker = db.worker()
    [first] = worker.claim()
    worker.settle(first, verdict)
    [second] = worker.claim()
    assert (second.attempt, second.token != first.token) == (1, True)


def test_settling_twice_changes_nothing(db):
    db.add_many(2)
    worker = db.worker()
    good, bad = worker.claim()
    for _ in range(2):
        sent = worker.session.exchange([good], [Settlement(bad, "failed", failure=BOOM)], 0)
        assert sent.result().lost == []
    assert (outcomes(db, good.id), outcomes(db, bad.id)) == ([(1, "succeeded")], [(1, "failed")])


def test_a_dead_workers_jobs_come_back_unspent_when_its_lease_ends(db, clock):
    id = db.add()
    dead, other = db.worker(), db.worker()
    [job] = dead.claim()
    clock.advance(20)
    dead.renew(job)
    clock.advance(29)
    other.maintain()
    assert other.claim() == []
    clock.advance(1)
    other.maintain()
    assert [(job.id, job.attempt, job.losses) for job in other.claim()] == [(id, 1, 1)]
    assert outcomes(db, id) == [(1, "lost"), (1, "running")]


def test_a_late_result_is_ignored_and_leaves_nothing_behind(db, clock):
    id = db.add()
    frozen, other = db.worker(), db.worker()
    [late] = frozen.claim()
    clock.advance(31)
    other.maintain()
    other.claim()
    assert frozen.renew(late).lost == [id]
    assert frozen.succeed(late) == [id]
    assert frozen.settle(late, "succeeded", effects=[lambda: insert([new_job()])]) == [id]
    assert (db.get(id), db.count()) == ("running", 1)


def test_a_late_result_is_ignored_when_the_same_worker_has_the_job_again(db, clock):
    id = db.add()
    frozen = db.worker()
    [late] = frozen.claim()
    clock.advance(31)
    db.worker().maintain()
    db.add()
    _, fresh = frozen.claim()
    assert frozen.succeed(late, fresh) == [id]
    assert (db.get(id), db.get(fresh.id)) == ("running", "succeeded")


def test_only_a_job_that_was_singled_out_pays_for_a_crash(db, clock):
    culprit, bystander = db.add_many(2)
    for attempt in (1, 2):
        worker = db.worker(max_attempts=2)
        job, _ = worker.claim()
        assert (job.attempt, worker.session.single_out(job).result()) == (attempt, True)
        clock.advance(31)
        db.worker().maintain()
    assert not worker.session.single_out(job).result()
    assert (db.get(culprit), db.get(culprit, "error_type")) == ("failed", "WorkerLost")
    assert (db.get(bystander), db.get(bystander, "attempt")) == ("pending", 0)


@pytest.mark.parametrize(("verdict", "suspect"), [("snoozed", False), ("released", True)])
def test_a_job_that_ends_an_attempt_itself_is_no_longer_a_suspect(db, clock, verdict, suspect):
    db.add()
    for _ in range(SUSPECT_AFTER):
        db.worker().claim()
        clock.advance(31)
        db.worker().maintain()
    worker = db.worker()
    worker.settle(*worker.claim(), verdict)
    assert [job.losses >= SUSPECT_AFTER for job in worker.claim()] == [suspect]


def test_a_worker_that_leaves_hands_its_jobs_back_and_reports_its_work(db):
    db.add_many(3)
    worker = db.worker()
    done, failed, kept = worker.claim()
    worker.succeed(done)
    worker.renew()
    worker.settle(failed, "failed", failure=BOOM)
    worker.session.leave().result()
    assert db.query("SELECT id FROM handloom_workers") == []
    assert db.query("SELECT succeeded, failed, retried FROM handloom_throughput") == [(1, 1, 0)]
    assert [(job.id, job.attempt, job.losses) for job in db.worker().claim()] == [(kept.id, 1, 0)]


def test_a_renewal_that_comes_late_does_not_bring_back_a_worker_that_left(db):
    worker = db.worker()
    worker.renew()
    worker.session.leave().result()
    worker.renew()
    assert db.query("SELECT id FROM handloom_workers") == []


def test_an_effect_that_is_refused_fails_only_its_own_attempt(db):
    def broken():
        yield from insert([new_job("orphan")])
        yield from single(composed("SELECT * FROM no_such_table")())

    db.add_many(2)
    worker = db.worker(max_attempts=1)
    good, bad = worker.claim()
    settlements = [
        Settlement(good, "succeeded", effects=[lambda: insert([new_job("child")])]),
        Settlement(bad, "succeeded", effects=[broken]),
    ]
    worker.session.exchange([], settlements, 0).result()
    rows = db.query("SELECT name, state FROM handloom_jobs ORDER BY id")
    assert rows == [("job", "succeeded"), ("job", "failed"), ("child", "pending")]


@pytest.mark.parametrize(
    ("policy", "state", "wait"),
    [({"backoff": Backoff.fixed(90)}, "scheduled", 90), ({"no_retry_on": StoreError}, "failed", 0)],
)
def test_an_effect_that_is_refused_follows_the_jobs_own_policy(db, policy, state, wait):
    id = db.add()
    worker = db.worker(**policy)
    broken = partial(single, composed("SELECT * FROM no_such_table")())
    worker.settle(*worker.claim(), "succeeded", effects=[broken])
    assert (db.get(id), db.get(id, "run_at - created_at")) == (state, micros(wait))


def test_cancelling_ends_a_queued_job_and_asks_a_running_one_to_stop(db):
    done, running, queued = db.add_many(3)
    worker = db.worker()
    first, second = worker.claim(2)
    worker.succeed(first)
    assert db.run(lifecycle.cancel, [done, running, queued, "gone"]) == [running, queued]
    assert (db.get(running), db.get(queued), db.history(queued)) == ("running", "cancelled", [])
    assert worker.renew(first, second) == ([], [running])
    worker.settle(second, "retried", failure=BOOM)
    assert db.get(running) == "cancelled"


def test_a_failed_job_is_retried_with_fresh_attempts_and_its_history(db):
    failed, done = db.add_many(2)
    worker = db.worker()
    first, second = worker.claim()
    worker.settle(first, "failed", failure=BOOM)
    worker.succeed(second)
    assert db.run(lifecycle.retry, [failed, done]) == [failed]
    assert ids(worker.claim()) == [failed]
    assert outcomes(db, failed) == [(1, "failed"), (1, "running")]


def test_a_scheduled_job_can_be_run_now_but_not_deleted(db):
    id = db.add(delay=micros(60))
    assert (db.run(lifecycle.delete, [id]), db.run(lifecycle.run_now, [id])) == ([], [id])
    worker = db.worker()
    worker.settle(*worker.claim(), "failed", failure=BOOM)
    assert db.run(lifecycle.delete, [id]) == [id]
    assert (db.get(id), db.history(id)) == (None, [])


def test_successes_are_kept_a_day_and_the_rest_a_week(db, clock):
    done, failed, queued = db.add_many(3)
    worker = db.worker()
    first, second = worker.claim(2)
    worker.succeed(first)
    worker.settle(second, "failed", failure=BOOM)
    kept = []
    for step in ("23h", "1h", "5d23h", "1h"):
        clock.advance(step)
        worker.maintain()
        kept.append([id for id in (done, failed, queued) if db.get(id)])
    assert kept == [[done, failed, queued], [failed, queued], [failed, queued], [queued]]
    assert db.history(failed) == []


def test_jobs_that_fall_due_at_once_are_all_ranked_and_hold_up_no_other_chore(
    db, clock, monkeypatch
):
    monkeypatch.setattr("handloom.stores.operations.claiming._PROMOTED_AT_ONCE", 2)
    old = db.add(state="skipped")
    db.add_many(20, group_key="large", delay=1)
    small = db.add(group_key="small", delay=2)
    clock.advance(1)
    worker = db.worker()
    assert (worker.maintain(Retention(0, 0)), db.get(old)) == (True, None)
    while worker.maintain():
        pass
    assert small in ids(worker.claim(2))


def test_retention_removes_a_backlog_in_batches(db):
    db.add_many(2500, state="skipped")
    worker = db.worker()
    assert (worker.maintain(Retention(0, 0)), db.count()) == (True, 500)
    assert (worker.maintain(Retention(0, 0)), db.count()) == (False, 0)


def test_an_outcome_that_is_refused_to_a_supervisor_costs_no_other(db):
    db.add_many(2)
    worker = db.worker()
    good, bad = worker.claim()
    refused = Settlement(bad, "succeeded", effects=[lambda: single(composed("SELECT nothing")())])
    supervisor = Session(db.store, WorkerProfile(()), id=worker.session.id)
    supervisor.exchange([], [Settlement(good, "succeeded"), refused], 0).result()
    supervisor.leave().result()
    assert (db.get(good.id), db.get(bad.id)) == ("succeeded", "pending")


def test_the_ending_of_a_job_that_newer_code_has_renamed_is_left_to_that_code(db, clock):
    db.add()
    worker = db.worker()
    worker.claim()
    worker.session.leave(crashed=True).result()
    db.query("UPDATE handloom_jobs SET name = 'renamed'")
    assert db.run(endings.take, db.worker().session.served) == []

    clock.advance(timedelta(minutes=1))
    [ending] = db.run(endings.take, db.worker({"job": {}, "renamed": {}}).session.served)
    assert ending.job.name == "renamed"
