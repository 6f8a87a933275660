from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from time import monotonic

import pytest

from handloom._util.micros import micros
from handloom.declarations.policy import Queue
from handloom.stores.operations import lifecycle
from handloom.stores.records import Failure
from handloom.stores.store import Store
from tests.stores.driver import Driver, ids, new_job


def test_jobs_are_claimed_once_and_oldest_first(db):
    added = db.add_many(5)
    worker = db.worker()
    first = worker.exchange(2, ahead=1)
    assert (ids(first.jobs), first.retry_in) == (added[:3], 0)
    second = worker.exchange()
    assert (ids(second.jobs), second.retry_in) == (added[3:], None)
    assert worker.claim() == []


def test_each_job_of_a_claim_has_its_own_payload_whatever_its_length(db):
    payloads = [None, '"short"', *(f'"{letter * 3000}\\n"' for letter in "aé€😀"), None]
    added = {db.add(payload=payload): payload for payload in payloads}
    assert {job.id: job.payload for job in db.worker().claim()} == added


def test_a_long_payload_that_is_damaged_harms_no_other(sqlite_url):
    with Driver(Store(sqlite_url)) as db:
        damaged, _ = db.add_many(2, payload=(sound := f'"{"é" * 3000}"'))
        rewrite = "UPDATE handloom_payloads SET payload = x'22ff0022' WHERE job_id = :id"
        db.query(rewrite, id=damaged)
        assert [job.payload for job in db.worker().claim()] == ['"\\xff\0"', sound]


def test_one_slot_takes_different_jobs_in_the_order_they_came(db, clock):
    added = []
    for name in "aabab":
        added.append(db.add(name))
        clock.advance(1)
    assert ids(db.worker({"a": {}, "b": {}}).run_one_by_one()) == added


def test_a_delayed_job_is_claimed_when_it_is_due(db, clock):
    id = db.add(delay=micros(60))
    worker = db.worker()
    assert worker.exchange() == ([], [], 60, [])
    assert (db.get(id), worker.has_work()) == ("scheduled", False)
    clock.advance(60)
    assert worker.has_work()
    assert ids(worker.claim()) == [id]


def test_chores_go_on_until_every_due_job_is_pending(db, clock):
    db.add_many(2001, delay=micros(1), group_key="large")
    last = db.add(delay=micros(2), group_key="small")
    clock.advance(2)
    worker = db.worker()
    assert (worker.maintain(), worker.maintain(), db.get(last)) == (True, False, "pending")


def test_a_worker_claims_only_its_names_aliases_and_queues(db):
    mine = [db.add(queue="mail"), db.add("old-name", queue="mail")]
    db.add("unknown", queue="mail")
    db.add(queue="other")
    worker = db.worker(aliases="old-name", queues=["mail"])
    claimed = worker.claim()
    assert ids(claimed) == mine
    assert worker.has_work()
    worker.succeed(*claimed)
    assert not worker.has_work()


def test_queue_priority_comes_before_job_priority(db):
    low, plain, high = db.add(priority=-1), db.add(), db.add(priority=5)
    urgent = db.add("alarm", queue="urgent", priority=-9)
    jobs = {"job": {}, "alarm": {"queue": Queue("urgent", priority=1)}}
    worker = db.worker(jobs)
    assert ids(worker.claim(3)) == [urgent, high, plain]
    assert ids(worker.claim()) == [low]


def test_many_priorities_are_served_in_order(db):
    added = {priority: db.add(priority=priority) for priority in (3, -2, 7, 0, 1, 9, -5)}
    expected = [added[priority] for priority in sorted(added, reverse=True)]
    assert ids(db.worker().run_one_by_one()) == expected


def test_a_paused_queue_gives_nothing_until_it_is_resumed(db):
    id = db.add()
    worker = db.worker()
    db.run(lifecycle.pause_queue, "default")
    assert (worker.claim(), worker.has_work()) == ([], False)
    db.run(lifecycle.resume_queue, "default")
    assert ids(worker.claim()) == [id]


def test_a_large_group_does_not_delay_a_small_one(db):
    db.add_many(200, group_key="m")
    small = {db.add(group_key="a"), db.add(group_key="z"), db.add()}
    assert small <= set(ids(db.worker().run_one_by_one(at_most=6)))


def test_groups_share_a_claim_evenly(db):
    for group, size in {"a": 50, "b": 50, "c": 2}.items():
        db.add_many(size, group_key=group)
    assert Counter(job.group_key for job in db.worker().claim(22)) == {"a": 10, "b": 10, "c": 2}


def test_every_group_gets_a_turn_when_there_are_more_groups_than_slots(db):
    for group in range(10):
        db.add_many(20, group_key=f"g{group}")
    assert len({job.group_key for job in db.worker().run_one_by_one(at_most=20)}) == 10


def test_a_group_with_many_instances_does_not_delay_another(db):
    for instance in range(30):
        db.add(group_key="z", instance=str(instance))
    other = db.add(group_key="a")
    assert other in ids(db.worker(exclusive=True).run_one_by_one(at_most=4))


def test_concurrency_holds_across_workers_and_aliases(db):
    db.add_many(3)
    db.add_many(3, "old")
    one, two = (db.worker(concurrency=4, aliases="old") for _ in range(2))
    first = one.claim(3)
    assert (len(first), len(two.claim()), len(two.claim())) == (3, 1, 0)
    one.succeed(first[0])
    assert len(two.claim()) == 1


def test_a_queues_concurrency_covers_all_its_jobs_and_no_others(db):
    for name in "ab":
        db.add_many(3, name, queue="slow")
    db.add_many(3)
    slow = {"queue": Queue("slow", concurrency=2)}
    jobs = {"a": slow, "b": slow, "job": {}}
    assert Counter(job.queue for job in db.worker(jobs).claim()) == {"slow": 2, "default": 3}
    assert db.worker(jobs).claim() == []


def test_a_worker_claims_ahead_only_its_share_of_a_limit(db):
    db.add_many(20)
    one, two = db.worker(concurrency=8), db.worker(concurrency=8)
    two.renew()
    one.renew()
    one.maintain()
    assert (len(one.claim(2, ahead=50)), len(two.claim(10))) == (4, 4)


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"rate": "1/s"}, {"rate": "1/h"}])
def test_quick_jobs_that_keep_every_slot_full_do_not_starve_a_limited_one(db, limit):
    db.add_many(50, "quick")
    urgent = db.add(priority=1)
    worker = db.worker({"quick": {}, "job": limit})
    # Where it could not start in time, nothing is claimed ahead, so that a slot comes free.
    assert ids(worker.claim(0, ahead=5) or worker.claim(1))[0] == urgent


@pytest.mark.parametrize("option", ["rate", "group_rate"])
@pytest.mark.parametrize(
    ("rate", "claimed"), [("8/100ms", 2), ("8/h", 2), ("60/h", 2), ("240/h", 4), ("8/m", 7)]
)
def test_a_rate_is_claimed_ahead_by_a_minutes_worth_unless_it_is_brief(db, option, rate, claimed):
    db.add_many(10, group_key="g")
    assert len(db.worker(**{option: rate}).claim(2, ahead=5)) == claimed


def test_each_group_is_claimed_ahead_by_its_own_minutes_worth(db):
    for group in "abc":
        db.add_many(10, group_key=group)
    claimed = db.worker(group_rate="120/h").claim(0, ahead=20)
    assert sorted(job.group_key for job in claimed) == list("aabbcc")


def test_a_rate_whose_turn_has_not_come_keeps_no_other_job_from_being_claimed_ahead(db):
    db.add(priority=-1)
    db.add_many(10, "quick")
    assert len(db.worker({"quick": {}, "job": {"rate": "1/h"}}).claim(0, ahead=5)) == 5


def test_a_rate_that_is_used_up_keeps_no_other_job_from_being_claimed_ahead(db):
    db.add_many(2)
    worker = db.worker({"quick": {}, "job": {"rate": "1/h"}})
    assert len(worker.claim()) == 1
    db.add_many(10, "quick")
    assert len(worker.claim(0, ahead=5)) == 5


@pytest.mark.parametrize("option", ["rate", "group_rate"])
def test_a_job_that_is_handed_back_unstarted_does_not_count_against_its_rate(db, option):
    db.add_many(5, group_key="g")
    worker = db.worker(**{option: "3/m"})
    unstarted, interrupted, _ = worker.claim(1, ahead=5)
    worker.settle(unstarted, "released")
    worker.settle(unstarted, "released")  # As after a lost reply.
    worker.settle(interrupted, "released", failure=Failure(None, "shutdown"))
    assert len(worker.claim()) == 1


def test_peers_are_the_live_workers_that_serve_the_same(db):
    workers = [db.worker(), db.worker(), db.worker(queues=["mail"]), db.worker({"other": {}})]
    for worker in workers:
        worker.renew()
    workers[0].maintain()
    assert (workers[0].session.chores.workers, workers[0].session.chores.peers) == (4, 2)


@pytest.mark.parametrize("option", ["rate", "group_rate"])
@pytest.mark.parametrize(("jobs", "longer"), [(4, True), (8, False)])
def test_a_start_claimed_ahead_counts_for_longer_while_its_rate_has_room(
    store_url, option, jobs, longer
):
    with Driver(Store(store_url)) as db:
        db.add_many(jobs, group_key="g")
        claimed = db.worker(**{option: "10/s"}).claim(1, ahead=10)
        [(at, *until)] = {job.counted_start for job in claimed}
        counts_for = max(filter(None, until)) - db.get(claimed[0].id, "started_at")
    assert (len(claimed), counts_for >= 1_250_000) == (jobs, longer)
    assert at - monotonic() <= counts_for / 1e6 - 1, "no start is covered beyond its count"


def test_a_rate_holds_in_every_window(db, clock):
    db.add_many(20)
    one, two = db.worker(rate="5/10s"), db.worker(rate="5/10s")
    assert len(one.claim(3)) == 3
    clock.advance(6)
    assert len(two.claim()) == 2
    clock.advance(3)
    assert one.claim() == []
    clock.advance(1.2)
    assert len(one.claim()) == 3


def test_an_exclusive_job_runs_one_at_a_time_for_each_instance(db):
    for instance in (None, "eu", "us"):
        db.add_many(2, instance=instance)
    db.add(instance="eu", group_key="acme", priority=1)
    one, two = db.worker(exclusive=True), db.worker(exclusive=True)
    running = {job.instance: job for job in one.claim()}
    assert (running.keys(), two.claim()) == ({None, "eu", "us"}, [])
    one.succeed(running["eu"])
    assert [job.instance for job in two.claim()] == ["eu"]


def test_busy_instances_do_not_hide_a_free_one(db):
    for instance in "wxyz":
        db.add_many(2, instance=instance, priority=1)
    worker = db.worker(exclusive=True)
    worker.claim()
    free = db.add(instance="a", priority=-1)
    assert ids(worker.claim(1)) == [free]


def test_a_mutex_lets_one_job_run_at_a_time_in_order(db):
    first, second = db.add_many(2, mutex="m")
    other = db.add(mutex="n")
    worker = db.worker()
    claimed = worker.claim()
    assert ids(claimed) == [first, other]
    worker.succeed(*claimed)
    assert ids(worker.claim()) == [second]


def test_a_refused_job_waits_unspent_for_other_code(db):
    id = db.add()
    for contract in ("old", "older"):
        worker = db.worker(contract=contract)
        [job] = worker.claim()
        worker.settle(job, "refused", failure=Failure("OtherCodeError", "unknown field"))
    old = db.worker(contract="old")
    assert (old.claim(), old.has_work(), db.get(id)) == ([], False, "pending")
    assert [(job.id, job.attempt) for job in db.worker(contract="new").claim()] == [(id, 1)]


def race(store_url, work, **policy):
    def run(_):
        with Driver(Store(store_url)) as own:
            return work(own.worker(**policy))

    with ThreadPoolExecutor(4) as pool:
        return [job for jobs in pool.map(run, range(4)) for job in jobs]


def test_racing_workers_never_share_a_job(store_url):
    def work(worker):
        done = []
        while worker.has_work():
            done += (jobs := worker.claim(7))
            worker.succeed(*jobs)
        return done

    with Driver(Store(store_url)) as db:
        added = db.add_many(150) + db.add_many(150, group_key="g")
    assert sorted(ids(race(store_url, work))) == added


def test_racing_workers_never_pass_a_limit(store_url):
    def work(worker):
        return [job for _ in range(10) for job in worker.claim(1)]

    with Driver(Store(store_url)) as db:
        db.add_many(50)
        claimed = race(store_url, work, concurrency=9) + db.worker(concurrency=9).claim()
    assert len(claimed) == 9


@pytest.mark.parametrize(("strands", "claims"), [(30, 1), (500, 3)])
def test_a_busy_instance_with_many_strands_does_not_hide_an_idle_one(db, strands, claims):
    db.store.insert_sync([new_job(instance="busy", priority=n + 1) for n in range(strands)])
    db.add(instance="idle")
    worker = db.worker(exclusive=True)
    started = [job.instance for _ in range(claims) for job in worker.claim(10)]
    assert started == ["busy", "idle"]


def test_starts_that_a_clock_noted_while_it_ran_ahead_do_not_count(db):
    db.add_many(4)
    worker = db.worker(rate="2/10s")
    assert len(worker.claim()) == 2
    db.query("UPDATE handloom_starts SET expires_at = 2 * expires_at")
    assert (len(worker.claim(1)), len(worker.claim())) == (1, 1)
