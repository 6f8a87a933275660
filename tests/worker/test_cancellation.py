"""Timeouts, cancellation and stopping, for a worker inside the test's process."""

import asyncio
import threading
from contextlib import suppress

import pytest

from handloom import Extension, current_execution
from tests.worker.conftest import PATIENCE, Stage, eventually


def waiting(stage, *, then=lambda: None):
    """A job body that waits to be interrupted, in the way that suits its kind."""

    async def on_loop(execution):
        stage.script.note("waiting")
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        then()

    def on_thread(execution):
        stage.script.note("waiting")
        execution.cancellation.wait()
        then()

    return on_loop if stage.kind == "on_loop" else on_thread


@pytest.fixture
async def time_out(monkeypatch):
    """Move the loop's clock past the timeout of the `timed` jobs, once they are where they hang."""
    loop = asyncio.get_running_loop()
    real = loop.time
    return lambda: monkeypatch.setattr(loop, "time", lambda: real() + 30)


async def passing(execution, next):
    await next()


@pytest.mark.parametrize("with_middleware", [False, True])
async def test_a_timeout_fails_the_attempt_even_if_the_job_then_returns(either, with_middleware):
    if with_middleware:
        either.middleware(passing)
    record = await either.play(waiting(either), job="hurried_{}")

    assert record.state == "failed"
    assert record.errors == [f"TimeoutError: {record.name} timed out after 0.05s"] * 2
    assert "commit" not in either.events


async def test_a_timeout_shows_where_the_job_hung(stage, time_out):
    async def call_the_bank(execution):
        if execution.details.attempt == 1:
            time_out()
            await asyncio.Event().wait()

    record = await stage.play(call_the_bank, job="timed_on_loop")
    assert "in call_the_bank" in record.attempts[0].traceback


async def test_a_job_that_blocks_the_loop_is_still_told_of_its_timeout(stage):
    def block(execution):
        if execution.details.attempt == 1:
            execution.cancellation.wait(PATIENCE)

    record = await stage.play(block, job="hurried_on_loop")
    assert record.errors[0].startswith("TimeoutError")


async def test_a_timeout_cancels_a_middleware_too(either, time_out):
    @either.middleware
    async def hang(execution, next):
        if execution.details.attempt == 1:
            time_out()
            await asyncio.Event().wait()

    assert (await either.play(job="timed_{}")).errors[0].startswith("TimeoutError")


async def test_a_timeout_during_a_sync_jobs_set_up_keeps_its_middleware_from_starting(stage):
    def set_up_slowly():
        current_execution().cancellation.wait()
        yield

    @stage.middleware
    async def note(execution, next):
        stage.events.append("middleware")

    stage.app.include(Extension(around_sync=set_up_slowly))
    assert (await stage.play(job="hurried_on_thread")).errors[0].startswith("TimeoutError")
    assert "middleware" not in stage.events


async def test_a_sync_job_that_ignores_its_timeout_never_overlaps_its_retry(stage, time_out):
    release, executions = threading.Event(), []

    def body(execution):
        executions.append(execution)
        release.wait()

    handle = await stage.enqueue(body, job="timed_on_thread")
    draining = asyncio.create_task(stage.app.worker().drain())
    await eventually(lambda: executions)
    time_out()
    await eventually(lambda: executions[0].cancellation.reason == "timeout")
    await asyncio.sleep(0.2)
    assert (len(executions), (await stage.app.admin.get(handle.id)).state) == (1, "running")

    release.set()
    await draining
    assert (await stage.app.admin.get(handle.id)).errors[0].startswith("TimeoutError")


async def test_threads_that_timed_out_jobs_left_hold_up_their_retries_and_nothing_else(
    stage, time_out
):
    release, started = threading.Event(), []

    def hang(execution):
        started.append(execution)
        release.wait()

    async def body(execution):
        if execution.details.job_name == "answer":
            return await asyncio.to_thread(str, "free")
        return await asyncio.to_thread(hang, execution)

    count = 33  # more than asyncio's own pool ever has threads
    for _ in range(count):
        await stage.enqueue(body, job="timed_on_loop")
    draining = asyncio.create_task(stage.app.worker(concurrency=count + 1).drain())
    try:
        await eventually(lambda: len(started) == count)
        time_out()
        await eventually(lambda: all(each.finished for each in started))
        assert await (await stage.enqueue(body, job="answer")).result() == "free"
        assert len(started) == count
    finally:
        release.set()
        await draining
    assert len(started) == 2 * count


async def test_a_worker_that_cannot_keep_its_lease_hands_its_jobs_back(stage, monkeypatch):
    def renew(*_):
        raise RuntimeError("can't start new thread")

    handle = await stage.enqueue(waiting(stage))
    running = asyncio.create_task(stage.app.worker(lease=2).run())
    await eventually(lambda: "waiting" in stage.events)
    monkeypatch.setattr("handloom.stores.session.Session.renew", renew)
    with pytest.raises(RuntimeError, match="new thread"):
        await running
    record = await stage.app.admin.get(handle.id)
    assert (record.state, record.attempt) == ("pending", 0)


async def test_a_worker_whose_claim_loop_is_stuck_gives_up_its_lease(stage, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr("handloom.worker.lease_keeper.LEAST_STALL", 0)
    await stage.enqueue(waiting(stage, then=release.set))
    worker = stage.app.worker(lease=0.3, poll=0.01)
    running = asyncio.create_task(worker.run())
    await eventually(lambda: "waiting" in stage.events)
    monkeypatch.setattr("handloom.stores.chores.Chores.maintain", lambda *_: release.wait())
    await eventually(release.is_set)
    worker.stop()
    await running
    assert stage.events[:3] == ["begin", "waiting", "rollback"]


@pytest.mark.parametrize("kind", ["on_loop", "on_thread"])
async def test_a_running_job_is_cancelled(stored, kind):
    stored.kind = kind
    handle = await stored.enqueue(waiting(stored))
    draining = asyncio.create_task(stored.app.worker().drain())
    await eventually(lambda: "waiting" in stored.events)
    await handle.cancel()
    await draining

    assert (await stored.app.admin.get(handle.id)).state == "cancelled"
    assert stored.events == ["begin", "waiting", "rollback"]


@pytest.mark.parametrize("how", ["stop", "stop twice", "cancel"])
async def test_stopping_hands_back_what_outlasts_the_grace(either, how):
    handle = await either.enqueue(waiting(either))
    worker = either.app.worker(grace=0.01 if how == "stop" else "1h")
    running = asyncio.create_task(worker.run())
    await eventually(lambda: "waiting" in either.events)
    for step in {"stop": [worker.stop], "stop twice": [worker.stop] * 2}.get(how, [running.cancel]):
        step()
    await asyncio.wait([running])

    record = await either.app.admin.get(handle.id)
    assert (record.state, record.attempt, running.cancelled()) == ("pending", 0, how == "cancel")
    assert either.events[-1] == "rollback"


async def test_a_sync_job_that_finishes_unaware_of_a_shutdown_is_not_repeated(stage):
    worker = stage.app.worker(grace=0)

    def body(execution):
        worker.stop()
        while execution.cancellation.reason is None:  # reading the reason is not polling
            threading.Event().wait(0.005)

    handle = await stage.enqueue(body, job="on_thread")
    await worker.run()
    assert (await stage.app.admin.get(handle.id)).state == "succeeded"


async def test_a_worker_stopped_before_it_runs_claims_nothing(stage):
    handle = await stage.enqueue(print)
    worker = stage.app.worker()
    worker.stop()
    await worker.run()
    assert (await stage.app.admin.get(handle.id)).state == "pending"


def test_the_end_of_the_event_loop_spends_no_attempt(scripted):
    stage = Stage(scripted, "memory://")

    async def hang(execution):
        stage.script.note("waiting")
        await asyncio.Event().wait()

    async def main():
        handle = await stage.enqueue(hang, job="answer")
        running = asyncio.create_task(stage.app.worker().run())
        await eventually(lambda: "waiting" in stage.events)
        return handle, running

    with stage.app:
        record = stage.app.admin.get_sync(asyncio.run(main())[0].id)
    assert (record.state, record.attempt) == ("pending", 0)
