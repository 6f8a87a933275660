"""What a worker claims, and when."""

import asyncio
import sys
import threading
import time

import pytest

from handloom import ConfigError, StaleCodeError, StoreError
from handloom.stores.chores import Chores
from handloom.stores.operations.claiming import Claimer
from handloom.stores.records import WorkerProfile
from handloom.stores.session import Session
from tests.stores.driver import new_job
from tests.worker.conftest import Stage, eventually


async def test_concurrency_bounds_the_jobs_that_run_and_that_are_held(stored):
    release = asyncio.Event()
    for _ in range(7):
        await stored.enqueue(lambda execution: release.wait())
    draining = asyncio.create_task(stored.app.worker(concurrency=3).drain())
    await eventually(lambda: len(stored.events) == 3)
    counts = await stored.app.admin.counts()
    assert (counts["running"], counts["pending"]) == (3, 4)

    release.set()
    await draining
    assert (await stored.app.admin.counts())["succeeded"] == 7


async def test_many_quick_jobs_each_run_once_and_in_order(stored):
    seen = []

    async def body(execution):
        seen.append(execution.input(stored.jobs.Step).number)

    stored.script.body = body
    await stored.app.jobs.on_loop.enqueue_many([stored.jobs.Step(n) for n in range(3000)])
    await stored.app.worker().drain()
    assert seen == list(range(3000))


async def test_workers_that_take_turns_run_each_job_once(stored):
    seen = []

    async def body(execution):
        seen.append(execution.input(stored.jobs.Step).number)

    stored.script.body = body
    workers = [stored.app.worker(poll=0.05) for _ in range(6)]
    serving = asyncio.gather(*(worker.run() for worker in workers))
    await eventually(lambda: len(stored.app.admin.workers_sync()) == len(workers))
    await stored.app.jobs.on_loop.enqueue_many([stored.jobs.Step(n) for n in range(3000)])
    await eventually(lambda: len(seen) >= 3000)
    for worker in workers:
        worker.stop()
    await serving
    assert sorted(seen) == list(range(3000))
    assert (await stored.app.admin.counts())["succeeded"] == 3000


async def test_a_busy_worker_gives_the_programs_switch_interval_back(stored, request):
    usual = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(usual))
    sys.setswitchinterval(0.007)
    chosen = sys.getswitchinterval()
    stored.script.body = lambda execution: asyncio.sleep(0)
    await stored.app.jobs.on_loop.enqueue_many([stored.jobs.Step(n) for n in range(1000)])
    await stored.app.worker().drain()
    assert sys.getswitchinterval() == chosen


@pytest.mark.parametrize("blocks_the_loop", [False, True])
async def test_jobs_claimed_ahead_are_not_stranded_behind_a_slow_one(stage, blocks_the_loop):
    admin, counts = stage.app.admin, []

    def wait_until_only_this_is_held():
        deadline = time.monotonic() + 60
        while admin.counts_sync()["running"] > 1 and time.monotonic() < deadline:
            time.sleep(0.02)
        counts.append(admin.counts_sync())

    async def body(execution):
        if execution.input(stage.jobs.Step).number == 300:
            if blocks_the_loop:
                wait_until_only_this_is_held()
            else:
                await asyncio.to_thread(wait_until_only_this_is_held)

    stage.script.body = body
    await stage.app.jobs.on_loop.enqueue_many([stage.jobs.Step(n) for n in range(600)])
    await stage.app.worker(concurrency=1).drain()

    assert [(each["succeeded"], each["pending"]) for each in counts] == [(300, 299)]
    assert stage.events.count("commit") == 600


async def test_a_worker_whose_jobs_stand_still_does_not_go_on_claiming_ahead(stage):
    admin, held = stage.app.admin, []

    async def body(execution):
        if execution.input(stage.jobs.Step).number == 299:
            while not held or (await admin.counts())["running"] > 1:
                held.append((await admin.counts(name="rationed"))["running"])
                await asyncio.sleep(0.02)

    stage.script.body = body
    steps = [stage.jobs.Step(n) for n in range(300)]
    await stage.app.jobs.on_loop.enqueue_many(steps)
    await stage.app.jobs.rationed.enqueue_many(steps)
    await stage.app.worker(concurrency=1).drain()

    # A claim takes ten. One may be under way, and one follows the last job that finished.
    assert max(held) <= held[0] + 20


async def test_an_idle_worker_is_told_of_new_and_delayed_work(stored):
    worker = stored.app.worker(poll="1h")
    running = asyncio.create_task(worker.run())
    await eventually(stored.app.admin.workers)
    await stored.enqueue(lambda execution: None)
    await stored.enqueue(lambda execution: None, delay=0.1)
    await eventually(lambda: stored.events.count("commit") == 2)
    worker.stop()
    await running
    assert await stored.app.admin.workers() == []


async def test_one_worker_of_many_does_not_claim_for_every_announcement(stored, monkeypatch):
    claims, claim = [], Claimer.claim
    monkeypatch.setattr(Claimer, "claim", lambda *given: claims.append(1) or claim(*given))
    for _ in range(100):
        await asyncio.wrap_future(
            Session(stored.app._wiring.storage.store, WorkerProfile([])).renew([])
        )
    worker = stored.app.worker(poll="1h")
    running = asyncio.create_task(worker.run())
    await eventually(lambda: claims)

    began = time.monotonic()
    for _ in range(100):
        await asyncio.to_thread(
            stored.app._wiring.storage.store.insert_sync, [new_job("another worker's")]
        )
    assert len(claims) <= 12 + (time.monotonic() - began) * 10

    await stored.enqueue(lambda execution: None)
    await eventually(lambda: "commit" in stored.events)
    worker.stop()
    await running


async def test_drain_waits_for_a_job_that_another_worker_runs(stage):
    release = asyncio.Event()
    handle = await stage.enqueue(lambda execution: release.wait())
    first = asyncio.create_task(stage.app.worker().drain())
    await eventually(lambda: stage.events)
    stage.app._wiring.storage.clock = None
    second = asyncio.create_task(stage.app.worker().drain())
    assert not (await asyncio.wait([second], timeout=0.2))[0]

    release.set()
    await asyncio.gather(first, second)
    assert (await stage.app.admin.get(handle.id)).attempt == 1


@pytest.mark.parametrize("only", [{"tags": "web"}, {"queues": ["default"]}])
async def test_a_worker_serves_only_its_tags_or_queues(stage, only):
    other = await stage.enqueue(print, job="on_thread")
    assert (await stage.play(worker=only)).state == "succeeded"
    assert (await stage.app.admin.get(other.id)).state == "pending"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"concurrency": 0}, "concurrency should be a whole number from 1"),
        ({"lease": 0}, "lease should be"),
        ({"grace": "soon"}, "not a duration"),
        ({"tags": ["wbe"]}, "no job has the tag 'wbe'.*web"),
    ],
)
async def test_a_wrong_option_is_named(stage, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await stage.app.worker(**options).drain()


SHARING_A_QUEUE = """
    import asyncio
    from handloom import Queue, job

    MAIL = Queue("mail", concurrency=2)
    running, peaks = set(), []

    @job(queue=MAIL)
    class Declares:
        async def handle(self) -> None: ...

    @job(queue="mail", tags=["bulk"], rate="100/s")
    class Names:
        async def handle(self, request: int) -> None:
            running.add(request)
            await asyncio.sleep(0)
            peaks.append(len(running))
            running.remove(request)
"""


@pytest.mark.parametrize("own_queue", ["mail", "other"])
async def test_a_queues_limit_holds_for_a_worker_whose_jobs_only_name_it(make_project, own_queue):
    source = SHARING_A_QUEUE.replace('queue="mail"', f'queue="{own_queue}"')
    project = make_project({"jobs.py": source}).generate()
    async with project.App("memory://") as app:
        await app.jobs.names.enqueue_many(range(6), queue="mail")
        await app.worker(tags="bulk").drain()
    assert max(project.module("jobs").peaks) == 2


async def test_two_declarations_of_a_queue_that_disagree_are_refused(make_project):
    source = SHARING_A_QUEUE.replace('queue="mail"', 'queue=Queue("mail", concurrency=9)')
    async with make_project({"jobs.py": source}).generate().App("memory://") as app:
        with pytest.raises(ConfigError, match=r"concurrency=2.*concurrency=9.*disagree"):
            await app.worker().drain()


async def test_a_worker_that_ends_in_an_error_still_records_what_it_finished(stage, monkeypatch):
    def fail_once_the_job_runs(session, keep):
        if stage.events:
            raise StoreError("refused")
        return True

    def outlast_the_worker(execution):
        while not execution.interrupted_at:  # without seeing the signal, so its return counts
            time.sleep(0.01)

    monkeypatch.setattr(Chores, "maintain", fail_once_the_job_runs)
    handle = await stage.enqueue(outlast_the_worker, job="on_thread")
    with pytest.raises(StoreError, match="refused"):
        await stage.app.worker().run()
    assert (await stage.app.admin.get(handle.id)).state == "succeeded"


def test_the_sync_twins_serve_one_event_loop_after_another(scripted):
    stage = Stage(scripted, "memory://")
    worker = stage.app.worker()
    with stage.app:
        for body, serve in [(id, worker.drain_sync), (lambda _: worker.stop(), worker.run_sync)]:
            stage.script.body = body
            handle = stage.app.jobs.on_thread.enqueue_sync(stage.jobs.Step())
            serve()
            assert stage.app.admin.get_sync(handle.id).state == "succeeded"


async def test_a_worker_leaves_no_thread_behind(stage):
    before, during = set(threading.enumerate()), []
    await stage.play(lambda execution: during.extend(threading.enumerate()), job="on_thread")
    # The store's own thread outlives the worker, as the app is still open.
    own = [thread for thread in set(during) - before if thread.name != "handloom-store"]
    assert {"handloom-job", "handloom-claims", "handloom-lease"} <= {each.name for each in own}
    await eventually(lambda: not any(thread.is_alive() for thread in own))


VERSIONED = """
    import enum
    import attrs
    from handloom import ContextExtractor, job, uses_context

    class Size(enum.Enum):
        SMALL = "small"
        # a member

    @attrs.frozen
    class Order:
        size: Size = Size.SMALL
        # a field

    class Tenant(ContextExtractor[str], key="tenant"):
        def capture(self) -> str: return "acme"
        def restore(self, snapshot: str) -> None: ...

    @job(max_attempts=1)
    # a context
    class Ship:
        async def handle(self, request: Order) -> None: ...

    @job
    class Bill:
        async def handle(self) -> None: ...
"""


def test_stale_code_is_found_before_anything_is_claimed(make_project, tmp_path):
    project = make_project({"jobs.py": VERSIONED}).generate()
    url = f"sqlite:///{tmp_path}/jobs.db"
    with project.App(url) as app:
        handle = app.jobs.bill.enqueue_sync()
    project.edit("jobs.py", "# a field", "gift: bool = False")
    project.forget()

    with project.App(url) as app:
        with pytest.raises(StaleCodeError, match="Order"):
            app.worker().drain_sync()
        assert app.admin.get_sync(handle.id).attempts == []


def test_an_old_worker_leaves_what_it_would_misread_to_a_new_one(
    make_project, make_scene, store_url
):
    changes = [
        ("# a field", "gift: bool = False", lambda jobs: jobs.Order(gift=True)),
        ("# a member", 'HUGE = "huge"', lambda jobs: jobs.Order(jobs.Size.HUGE)),
        ("# a context", "@uses_context(Tenant, required=True)", lambda jobs: jobs.Order()),
    ]
    old = make_scene(store_url, make_project({"jobs.py": VERSIONED}).generate())
    newer = []
    for before, after, order in changes:
        project = make_project({"jobs.py": VERSIONED.replace(before, after)}).generate()
        with project.App(store_url) as app:
            newer.append((app, app.jobs.ship.enqueue_sync(order(project.module("jobs")))))
    readable = old.app.jobs.ship.enqueue_sync(old.project.module("jobs").Order())

    assert old.worker("--drain").wait() == 0
    assert old.record(readable).state == "succeeded"
    for app, handle in newer:
        record = old.record(handle)
        assert (record.state, record.attempt, record.waiting_for_code) == ("pending", 0, True)
        with app:
            app.worker().drain_sync()
        assert old.record(handle).state == "succeeded"


def test_a_renamed_job_runs_under_its_alias_and_an_old_worker_leaves_the_new_name(
    make_project, sqlite_url
):
    renamed = VERSIONED.replace("max_attempts=1", 'name="send", aliases=["ship"]')
    before, after = (make_project({"jobs.py": text}).generate() for text in (VERSIONED, renamed))
    with before.App(sqlite_url) as old, after.App(sqlite_url) as new:
        handle = new.jobs.send.enqueue_sync(after.module("jobs").Order())
        old.worker().drain_sync()
        assert old.admin.get_sync(handle.id).attempts == []

        old.jobs.ship.enqueue_sync(before.module("jobs").Order())
        new.worker().drain_sync()
        assert new.admin.counts_sync()["succeeded"] == 2


@pytest.mark.parametrize(
    ("store_url", "blocked"),
    [("sqlite", 0.3), ("postgres", 0.3), ("sqlite", 0.6)],
    indirect=["store_url"],
)
async def test_a_rate_counts_starts_that_a_blocked_loop_has_made_late(stored, blocked):
    starts = []
    worker = stored.app.worker()

    def body(execution):
        if execution.details.job_name != "rated":
            time.sleep(blocked)
            return
        starts.append(time.monotonic())
        if len(starts) == 6:
            worker.stop()

    await stored.enqueue(body)
    for _ in range(6):
        await stored.enqueue(body, job="rated")
    await worker.run()
    assert starts[5] - starts[0] > 0.95
