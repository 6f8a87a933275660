import asyncio
import inspect
import pydoc
import random
import threading
import uuid
from datetime import datetime, timedelta

import pytest

from handloom import ConfigError, JobNotFoundError, JobRecord
from handloom.stores.operations.inspecting import jobs
from handloom.stores.records import STATES, Failure
from tests.stores.driver import new_job

MINUTE = 60_000_000


def fail(worker, job, kind="ValueError", message="no", verdict="failed"):
    worker.settle(job, verdict, failure=Failure(kind, message, f"Traceback of {message}"))


async def test_get_tells_a_jobs_whole_story(db, admin, clock):
    job_id = db.add(payload='{"n":1}', group_key="acme", priority=2)
    fresh = await admin.get(job_id)
    assert (fresh.state, fresh.attempt, fresh.errors, fresh.attempts) == ("pending", 0, [], [])

    worker = db.worker(max_attempts=3)
    fail(worker, worker.claim()[0], message="first", verdict="retried")
    [job] = worker.claim()
    clock.advance(2)
    worker.settle(job, "succeeded", result="7")

    record = await admin.get(job_id)
    assert record == admin.get_sync(job_id)
    assert (record.state, record.attempt, record.errors) == ("succeeded", 2, ["ValueError: first"])
    assert (record.payload, record.result, record.group) == ('{"n":1}', "7", "acme")
    assert [(each.number, each.outcome, each.traceback) for each in record.attempts] == [
        (1, "retried", "Traceback of first"),
        (2, "succeeded", None),
    ]
    assert record.finished_at == clock.now() == record.started_at + timedelta(seconds=2)


@pytest.mark.parametrize("length", [1_998, 1_999, 300_000])
def test_a_long_payload_is_run_shown_found_and_deleted_like_any(db, admin, length):
    payloads = [f'"{"é" * (length - 6)}word-{number}"' for number in range(4)]
    ids = [
        db.add(payload=payloads[0]),
        *db.store.insert_sync([new_job(payload=each) for each in payloads[1:3]]),
        db.add(payload=payloads[3], unique_key="key"),
        db.add(payload=None),
    ]
    assert db.add(payload=payloads[0], unique_key="key") == ids[3]

    worker = db.worker()
    claimed = worker.claim()
    assert [job.payload for job in claimed] == [*payloads, None]
    worker.succeed(*claimed)
    assert [admin.get_sync(each).payload for each in ids] == [*payloads, None]
    [found] = db.run(lambda: jobs.page(text="word-2")).jobs
    assert (found.id, found.preview) == (ids[2], payloads[2][:160])

    admin.delete_sync(ids)
    if db.store.description.startswith(("sqlite", "memory")):
        assert db.query("SELECT count(*) FROM handloom_payloads") == [(0,)]


def test_an_id_may_be_written_as_a_uuid(db, admin):
    job_id = db.add()
    assert admin.get_sync(str(uuid.UUID(job_id)).upper()).id == job_id


def test_an_unknown_id_is_an_error_for_every_method(admin):
    for method in (admin.get_sync, admin.retry_sync, admin.cancel_sync, admin.delete_sync):
        for job_id in (uuid.uuid4().hex, "nonsense", "\0"):
            with pytest.raises(JobNotFoundError, match="there is no job"):
                method(job_id)


def test_counts_has_every_state_and_is_exact_unless_capped(db, admin):
    db.add_many(1200)
    db.add_many(3, "other", delay=MINUTE)
    none = dict.fromkeys(STATES, 0)
    assert admin.counts_sync() == none | {"pending": 1200, "scheduled": 3}
    assert admin.counts_sync(cap=10) == none | {"pending": 10, "scheduled": 3}
    assert admin.census_sync().counts == admin.counts_sync()
    assert admin.counts_sync(name="other") == none | {"scheduled": 3}


async def test_a_slow_read_does_not_hold_up_an_enqueue(db, admin, monkeypatch):
    started, enqueued, best_for = threading.Event(), threading.Event(), jobs.indexes.best_for

    def slowly(selection):
        started.set()
        assert enqueued.wait(30)
        return best_for(selection)

    monkeypatch.setattr(jobs.indexes, "best_for", slowly)
    reading = asyncio.create_task(admin.ids())
    await asyncio.to_thread(started.wait)
    job_id = db.add()
    enqueued.set()
    assert await reading == [job_id]


def test_every_mix_of_filters_pages_through_exactly_the_jobs_that_match(db, admin, clock):
    pick = random.Random(9).choice
    start = clock.now()
    worker = db.worker({"a": {}, "b": {}}, lease=3600)
    for _ in range(6):
        db.store.insert_sync(
            [
                new_job(
                    pick("abc"),
                    pick(['"100%"', '"1000"', '"a_b"', '"aXb"']),
                    queue=pick("qr"),
                    group_key=pick([None, "g", "h"]),
                    batch_id=pick([None, "x", "y"]),
                    priority=pick([0, 1]),
                    delay=pick([0, 0, 0, 60 * MINUTE]),
                )
                for _ in range(20)
            ]
        )
        for job in worker.claim(8)[1:]:
            fail(worker, job, pick(["KeyError", "OSError", None]))
        worker.succeed(*worker.claim(2))
        clock.advance(60)
    everything = admin.list_sync(limit=None)
    assert len(everything) == 120

    def moment(job):
        return job.finished_at or job.scheduled_at

    times = [start + timedelta(minutes=minutes) for minutes in (1, 3, 5)]
    meanings = {
        "state": ([["failed"], ["pending", "running"], ["scheduled"]], lambda j, v: j.state in v),
        "name": ("abz", lambda job, value: job.name == value),
        "queue": ("qr", lambda job, value: job.queue == value),
        "group": ("gh", lambda job, value: job.group == value),
        "batch": ("xy", lambda job, value: job.batch_id == value),
        "since": (times, lambda job, value: moment(job) >= value),
        "until": (times, lambda job, value: moment(job) < value),
        "text": (["0%", "A_B"], lambda job, value: value.lower() in job.payload),
        "error_type": (
            ["KeyError", ""],
            lambda job, value: job.state == "failed" and job.error == f"{value}: no".strip(": "),
        ),
    }
    matched = 0
    for _ in range(60):
        filters = {key: pick(meanings[key][0]) for key in [pick(list(meanings)) for _ in range(2)]}
        filters |= pick([{}, {"name": "a"}])
        wanted = [j for j in everything if all(meanings[k][1](j, v) for k, v in filters.items())]
        oldest_first = pick([True, False])
        found, cursor = [], None
        paging = {"limit": 7, "reach": 16, "oldest_first": oldest_first}
        while page := admin.page_sync(cursor=cursor, **paging, **filters):
            found += [job.id for job in page.jobs]
            if (cursor := page.next) is None:
                break
        by_id = sorted((job.id for job in wanted), reverse=not oldest_first)
        by_time = [id_ for _, id_ in sorted((moment(j), j.id) for j in wanted)]
        assert found in (by_id, by_time if oldest_first else by_time[::-1]), filters
        assert admin.ids_sync(oldest_first=oldest_first, **filters) == found
        assert sum(admin.counts_sync(**filters).values()) == len(wanted)
        matched += len(wanted)
    assert matched > 500


def test_list_gives_the_latest_first_up_to_its_limit(db, admin):
    ids = db.add_many(120)
    assert [job.id for job in admin.list_sync()] == ids[::-1][:100]
    assert [job.id for job in admin.list_sync(state="pending", limit=2)] == [ids[-1], ids[-2]]
    assert admin.list_sync(state=[]) == []


def test_bad_filters_are_refused_by_name(admin):
    for filters, message in [
        ({"state": "faild"}, "did you mean 'failed'"),
        ({"since": datetime(2027, 1, 1)}, "with a time zone"),
        ({"name": "a\0"}, "NUL"),
        ({"text": "x" * 3000}, "at most 2000"),
        ({"limit": 0}, "from 1 up"),
        ({"cursor": "page-2"}, "not the cursor"),
    ]:
        with pytest.raises(ConfigError, match=message):
            admin.page_sync(**filters)
    with pytest.raises(TypeError, match="did you mean 'queue'"):
        admin.list_sync(queues="mail")


async def test_changes_return_the_ids_that_they_applied_to(db, admin):
    failed, later = db.add(), db.add(delay=MINUTE)
    worker = db.worker()
    fail(worker, worker.claim()[0])
    both = [failed, later]

    assert await admin.retry(both) == [failed]
    assert await admin.run_now(both) == [later]
    assert await admin.delete(both) == []
    assert await admin.cancel(later) == [later]
    assert await admin.delete(both) == [later]
    [record] = await admin.list()
    assert (record.id, record.state, record.errors) == (failed, "pending", ["ValueError: no"])


def test_failures_are_grouped_by_job_and_type_of_error(db, admin, clock):
    worker = db.worker({"a": {}, "b": {}}, lease=3600)
    for name, kind, message in [
        ("a", "KeyError", "rare"),
        ("b", None, "killed its worker"),
        *[("a", "OSError", text) for text in ("full", "gone", "gone")],
    ]:
        last = db.add(name)
        fail(worker, worker.claim()[0], kind, message)
        clock.advance(1)
    groups = admin.failures_sync()
    assert [(each.name, each.error_type, each.count, each.messages) for each in groups] == [
        ("a", "OSError", 3, ["OSError: gone", "OSError: full"]),
        ("b", "", 1, ["killed its worker"]),
        ("a", "KeyError", 1, ["KeyError: rare"]),
    ]
    assert groups[0].last_job_id == last
    assert [(each.count, each.capped) for each in admin.failures_sync(cap=2)] == [
        (2, True),
        (1, False),
        (1, False),
    ]


def test_a_queues_depth_counts_what_is_due_though_no_worker_has_looked(db, admin, clock):
    start = clock.now()
    db.add_many(2, queue="mail", delay=MINUTE)
    db.add(queue="mail", delay=60 * MINUTE)
    db.add_many(3)
    db.worker(queues=["default"], lease=3600).claim(1)
    admin.queues.pause_sync("idle")
    clock.advance(90)

    assert [
        (q.name, q.paused, q.depth, q.scheduled, q.running, q.oldest_due_at, q.workers)
        for q in admin.queues.list_sync()
    ] == [
        ("default", False, 2, 0, 1, start, 1),
        ("idle", True, 0, 0, 0, None, 0),
        ("mail", False, 2, 1, 0, start + timedelta(minutes=1), 0),
    ]


def test_a_paused_queue_gives_no_work_and_does_not_count_against_health(db, admin, clock):
    job_id, worker = db.add(), db.worker(lease=3600)
    clock.advance(30)
    assert admin.health_sync().longest_wait == 30
    admin.queues.pause_sync("default")
    assert (worker.claim(), admin.health_sync().longest_wait) == ([], 0)
    admin.queues.resume_sync("default")
    assert [job.id for job in worker.claim()] == [job_id]


def test_stranded_jobs_are_those_that_no_live_worker_can_run(db, admin, clock):
    def stranded():
        return [(s.name, s.queue, s.waiting_for_code, s.count) for s in admin.stranded_sync()]

    unreadable = db.add()
    worker = db.worker(queues=["default"])
    fail(worker, worker.claim()[0], verdict="refused")
    db.add()
    db.add_many(2, "unknown")
    db.add(queue="elsewhere")
    always = [
        ("job", "default", True, 1),
        ("job", "elsewhere", False, 1),
        ("unknown", "default", False, 2),
    ]
    assert stranded() == always
    assert admin.get_sync(unreadable).waiting_for_code
    assert [each.jobs for each in admin.workers_sync()] == [["job"]]

    clock.advance(31)
    assert admin.workers_sync() == []
    assert stranded() == [("job", "default", False, 1), *always]


def test_throughput_adds_up_attempts_by_the_minute(db, admin, clock):
    db.add_many(4)
    worker = db.worker(lease=3600)
    first, second, *rest = worker.claim()
    worker.succeed(*rest)
    worker.renew()
    worker.maintain()
    clock.advance(120)
    fail(worker, first)
    fail(worker, second, verdict="retried")
    worker.session.leave().result()

    steps = admin.throughput_sync(period="4m")
    assert [(each.succeeded, each.failed, each.retried) for each in steps] == [
        (0, 0, 0),
        (2, 0, 0),
        (0, 0, 0),
        (0, 1, 1),
    ]
    assert steps[-1].start == clock.now().replace(second=0)


def test_methods_show_their_own_names_and_signatures(admin):
    assert str(inspect.signature(admin.queues.pause)) == "(name: str) -> None"
    assert inspect.signature(admin.get_sync).return_annotation is JobRecord
    assert (admin.list.__qualname__, admin.list.__module__) == ("Admin.list", "handloom.admin")
    assert inspect.iscoroutinefunction(admin.list)
    assert "run_now_sync(self, ids: " in pydoc.plain(pydoc.render_doc(type(admin)))
