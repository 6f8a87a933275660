import asyncio
import uuid

import pytest

from handloom._util.ids import new_id, new_ids
from handloom._util.micros import from_datetime, micros
from handloom.stores.errors import StoreError
from handloom.stores.operations import lifecycle
from handloom.stores.records import Failure
from tests.stores.driver import ids, new_job

AWKWARD = '{"text":"é\\u0000\\u001f \\"quoted\\" \\\\ 100% :now $1 ?1 \'; 🧵","n":1.10}'


def test_ids_are_uuids_that_sort_in_the_order_they_were_made():
    made = [new_id(), *new_ids(1000), new_id()]
    assert made == sorted(set(made))
    assert {uuid.UUID(id).version for id in made} == {7}


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("options", [{}, {"priority": 1}])
@pytest.mark.parametrize("payload", [AWKWARD, None, "null"])
def test_stored_text_arrives_unchanged(db, count, options, payload):
    db.add_many(count, payload=payload, context=AWKWARD, **options)
    claimed = db.worker().claim()
    assert [(job.payload, job.context) for job in claimed] == [(payload, AWKWARD)] * count


def test_every_field_reaches_the_worker(db, clock):
    now = from_datetime(clock.now())
    fields = {
        "queue": "mail", "contract": "c1", "run_at": now - 5, "priority": -3, "group_key": "acme",
        "data": '{"a":1}', "instance": "eu", "trigger_name": "nightly", "tick_at": 7,
        "batch_id": new_id(), "trace": "{}",
    }  # fmt: skip
    id = db.add(**fields)
    [job] = db.worker().claim()
    assert {name: getattr(job, name) for name in fields} == fields
    assert (job.id, job.attempt, job.created_at, job.configured) == (id, 1, now, False)


def test_a_write_of_many_statements_is_atomic(db):
    jobs = [new_job() for _ in range(5001)]
    with pytest.raises(StoreError):
        db.store.insert_sync([*jobs, jobs[0]])
    assert db.count() == 0


async def test_a_bad_insert_fails_alone_among_concurrent_ones(db):
    taken = new_job()
    await db.store.insert([taken])
    jobs = [new_job() for _ in range(20)]
    jobs[7] = taken
    results = await asyncio.gather(*(db.store.insert([j]) for j in jobs), return_exceptions=True)
    assert isinstance(results.pop(7), StoreError)
    assert results == [[job.id] for job in jobs if job is not taken]
    assert db.count() == 20


def test_a_job_can_be_stored_as_skipped_or_waiting(db):
    skipped, waiting = db.add(state="skipped", error="overlap"), db.add(state="waiting")
    assert db.worker().claim() == []
    assert db.run(lifecycle.outcomes, [skipped, waiting, "gone"]) == {
        skipped: ("skipped", None, "overlap"),
        waiting: ("waiting", None, None),
    }


def test_a_duplicate_of_a_job_that_has_not_started_is_that_job(db):
    first = db.add(unique_key="k", delay=micros(60))
    assert db.add_many(2, unique_key="k") == [first, first]
    assert len(set(db.add_many(3, unique_key="new"))) == 1
    assert db.count() == 2


def test_unique_keys_are_per_job_and_group(db):
    db.add(unique_key="k")
    db.add("other", unique_key="k")
    db.add(unique_key="k", group_key="acme")
    assert db.count() == 3


def test_a_job_that_has_started_or_ended_frees_its_key_for_good(db):
    worker = db.worker()
    first = db.add(unique_key="k")
    [running] = worker.claim()
    second = db.add(unique_key="k")
    worker.settle(running, "retried", failure=Failure("E", "m"))
    db.run(lifecycle.cancel, [second])
    third = db.add(unique_key="k")
    db.run(lifecycle.retry, [second])
    assert sorted(ids(worker.claim())) == [first, second, third]
