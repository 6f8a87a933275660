"""Jobs that are set aside for their group or their line, and what brings them back."""

from datetime import timedelta

import pytest

from tests.stores.driver import ids, new_job


def claim_all(worker):
    jobs = []
    while (reply := worker.exchange(50)).jobs or reply.retry_in == 0:
        jobs += reply.jobs
    return jobs


@pytest.mark.parametrize("limit", [{"group_rate": "1/m"}, {"group_concurrency": 1}])
def test_groups_at_their_limit_hide_no_other_and_come_back(db, limit):
    db.store.insert_sync([new_job(group_key=f"z{number // 3}") for number in range(900)])
    worker = db.worker(lease=3600, **limit)
    started = claim_all(worker)
    assert len({job.group_key for job in started}) == len(started) == 300
    [(in_the_way,)] = db.query("SELECT count(*) FROM handloom_jobs WHERE lane = 'ranked'")
    assert in_the_way < 150
    newcomer = db.add(group_key="a", priority=-1)
    assert ids(worker.claim(1)) == [newcomer]

    worker.succeed(*started)
    db.store.clock.advance(timedelta(seconds=61))
    assert len(claim_all(worker)) == 300
    assert len(claim_all(db.worker())) == 300, "a deploy that lifts the limit frees the rest"


def test_only_the_end_of_a_full_groups_job_gives_later_claims_work(db):
    db.store.insert_sync([new_job(group_key=f"z{number // 2}") for number in range(600)])
    worker = db.worker(lease=3600, group_concurrency=1)
    started = claim_all(worker)
    db.add(group_key="a")
    worker.succeed(*claim_all(worker))
    assert db.query("SELECT group_key FROM handloom_reminders") == []

    [(full,), *_] = db.query("SELECT group_key FROM handloom_jobs WHERE lane LIKE '%!group%'")
    worker.succeed(*[job for job in started if job.group_key == full])
    assert [job.group_key for job in claim_all(worker)] == [full]


def test_a_line_goes_on_when_older_code_cancels_its_first_job(db):
    first = db.add("job@2", ordered=True, delay=10**9)
    second = db.add("job@2", ordered=True)
    worker = db.worker(ordered=True)
    assert not worker.claim() and not worker.has_work()
    cancel = "UPDATE handloom_jobs SET state = 'cancelled', finished_at = 1 WHERE id = :id"
    db.query(cancel, id=first)
    worker.maintain()
    assert ids(worker.claim()) == [second]


def test_late_starts_count_against_their_groups_rates_from_then(db):
    db.store.insert_sync([new_job(group_key=str(number // 2)) for number in range(100)])
    worker = db.worker(lease=3600, group_rate="1/m")
    jobs = worker.claim()
    db.store.clock.advance(timedelta(seconds=20))
    for recount in [worker.session.recount_start(job) for job in jobs]:
        recount.result()
    db.store.clock.advance(timedelta(seconds=50))
    assert not worker.claim()
    db.store.clock.advance(timedelta(seconds=11))
    assert len(worker.claim()) == 50


@pytest.mark.parametrize(("running", "are_parked"), [(30, False), (300, True)])
def test_running_lines_hide_no_other_and_are_parked_only_if_many(db, running, are_parked):
    lines = [f"z{number // 2}" for number in range(2 * running)]
    db.store.insert_sync([new_job("job@2", ordered=True, instance=each) for each in lines])
    worker = db.worker(lease=3600, ordered=True)
    assert len(worker.claim(running)) == running
    newcomer = db.add("job@2", ordered=True, instance="a", priority=-1)
    assert ids(worker.claim(1)) == [newcomer]
    assert bool(db.query("SELECT 1 FROM handloom_jobs WHERE lane LIKE '%!order%'")) == are_parked
