import asyncio

import psycopg
import pytest

from handloom import ConfigError, JobFailed, ParentGoneError


async def total(app):
    return sum((await app.admin.counts()).values())


async def test_a_batch_is_stored_whole_when_its_block_ends(app, step, drain, journal):
    async with app.batch() as batch:
        first = await step("a", batch=batch)
        second = await step("b", batch=batch, after=first)
        assert await total(app) == 0
        with pytest.raises(ConfigError, match="not stored until"):
            await first.result()
    record = await app.admin.batches.get(batch.id)
    assert (record.state, record.total, record.finished_at) == ("running", 2, None)
    assert {state for state, count in record.counts.items() if count} == {"pending", "waiting"}
    assert (await app.admin.batches.graph(batch.id)).edges == [(first.id, second.id)]
    assert (await app.admin.batches.graph(batch.id, limit=1)).truncated
    await drain()
    assert journal.ran == ["a", "b"]
    assert journal.seen["b"].batch_id == batch.id
    [record] = await app.admin.batches.list()
    assert (record.state, record.counts["succeeded"]) == ("succeeded", 2)
    assert record.finished_at


async def test_an_exception_writes_nothing(app, jobs, step):
    with pytest.raises(KeyError), app.scope() as scope, scope.batch() as batch:
        lost = scope.jobs.step.enqueue_sync(jobs.Named("a"), batch=batch)
        raise KeyError
    with pytest.raises(ConfigError, match="not open"):
        await step("b", batch=batch)
    for parent in (lost, batch):
        with pytest.raises(ParentGoneError):
            await step("c", after=parent)
    assert (await total(app), await app.admin.batches.list()) == (0, [])


async def test_an_empty_batch_succeeds(app, step, states):
    with app.batch() as batch:
        pass
    assert (await app.admin.batches.get(batch.id)).state == "succeeded"
    assert await states(await step("a", after=batch)) == ["pending"]


@pytest.mark.parametrize("finished_first", [False, True])
async def test_branches_run_or_are_skipped(step, states, drain, journal, finished_first):
    journal.failing.add("bad")
    good, bad = await step("good"), await step("bad")
    if finished_first:
        await drain()
    whens = ("success", "failure", "complete")
    after_good = [await step("", after=good, when=when) for when in whens]
    after_both = [await step("", after=[good, bad], when=when) for when in whens]
    after_skipped = [await step("", after=after_both[0], when=when) for when in whens]
    await drain()
    assert await states(*after_good) == ["succeeded", "skipped", "succeeded"]
    assert await states(*after_both) == ["skipped", "succeeded", "succeeded"]
    assert await states(*after_skipped) == ["skipped", "skipped", "succeeded"]
    with pytest.raises(JobFailed, match="was skipped: its parents"):
        await after_both[0].result()


async def test_a_running_job_can_gain_a_child(step, drain, journal):
    parent = await step("parent")
    journal.scripts["parent"] = lambda: step("child", after=parent)
    await drain()
    assert journal.ran == ["parent", "child"]


async def test_a_retry_holds_children_back_and_adds_no_follow_up_twice(
    app, step, states, drain, journal, clock
):
    flaky = await app.jobs.flaky.enqueue()
    child = await step("child", after=flaky, when="complete")
    await drain()
    assert (await states(flaky, child), journal.ran) == (["scheduled", "waiting"], [])
    clock.advance("1m")
    await drain()
    assert sorted(journal.ran) == ["attempt 2.1", "child"]


async def test_a_child_reads_its_parents_typed_results_in_order(app, jobs, step, drain):
    async with app.batch() as batch:
        two, _ = await app.jobs.measure.enqueue_many([jobs.Side(2), jobs.Side(3)], batch=batch)
    five = await app.jobs.measure.enqueue(jobs.Side(5))
    child = await app.jobs.total.enqueue(after=[five, await step("other"), batch, two])
    await drain()
    assert await child.result() == [25, 4, 9]


async def test_continuations_wait_for_what_their_parent_adds_before_them(app, drain):
    split = await app.jobs.split.enqueue(4)
    early = await app.jobs.total.enqueue(after=split)
    await drain()
    late = await app.jobs.total.enqueue(after=split)
    await drain()
    assert await early.result() == await late.result() == [0, 1, 4, 9]


@pytest.mark.parametrize(
    ("follow", "continuation", "batch_state"),
    [
        ("detached", "succeeded", "succeeded"),
        ("beside", "succeeded", "running"),
        ("before", "waiting", "running"),
    ],
)
async def test_who_waits_for_a_follow_up(
    app, step, states, drain, journal, follow, continuation, batch_state
):
    journal.scripts["parent"] = lambda: step("added", follow=follow, delay="1h")
    async with app.batch() as batch:
        child = await step("child", after=await step("parent", batch=batch), batch=batch)
    await drain()
    assert await states(child) == [continuation]
    assert (await app.admin.batches.get(batch.id)).state == batch_state


async def test_follow_ups_chain_only_among_themselves(step, drain, journal):
    async def script():
        first = await step("first", follow="detached")
        await step("second", follow="beside", after=first)
        with pytest.raises(ConfigError, match="only another follow-up"):
            await step("", after=first)
        with pytest.raises(ConfigError, match="other follow-ups"):
            await step("", after=parent, follow="before")

    journal.scripts["parent"] = script
    parent = await step("parent")
    await drain()
    assert journal.ran == ["parent", "first", "second"]


async def test_retrying_a_member_revives_what_it_skipped(app, step, states, drain, journal):
    journal.failing.add("a")
    async with app.batch() as batch:
        a = await step("a", batch=batch)
        b = await step("b", batch=batch, after=a)
    c = await step("c", after=batch)
    await drain()
    assert await states(a, b, c) == ["failed", "skipped", "skipped"]
    journal.failing.clear()
    await app.admin.retry(a.id)
    assert await states(a, b, c) == ["pending", "waiting", "waiting"]
    assert (await app.admin.batches.get(batch.id)).finished_at is None
    await drain()
    assert journal.ran == ["a", "a", "b", "c"]


async def test_a_cancelled_batch_stops_growing(app, step, states, drain, journal):
    async def script():
        await step("added", follow="beside")
        assert batch.cancel_sync() == 2  # With no await after it, the attempt still succeeds.

    journal.scripts["a"] = script
    async with app.batch() as batch:
        b = await step("b", batch=batch, after=await step("a", batch=batch))
    await drain()
    assert (journal.ran, await states(b)) == (["a"], ["cancelled"])
    assert (await app.admin.batches.get(batch.id)).state == "cancelled"


async def test_parents_from_elsewhere_are_refused(app, jobs, step, open_app):
    other = open_app("memory://")
    foreign = await other.jobs.step.enqueue(jobs.Named("foreign"))
    with pytest.raises(ParentGoneError, match="another store"):
        await step("", after=foreign)
    async with app.batch() as one, app.batch() as two, other.batch() as abroad:
        member = await step("member", batch=one)
        with pytest.raises(ParentGoneError, match="another store"):
            await step("", after=foreign, batch=one)
        with pytest.raises(ConfigError, match="another store"):
            await step("", batch=abroad)
        for batch in (two, None):
            with pytest.raises(ConfigError, match="another open batch"):
                await step("", after=member, batch=batch)
        with pytest.raises(ConfigError, match="still open"):
            await step("", after=one, batch=one)
    assert await total(app) == 1


async def test_retention_removes_a_graph_only_whole(app, step, clock, journal):
    async def left_after(time):
        clock.advance(time)
        await app.worker().drain()
        return await total(app)

    async with app.batch() as batch:
        await step("a", batch=batch)
    other = await step("b", after=await step("c"))
    last = await step("joins both graphs", after=[batch, other], delay="3d")
    await step("skipped", after=await step("d"), when="failure")
    assert await left_after(0) == 6
    assert await left_after("2d") == 6
    assert await left_after("1d") == 6
    assert await left_after("25h") == 2
    assert await app.admin.batches.list() == []
    with pytest.raises(ParentGoneError):
        await step("", after=last)
    assert await left_after("3d") == 0


async def test_a_deleted_parent_is_refused(app, step, drain):
    parent = await step("parent")
    await step("child", after=parent, delay="1h")
    await drain()
    await app.admin.delete(parent.id)
    with pytest.raises(ParentGoneError):
        await step("", after=parent)


async def test_parents_finishing_on_many_workers_release_a_child_once(
    app, jobs, step, journal, open_app, store_url
):
    parents = await app.jobs.step.enqueue_many([jobs.Named("parent")] * 300)
    workers = [open_app(store_url).worker(concurrency=3) for _ in range(3)]
    children = [step(f"child {n}", after=parents[n::5]) for n in range(5)]
    await asyncio.gather(*(worker.drain() for worker in workers), *children)
    await workers[0].drain()
    assert sorted(journal.ran) == [f"child {n}" for n in range(5)] + ["parent"] * 300


async def test_a_long_chain_is_skipped_and_revived_without_recursion(app, step):
    async with app.batch() as batch:
        first = last = await step("", batch=batch)
        for _ in range(1200):
            last = await step("", batch=batch, after=last)
    await first.cancel()
    assert (await app.admin.batches.get(batch.id)).counts["skipped"] == 1200
    await app.admin.retry(first.id)
    assert (await app.admin.batches.get(batch.id)).counts["waiting"] == 1200


async def test_a_drain_ties_every_continuation_written_in_a_transaction(
    open_app, postgres_url, jobs, monkeypatch
):
    monkeypatch.setattr("handloom.stores.pieces.PIECE", 1)
    app = open_app(postgres_url)
    enqueue = app.jobs.step.enqueue
    finished, later = await enqueue(jobs.Named("a")), await enqueue(jobs.Named("b"), delay="1h")
    await app.worker().drain()
    for held_back in range(5):
        with psycopg.connect(postgres_url) as own:
            for parent in [later] * held_back + [finished]:
                last = await enqueue(jobs.Named("child"), after=parent, connection=own)
        await app.worker().drain()
        assert (await app.admin.get(last.id)).state == "succeeded"
